"""A second rigid fit for the mandible, which seldom lies the same in two scans."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from synthceph.alignment.mutual_information import Samples, climb
from synthceph.alignment.scans import Scan
from synthceph.imaging.geometry import Grid, Matrix, affine, moved
from synthceph.imaging.resampling import resampled

_MARGIN_MM = 2.5
_OPENINGS_DEGREES = (0, -4, 4, -9, 9)


@dataclass(frozen=True)
class JawFit:
    fixed_to_moving: Matrix  # For the mandible alone.
    shift_mm: float  # How far the jaw's bone lies, on average, from where the skull's fit puts it.
    turn_degrees: float


def fit_mandible(moving: Scan, fixed: Scan, mandible: sitk.Image, skull_fit: Matrix) -> JawFit:
    """`mandible` is a mask in the fixed scan's space, on a grid whose axes are near the head's left, back and top."""
    grid = Grid.of(mandible)
    bone = grid.positions(sitk.GetArrayViewFromImage(mandible) > 0)
    reach = 2 * np.round(_MARGIN_MM / fixed.grid.spacing[::-1]).astype(int) + 1
    around = torch.from_numpy(ndimage.maximum_filter(resampled(mandible, fixed.grid, 0) > 0.3, reach))

    height = bone @ grid.axes[:, 2]
    condyles = bone[height > height.max() - 5].mean(0)
    turns = Rotation.from_rotvec(np.outer(_OPENINGS_DEGREES, grid.axes[:, 0]), degrees=True).as_matrix()
    fits = np.array([skull_fit @ affine(turn, condyles - turn @ condyles) for turn in turns])
    for sigma_mm, count in ((1.5, 5000), (0, 25_000)):
        fits = climb(Samples.of(fixed.smoothed(sigma_mm), count, around), moving.smoothed(sigma_mm), fits, 20).best(1)
    (fit,) = fits
    turn = Rotation.from_matrix(skull_fit[:3, :3].T @ fit[:3, :3]).magnitude()
    return JawFit(fit, float(np.linalg.norm(moved(bone, fit - skull_fit), axis=1).mean()), float(np.degrees(turn)))
