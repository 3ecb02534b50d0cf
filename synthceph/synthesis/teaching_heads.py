"""Turns CTs into the clean heads from which ZTE is simulated."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.imaging.geometry import Grid
from synthceph.imaging.greys import AIR_HU, ENAMEL_HU, SOFT_HU, GreyScale
from synthceph.imaging.masks import body
from synthceph.imaging.resampling import resampled, shrunk

_METAL_HU = 2900
_HEAD_HEIGHT_MM = 215


def clean_head(ct: sitk.Image, spacing_mm: float) -> sitk.Image:
    """HU on an even, upright grid, with no couch and no metal streaks: an MRI shows neither."""
    ct = sitk.DICOMOrient(ct, "LPS")
    source = Grid.of(ct)
    greys = sitk.GetArrayFromImage(ct)
    if greys.dtype == np.uint8:
        hu, metal = GreyScale.of(greys).to_hu(greys), greys >= 240
    else:
        hu, metal = greys.astype(np.float32), greys >= _METAL_HU
    hu = _without_streaks(hu.clip(AIR_HU, ENAMEL_HU), metal, source.spacing)
    inside = body(hu > -400, source.spacing)
    hu[~inside] = AIR_HU
    grid = Grid.covering(source.corners(inside), spacing_mm, source.axes)
    even = resampled(shrunk(source.image(hu), spacing_mm), grid, AIR_HU, sitk.sitkBSpline)
    # The noise in air is the scanner's, and is not worth learning.
    return grid.image(np.interp(even, [-900, -700, ENAMEL_HU], [AIR_HU, -700, ENAMEL_HU]).astype(np.float32))


def sharpened_coarse_head(ct: sitk.Image, spacing_mm: float) -> sitk.Image:
    """A head-and-neck CT of 4 mm voxels, cut at the neck, with crisp air spaces and denser bone."""
    slices = round(_HEAD_HEIGHT_MM / ct.GetSpacing()[2])
    top = np.flatnonzero((sitk.GetArrayViewFromImage(ct) > -400).any((1, 2)))[-1]
    head = clean_head(ct[:, :, max(0, int(top) - slices) : int(top) + 1], spacing_mm)
    hu = sitk.GetArrayFromImage(head)
    crisp = np.interp(hu, [-600, -330, -120, 180, 900, ENAMEL_HU], [AIR_HU, -120, -90, 90, 1300, ENAMEL_HU])
    return Grid.of(head).image(crisp.astype(np.float32))


def _without_streaks(hu: np.ndarray, metal: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Streaks stay in the slices that hold metal, so a median across slices sees past them."""
    slices = np.flatnonzero(metal.sum((1, 2)) * spacing[0] * spacing[1] > 4)
    if not len(slices):
        return hu
    reach = round(9 / spacing[2])
    slab = slice(max(0, slices[0] - reach), slices[-1] + reach + 1)
    part = hu[slab]
    across = ndimage.median_filter(part, (2 * reach + 1, 1, 1))
    tissue = np.where(across < -600, AIR_HU, np.where((across > 450) & (part > 0), across, SOFT_HU))
    tooth = ndimage.grey_opening(part, (1, *np.ceil(2.4 / spacing[1::-1]).astype(int)))
    mended = ndimage.gaussian_filter(np.where(tooth > 1150, tooth, tissue), 0.5 / spacing[::-1])
    spoiled = ndimage.maximum_filter(metal[slab], (3, *(130 / spacing[1::-1]).astype(int)))
    hu[slab] = np.where(spoiled, mended, part)
    return hu
