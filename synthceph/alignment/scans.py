"""Scans as registration sees them: coarse, and with greys on a common scale."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from torch.nn import functional

from synthceph.imaging.geometry import Grid, affine, moved
from synthceph.imaging.greys import AIR_HU, DENSE_BONE_HU, SOFT_HU, UNSCANNED_HU, GreyScale
from synthceph.imaging.provenance import synthetic_mark
from synthceph.imaging.resampling import shrunk
from synthceph.learning.fields import blur

LANES = 8
"""Sampling is fastest for a multiple of this many points, which also splits evenly into octants."""


@dataclass(frozen=True)
class Scan:
    """Air is 0 and soft tissue 1. In a CT, dense bone is 2."""

    values: torch.Tensor
    covered: torch.Tensor  # False where the scanner saw nothing, as outside a round field.
    grid: Grid

    @classmethod
    def of(cls, image: sitk.Image, spacing_mm: float, scale: GreyScale | None = None) -> "Scan":
        small = shrunk(image, spacing_mm)
        greys = sitk.GetArrayViewFromImage(small)
        scale = scale or GreyScale.of(greys)
        values = np.interp(scale.to_hu(greys), [AIR_HU, SOFT_HU, 2 * DENSE_BONE_HU - SOFT_HU], [0, 1, 3])
        grid = Grid.of(small)
        covered = greys > UNSCANNED_HU + 12 if synthetic_mark(image) else _coverage(greys, values, grid.spacing[::-1])
        return cls(torch.from_numpy(values).float(), torch.from_numpy(covered), grid)

    def smoothed(self, sigma_mm: float) -> "Scan":
        sigmas = (sigma_mm / self.grid.spacing[::-1]).tolist()
        if self.covered.all():
            return Scan(blur(self.values, sigmas), self.covered, self.grid)
        values = blur(self.values * self._weight, sigmas) / blur(self._weight, sigmas).clamp(min=1e-3)
        return Scan(values, self.covered, self.grid)

    def coarser(self, spacing_mm: float) -> "Scan":
        values, covered = (
            shrunk(self.grid.image(part.float().numpy()), spacing_mm) for part in (self.values, self.covered)
        )
        return Scan(
            torch.from_numpy(sitk.GetArrayFromImage(values)),
            torch.from_numpy(sitk.GetArrayFromImage(covered) > 0.9),
            Grid.of(values),
        )

    def tissue(self, *, with_bone: bool = False) -> "Scan":
        """Tissue against air is all that every modality shows alike."""
        tissue = ((self.values - 0.25) * 2).clamp(0, 1)
        return Scan(tissue + 1.5 * (self.values - 1.05).clamp(0, 0.5) if with_bone else tissue, self.covered, self.grid)

    def volume(self) -> float:
        """Of tissue, in cubic millimetres."""
        return float((self.values > 0.5).sum()) * float(self.grid.spacing.prod())

    def within(self, centre: np.ndarray, radius_mm: float) -> torch.Tensor:
        steps = zip(self.grid.size, moved(centre, self.grid.lps_to_index), self.grid.spacing, strict=True)
        x, y, z = (((torch.arange(count) - at) * step) ** 2 for count, at, step in steps)
        return z[:, None, None] + y[:, None] + x < radius_mm**2

    def on(self, grid: Grid) -> tuple[torch.Tensor, torch.Tensor]:
        return self.at(torch.from_numpy(grid.centres()).float())

    def at(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The values at LPS `points` of any shape, and whether each point was scanned."""
        # One product takes LPS to the -1 to 1 of `grid_sample`.
        size = np.array(self.grid.size)
        to_unit = torch.from_numpy(affine(np.diag(2 / size), 1 / size - 1) @ self.grid.lps_to_index).to(points.dtype)
        grid = torch.addmm(to_unit[:3, 3], points.reshape(-1, 3), to_unit[:3, :3].T)
        # It shares out only its batch among the cores, so the points are split into a batch.
        lanes = math.gcd(len(grid), LANES)
        grid = grid.reshape(lanes, 1, 1, len(grid) // lanes, 3)
        greys, weight = (part.expand(lanes, 1, *part.shape) for part in (self.values, self._weight))
        values = functional.grid_sample(greys, grid, padding_mode="border", align_corners=False)
        seen = functional.grid_sample(weight, grid.detach(), "nearest", align_corners=False) > 0
        return values.reshape(points.shape[:-1]), seen.reshape(points.shape[:-1])

    @cached_property
    def _weight(self) -> torch.Tensor:
        return self.covered.float()


def _coverage(greys: np.ndarray, values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The lowest value is padding if the scan has plenty of air besides. So is the air outside a round field."""
    lowest = greys == greys.min()
    if lowest.mean() >= 0.02 and (values[~lowest] < 0.15).mean() >= 0.15:
        # One voxel more, as the padding is averaged into its neighbours.
        return ~ndimage.maximum_filter(ndimage.minimum_filter(lowest, 3), 5)
    offsets = np.meshgrid(
        *((np.arange(count) - (count - 1) / 2) * step for count, step in zip(greys.shape, spacing, strict=True)),
        indexing="ij",
        sparse=True,
    )
    for across in itertools.combinations(range(3), 2):
        width, depth = (greys.shape[axis] * spacing[axis] for axis in across)
        past_rim = np.broadcast_to(np.hypot(*(offsets[axis] for axis in across)) - width / 2, greys.shape)
        if (
            abs(width - depth) < 4
            and (values[past_rim > 4] < 0.2).all()
            and (values[abs(past_rim + 4) < 2] > 0.5).mean() > 0.1
        ):
            return past_rim < -2
    return np.ones(greys.shape, bool)
