"""What lateral rays meet on their way through a head, and the two films that show it."""

from dataclasses import dataclass

import numpy as np
import torch

from synthceph.ceph.film import Film
from synthceph.imaging.geometry import Grid
from synthceph.learning.fields import blur, resized

DENSEST = 1.9
"""Where soft tissue is 0 and dense bone 1. Metal counts as enamel, so that it cannot burn out the film."""

_COARSE_MM = 1.5


@dataclass(frozen=True)
class Shadow:
    tissue_mm: torch.Tensor
    bone_mm: torch.Tensor  # Of dense bone, or its equivalent.
    densest: torch.Tensor  # Air is 0, soft tissue 1 and dense bone 2.
    grid: Grid

    def __add__(self, other: "Shadow") -> "Shadow":
        densest = torch.maximum(self.densest, other.densest)
        return Shadow(self.tissue_mm + other.tissue_mm, self.bone_mm + other.bone_mm, densest, self.grid)

    def doubled(self) -> "Shadow":
        """Half a head, exposed like a whole one."""
        return self + self

    def ray_sum(self) -> Film:
        """The CBCT-LC. Tissue saturates early, so that the profile shows without veiling the bone behind it."""
        tissue = 0.12 * (1 - torch.exp(-self.tissue_mm / 12)) + 0.16 * (1 - torch.exp(-self.tissue_mm / 60))
        return self._sharpened(tissue + 0.85 * self.bone_mm / (self.bone_mm + 30), 0.7)

    def mip(self) -> Film:
        """The MIP-LC."""
        greys = np.interp(self.densest.numpy(), [0, 1, 1.3, 2.3, 1 + DENSEST], [0, 0.19, 0.26, 0.78, 1])
        return self._sharpened(torch.from_numpy(greys).float(), 0.28)

    def _sharpened(self, greys: torch.Tensor, amount: float) -> Film:
        pixel_mm = float(self.grid.spacing[0])
        fine = blur(greys, 1.0 / pixel_mm)
        small = resized(fine, [max(2, round(side * pixel_mm / _COARSE_MM)) for side in greys.shape])
        detail = 2 * greys - fine - resized(blur(small, 4.8 / _COARSE_MM), greys.shape)
        return Film((greys + amount * detail).clamp_(0, 1), self.grid)
