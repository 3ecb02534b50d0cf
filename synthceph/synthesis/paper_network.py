"""The synthesis paper's U-Net. Its figure is not available, so the channel counts are this project's reconstruction."""

import torch
from torch import nn
from torch.nn import functional

from synthceph.synthesis.network import conv_block

_BLOCKS = (3, 4, 6, 3)
_NARROW = (24, 48, 96, 192)
_DECODER = (96, 64, 48, 32)


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, narrow: int, stride: int) -> None:
        super().__init__()
        wide = 4 * narrow
        self.body = nn.Sequential(
            conv_block(inputs, narrow, 1), conv_block(narrow, narrow, 3, stride), conv_block(narrow, wide, 1)[:2]
        )
        self.shortcut = nn.Identity() if inputs == wide else conv_block(inputs, wide, 1, stride)[:2]

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (self.body(features) + self.shortcut(features)).relu_()


class PaperNet(nn.Module):
    """With `encoder` off, plain convolutions replace ResNet-50's blocks. `last_skip` restores the U-Net's last skip."""

    multiple = 8

    def __init__(self, encoder: bool = True, last_skip: bool = False) -> None:
        super().__init__()
        widths = [_NARROW[0], *((4 if encoder else 2) * narrow for narrow in _NARROW)]
        self.stem = conv_block(1, widths[0])
        self.down = nn.ModuleList(
            nn.Sequential(_Bottleneck(before, narrow, 2), *(_Bottleneck(width, narrow, 1) for _ in range(blocks - 1)))
            if encoder
            else nn.Sequential(conv_block(before, width, 3, 2), conv_block(width, width))
            for before, width, narrow, blocks in zip(widths, widths[1:], _NARROW, _BLOCKS, strict=False)
        )
        self.joined = [True, True, True, last_skip]
        self.up = nn.ModuleList(
            conv_block(below + joined * skip, width)
            for below, skip, joined, width in zip(
                (widths[-1], *_DECODER), widths[-2::-1], self.joined, _DECODER, strict=False
            )
        )
        self.head = nn.Conv3d(_DECODER[-1], 1, 1)

    def forward(self, zte: torch.Tensor) -> torch.Tensor:
        features = self.stem(zte.clamp(0, 2) - 1)  # The paper's inputs lie in [-1, 1].
        skips = [features, *[features := level(features) for level in self.down]]
        for skip, joined, mix in zip(skips[-2::-1], self.joined, self.up, strict=True):
            features = functional.interpolate(features, skip.shape[2:])
            features = mix(torch.cat([features, skip], 1) if joined else features)
        return self.head(features)
