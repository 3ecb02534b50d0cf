"""Where tiles lie, and how much each one counts at each voxel."""

import math
from dataclasses import dataclass

import torch

_EDGE_LOG_ODDS = 4.6  # At its very edge, a tile counts a hundredth as much as its neighbour.


@dataclass(frozen=True)
class AxisTiles:
    """Equal tiles along one axis. The last may reach past the volume."""

    size: int
    starts: range

    @classmethod
    def covering(cls, length: int, largest: int, overlap: int, multiple: int) -> "AxisTiles":
        """As few tiles as will do, each as small as it can be.

        Sizes and starts are multiples of `multiple`, so a strided network sees every tile in the same phase.
        """
        length, overlap = (multiple * math.ceil(value / multiple) for value in (length, overlap))
        largest -= largest % multiple
        if length <= largest:
            return cls(length, range(1))
        if largest <= overlap:
            raise ValueError(f"Tiles of {largest} cannot overlap by {overlap}.")
        count = math.ceil((length - overlap) / (largest - overlap))
        step = multiple * math.ceil((length - overlap) / count / multiple)
        return cls(step + overlap, range(0, count * step, step))

    @property
    def end(self) -> int:
        return self.starts[-1] + self.size

    def weights(self, gaussian: bool = True) -> dict[int, torch.Tensor]:
        """Gaussian or flat weights for each start, scaled to sum to 1 at every position.

        The product of three axes' weights then sums to 1 too, so blending needs no second volume to divide by.
        """
        step = self.starts.step
        variance = max(self.size - step, 1) * step / (2 * _EDGE_LOG_ODDS) if gaussian else math.inf
        offset = torch.arange(self.end) - torch.tensor(self.starts)[:, None] - (self.size - 1) / 2
        shares = (-(offset**2) / (2 * variance)).masked_fill(offset.abs() > self.size / 2, -torch.inf).softmax(0)
        return {start: share[start : start + self.size] for start, share in zip(self.starts, shares, strict=True)}
