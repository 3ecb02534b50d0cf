"""A lateral picture of a head that faces right, and where it stands in space."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch

from synthceph.imaging.geometry import Grid, Matrix, moved
from synthceph.learning.fields import warped

FILM_AXES = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
"""In an upright head's frame, columns run to the front and rows run down."""


@dataclass(frozen=True)
class Film:
    greys: torch.Tensor  # Rows and columns, from 0 to 1.
    grid: Grid  # One slice, of square pixels.

    @property
    def pixel_mm(self) -> float:
        return float(self.grid.spacing[0])

    def to_space(self, film_mm: np.ndarray) -> np.ndarray:
        """From millimetres down and right of the film's corner."""
        rows, columns = (film_mm / self.pixel_mm - 0.5).T
        return moved(np.column_stack([columns, rows, np.zeros_like(rows)]), self.grid.index_to_lps)

    def to_film(self, points: np.ndarray) -> np.ndarray:
        return (moved(points, self.grid.lps_to_index)[:, 1::-1] + 0.5) * self.pixel_mm

    def on(self, grid: Grid) -> "Film":
        """Resampled within its own plane."""
        onto_own = self.grid.lps_to_index @ grid.index_to_lps
        greys = warped(self.greys[None], onto_own[1::-1, 1::-1], moved(grid.middle, onto_own)[1::-1], grid.shape[1:])
        return Film(greys[0].clamp_(0, 1), grid)

    def image(self) -> sitk.Image:
        return self.grid.image((255 * self.greys[None]).round().byte().numpy())


def film_grid(points: np.ndarray, lps_to_head: Matrix, pixel_mm: float) -> Grid:
    """A film on the head's midsagittal plane that is large enough for the shadows of LPS `points`."""
    shadows = moved(points, lps_to_head) * [0, 1, 1]
    return Grid.covering(shadows, pixel_mm, FILM_AXES).moved(np.linalg.inv(lps_to_head))
