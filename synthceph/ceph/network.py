"""One stage of the landmark model: a ResNet-18 encoder under a heatmap decoder."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

STRIDE = 4
"""Input pixels to one heatmap cell."""

_WIDTHS = (64, 128, 256, 512)
_DECODER_WIDTH = 64
_VOTING_RADIUS = 2.5  # cells


class Votes(NamedTuple):
    """What each cell says of each landmark. Shapes start with batch, landmark, cell; lengths are pixels."""

    logit: torch.Tensor  # That the point lies here, against a logit of 0 for its being nowhere.
    position: torch.Tensor  # Row and column.
    error: torch.Tensor  # The expected distance from that position to the truth.
    cells: torch.Tensor  # The cells' own rows and columns.


class Estimates(NamedTuple):
    """One answer for each landmark."""

    position: torch.Tensor
    error: torch.Tensor
    confidence: torch.Tensor  # The probability that the point is in view, and near this answer.


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = _conv(inputs, outputs, 3, outputs // inputs)
        self.second = _conv(outputs, outputs, 3)
        self.shortcut = nn.Identity() if inputs == outputs else _conv(inputs, outputs, 1, 2)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(features).relu_()) + self.shortcut(features)).relu_()


class HeatmapNet(nn.Module):
    """`blocks` says how many of ResNet-18's blocks to keep at each level."""

    def __init__(self, landmarks: int, blocks: list[int]) -> None:
        super().__init__()
        widths = _WIDTHS[: len(blocks)]
        self.stem = _conv(1, widths[0], 7, 2)
        self.levels = nn.ModuleList(
            nn.Sequential(_Block(before, width), *(_Block(width, width) for _ in range(count - 1)))
            for before, width, count in zip((widths[0], *widths), widths, blocks, strict=False)
        )
        self.laterals = nn.ModuleList(_conv(width, _DECODER_WIDTH, 1) for width in widths)
        self.mixers = nn.ModuleList(_conv(_DECODER_WIDTH, _DECODER_WIDTH, 3) for _ in widths)
        self.head = nn.Conv2d(_DECODER_WIDTH, 4 * landmarks, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.get_parameter("head.bias")[:landmarks] = -7.0

    def forward(self, films: torch.Tensor, only: torch.Tensor | None = None) -> Votes:
        """`films` is batch, row, column, with greys from 0 to 1. `only` names one landmark for each film."""
        features = functional.max_pool2d(self.stem(4 * films[:, None] - 2).relu_(), 3, 2, 1)
        pyramid = [features := level(features) for level in self.levels]
        decoded = None
        for skip, lateral, mixer in reversed(list(zip(pyramid, self.laterals, self.mixers, strict=True))):
            joined = lateral(skip)
            if decoded is not None:
                joined = joined + functional.interpolate(decoded, skip.shape[2:], mode="bilinear")
            decoded = mixer(joined).relu_()
        assert decoded is not None
        with torch.autocast("cuda" if decoded.is_cuda else "cpu", enabled=False):
            maps = self.head(decoded.float())
        rows, columns = (STRIDE * torch.arange(size, device=maps.device) for size in maps.shape[2:])
        cells = torch.cartesian_prod(rows, columns).float()
        if only is not None:
            maps = maps.unflatten(1, (4, -1))[torch.arange(len(only)), :, only]
        logit, down, right, log_error = maps.flatten(2).contiguous().chunk(4, dim=1)
        return Votes(logit, cells + STRIDE * torch.stack([down, right], -1), STRIDE * log_error.exp(), cells)

    def load_imagenet(self, resnet18: dict[str, torch.Tensor]) -> None:
        """Takes the encoder's weights from a ResNet-18 state dict with timm's names."""
        parts: dict[tuple[str, str], nn.Module] = {("conv1", "bn1"): self.stem}
        for name, block in self.levels.named_modules():
            if isinstance(block, _Block):
                level, index = name.split(".")
                at = f"layer{int(level) + 1}.{index}"
                parts[f"{at}.conv1", f"{at}.bn1"] = block.first
                parts[f"{at}.conv2", f"{at}.bn2"] = block.second
                parts[f"{at}.downsample.0", f"{at}.downsample.1"] = block.shortcut
        grey = resnet18 | {"conv1.weight": resnet18["conv1.weight"].sum(1, keepdim=True)}
        for sources, part in parts.items():
            part.load_state_dict({key: grey[sources[int(key[0])] + key[1:]] for key in part.state_dict()})


def elect(votes: Votes) -> Estimates:
    """Averages the votes around each landmark's strongest cell."""
    probability = functional.pad(votes.logit, (0, 1)).softmax(-1)[..., :-1]
    peak = votes.cells[votes.logit.argmax(-1)]
    near = (votes.cells - peak[..., None, :]).norm(dim=-1) <= _VOTING_RADIUS * STRIDE
    weight = votes.logit.masked_fill(~near, -torch.inf).softmax(-1)
    return Estimates(
        (weight[..., None] * votes.position).sum(-2), (weight * votes.error).sum(-1), (probability * near).sum(-1)
    )


def vote_loss(votes: Votes, truth: torch.Tensor, present: torch.Tensor, known: torch.Tensor) -> torch.Tensor:
    """Teaches where each `present` point is, and that the others are nowhere. Points not `known` teach nothing."""
    closeness, nearest = (-((votes.cells - truth[..., None, :]) / STRIDE).square().sum(-1)).topk(12)
    target = closeness.softmax(-1) * present[..., None]
    normaliser = functional.pad(votes.logit, (0, 1)).logsumexp(-1)
    cross_entropy = normaliser - (target * votes.logit.gather(-1, nearest)).sum(-1)

    voted = votes.position.gather(-2, nearest[..., None].expand(-1, -1, -1, 2))
    miss = (voted - truth[..., None, :]).norm(dim=-1) / STRIDE
    error = votes.error.gather(-1, nearest) / STRIDE
    # A Laplace likelihood, whose optimum is the mean miss. Detached, so that doubt never excuses a miss.
    doubt = miss.detach() / error + error.log()
    placement = (target * (2 * miss + 0.2 * doubt)).sum(-1)
    return ((cross_entropy + placement) * known).sum() / (present & known).sum().clamp(min=1)
