"""Batch norms that can be folded into the convolution before them."""

import itertools
from typing import TypeVar

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


def fold_norms(network: Network) -> Network:
    """Merges, in place, each batch norm into the convolution that precedes it in an `nn.Sequential`."""
    for sequence in [module for module in network.eval().modules() if isinstance(module, nn.Sequential)]:
        for index, (conv, norm) in enumerate(itertools.pairwise(list(sequence))):
            if isinstance(conv, nn.Conv2d | nn.Conv3d) and isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
                sequence[index], sequence[index + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
    return network


def channels_last(network: Network) -> Network:
    """Reorders the weights in place. A convolution's output takes the layout of its weights."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for parameter in network.parameters():
        if parameter.ndim in layouts:
            parameter.data = parameter.data.to(memory_format=layouts[parameter.ndim])
    return network
