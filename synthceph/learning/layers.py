"""Changes to a network that leave its answers alone and make it faster."""

import itertools
from functools import partial

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


def fold_norms[Network: nn.Module](network: Network) -> Network:
    """Merges, in place, each batch norm into the convolution that precedes it in an `nn.Sequential`."""
    for sequence in [module for module in network.eval().modules() if isinstance(module, nn.Sequential)]:
        for index, (conv, norm) in enumerate(itertools.pairwise(list(sequence))):
            if isinstance(conv, nn.Conv2d | nn.Conv3d) and isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
                sequence[index], sequence[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network


def channels_last[Network: nn.Module](network: Network) -> Network:
    """Reorders the weights in place. A convolution's output takes the layout of its weights."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for parameter in network.parameters():
        if parameter.ndim in layouts:
            parameter.data = parameter.data.to(memory_format=layouts[parameter.ndim])
    return network


def on_onednn[Network: nn.Module](network: Network) -> Network:
    """For a CPU, in place. Torch gives the small, deep levels of one float32 tile to a kernel ten times slower."""
    for conv in network.modules():
        if isinstance(conv, nn.Conv3d) and torch.backends.mkldnn.is_available():
            conv.forward = partial(  # type: ignore[method-assign]
                torch.mkldnn_convolution,
                weight=conv.weight,
                bias=conv.bias,
                padding=[int(side) for side in conv.padding],
                stride=conv.stride,
                dilation=conv.dilation,
                groups=conv.groups,
            )
    return network
