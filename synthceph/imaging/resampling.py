"""Moving voxels from one grid to another."""

import numpy as np
import SimpleITK as sitk

from synthceph.imaging.geometry import Grid


def shrunk(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    """Averages whole blocks of voxels, up to about `spacing_mm` wide, and returns floats."""
    grid = Grid.of(image)
    factors = np.clip(spacing_mm / grid.spacing + 0.01, 1, grid.size).astype(int)
    return sitk.Cast(sitk.BinShrink(image, factors.tolist()) if factors.max() > 1 else image, sitk.sitkFloat32)


def resampled(
    image: sitk.Image, grid: Grid, outside: float, interpolator: int = sitk.sitkLinear, *, extended: bool = False
) -> np.ndarray:
    """The image's values on `grid`, as floats. Beyond the image they are `outside`, or its border if `extended`."""
    return sitk.GetArrayFromImage(
        sitk.Resample(
            image,
            grid.size,
            sitk.Transform(),
            interpolator,
            grid.index_to_lps[:3, 3].tolist(),
            grid.spacing.tolist(),
            grid.axes.ravel().tolist(),
            outside,
            sitk.sitkFloat32,
            extended,
        )
    )
