"""The shipped networks' shape: a 3D U-Net that does its work at half the input's resolution and below."""

import itertools

import torch
from torch import nn

HU_PER_UNIT = 1000.0
"""A synthesis network's first channel is in these units. Its second, if any, is the log of the expected error."""
BRIGHTEST = 1.4
"""Its input is cut off here. Anything brighter is fat or lies at the coil, and makes muscle look as dark as bone."""


def conv_block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm3d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return input + super().forward(input)


class UNet(nn.Module):
    """Takes greys in which soft tissue is about 1, in tiles whose sides are multiples of `multiple`."""

    def __init__(self, widths: list[int], depths: list[int], outputs: int) -> None:
        super().__init__()
        self.multiple = 2 ** len(widths)
        self.down = nn.ModuleList(
            nn.Sequential(
                conv_block(before, width, 4 if before == 1 else 2, 2),
                *(_Residual(conv_block(width, width)) for _ in range(depth)),
            )
            for before, width, depth in zip([1, *widths], widths, depths, strict=False)
        )
        self.up = nn.ModuleList(nn.ConvTranspose3d(deep, width, 2, 2) for width, deep in itertools.pairwise(widths))
        self.mix = nn.ModuleList(_Residual(conv_block(width, width)) for width in widths[:-1])
        # Each half-resolution voxel decides its own eight voxels.
        self.head = nn.Sequential(
            conv_block(widths[0], 2 * widths[0], 1), nn.ConvTranspose3d(2 * widths[0], outputs, 2, 2)
        )

    def forward(self, greys: torch.Tensor) -> torch.Tensor:
        features = 2 * greys - 1.5
        skips = [features := level(features) for level in self.down]
        for skip, up, mix in reversed(list(zip(skips, self.up, self.mix, strict=False))):
            features = mix(up(features).add_(skip))
        return self.head(features)
