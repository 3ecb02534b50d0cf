"""Draws a CT from a label map."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.imaging.geometry import Grid
from synthceph.imaging.greys import AIR_HU, ENAMEL_HU, SOFT_HU


def drawn_head(labels: sitk.Image) -> sitk.Image:
    """Paints HU into a map of skull (1), mandible (2), teeth (3, 4) and canal (5): teeth that no metal spoils."""
    grid = Grid.of(labels)
    parts = sitk.GetArrayFromImage(labels)

    def depth(mask: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(mask, grid.spacing[::-1])

    teeth, bone = np.isin(parts, (3, 4)), np.isin(parts, (1, 2))
    marrow = 400 + 600 * ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(parts.shape), 1.5)
    hard_depth = depth(parts > 0)
    hu = np.where(ndimage.gaussian_filter((parts > 0).astype(np.float32), 14 / grid.spacing) > 0.03, SOFT_HU, AIR_HU)
    hu = np.where(bone, np.where(hard_depth < 2.1, 1400, marrow), hu)
    enamel = teeth & (hard_depth < 1.3) & (depth(~bone) > 2)
    hu = np.where(teeth, np.where(enamel, ENAMEL_HU, 1650), hu)
    return grid.image(ndimage.gaussian_filter(hu.astype(np.float32), 0.4 / grid.spacing))
