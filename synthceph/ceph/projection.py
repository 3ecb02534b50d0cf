"""Parallel lateral projections of a head in any pose, by shear and warp: no turned copy of the volume is made.

The slices across the voxel axis nearest to the rays are slid until the rays pass straight through the pile. Sums and
maxima down the pile then need only one 2D warp to become a film.
"""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
import torch
from torch.nn import functional

from synthceph.alignment.head import Head
from synthceph.ceph.film import Film
from synthceph.imaging.geometry import Grid, moved
from synthceph.learning.fields import blur, centred_grid

_BLOCK = 32
_WHOLE_VOXEL_SLIDE_MM = 0.45  # Finer voxels slide by whole steps, which is quick and errs by half a voxel at most.
_AIR_NOISE = 0.25  # Of the way from air to soft tissue.
_SOFT_NOISE = 0.08  # Of the way from soft tissue to dense bone.
_DENSEST = 1.9  # On the same scale. Metal counts as enamel.


def project(head: Head, film: Grid) -> tuple[Film, Film]:
    """The ray sum (CBCT-LC) and the maximum intensity projection (MIP-LC), along the normal of `film`."""
    grid = Grid.of(head.image)
    film_to_voxel = (grid.lps_to_index @ film.index_to_lps)[2::-1]
    ray = film_to_voxel[:, 2] / film.spacing[2]
    axis = int(np.abs(ray).argmax())
    across = [other for other in range(3) if other != axis]
    shear = ray[across] / ray[axis]
    middle = moved((np.array(film.size) - 1) / 2, film_to_voxel)
    slides = np.outer(round(middle[axis]) - np.arange(grid.shape[axis]), shear)
    lowest = np.floor(slides.min(0))
    piles = _piled(head, axis, slides - lowest, grid.spacing[::-1][across] > _WHOLE_VOXEL_SLIDE_MM)

    pixel_steps = film_to_voxel[across][:, 1::-1] - np.outer(shear, film_to_voxel[axis, 1::-1])
    centre = middle[across] + (round(middle[axis]) - middle[axis]) * shear - lowest
    at = centred_grid(film.shape[1:]) @ torch.from_numpy(pixel_steps.T).float() + torch.from_numpy(centre).float()
    at = (2 * at + 1) / torch.tensor(piles.shape[1:]) - 1
    warped = functional.grid_sample(piles[None], at.flip(-1)[None], "bicubic", align_corners=False)[0]
    tissue, bone, densest = warped.clamp_(min=0)
    step_mm, pixel_mm = 1 / abs(ray[axis]), float(film.spacing[0])
    return Film(_ray_sum(tissue * step_mm, bone * step_mm, pixel_mm), film), Film(_mip(densest, pixel_mm), film)


def _piled(head: Head, axis: int, slides: np.ndarray, interpolated: np.ndarray) -> torch.Tensor:
    """Down the slid pile: slices of tissue, slices of dense bone, and the highest density (soft 1, dense bone 2)."""
    height, width = np.delete(head.image.GetSize()[::-1], axis) + np.ceil(slides.max(0)).astype(int) + 1
    piles = np.zeros((3, height, width), np.float32)
    scale = head.scale
    floor = scale.air + _AIR_NOISE * (scale.soft - scale.air)
    bone_start = np.float32(scale.soft - floor + _SOFT_NOISE * (scale.bone - scale.soft))
    ceiling = scale.soft + _DENSEST * (scale.bone - scale.soft)
    for index, greys, inside in _slices(head, axis):
        greys.clip(floor, ceiling, out=greys)
        greys -= np.float32(floor)
        greys *= inside
        start = np.where(interpolated, np.floor(slides[index]), np.round(slides[index])).astype(int)
        for side in np.flatnonzero(interpolated):
            greys = _nudged(greys, side, slides[index, side] - start[side])
        total, soft, densest = piles[:, start[0] : start[0] + len(greys), start[1] : start[1] + greys.shape[1]]
        total += greys
        np.maximum(densest, greys, out=densest)
        soft += np.minimum(greys, bone_start, out=greys)
    total, soft, densest = piles
    density = np.interp(densest, [0, scale.soft - floor, ceiling - floor], [0, 1, 1 + _DENSEST])
    return torch.from_numpy(np.stack([soft / bone_start, (total - soft) / (scale.bone - scale.soft), density])).float()


def _slices(head: Head, axis: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each slice that cuts the patient: its index, a float copy of it, and where the patient is."""
    voxels = sitk.GetArrayViewFromImage(head.image)
    factors = np.round(head.coarse.grid.spacing / head.image.GetSpacing()).astype(int)[::-1]
    cells = [
        np.minimum(np.arange(count) // factor, coarse - 1)
        for count, factor, coarse in zip(voxels.shape, factors, head.patient.shape, strict=True)
    ]
    layers = cells.pop(axis)
    patient = np.moveaxis(head.patient, axis, 0)
    wanted = np.flatnonzero(patient.any((1, 2))[layers])
    layer = None
    for first in range(wanted[0], wanted[-1] + 1, _BLOCK):
        # Copying a block first keeps the strided reads of its slices inside the cache.
        block = np.ascontiguousarray(voxels[(slice(None),) * axis + (slice(first, first + _BLOCK),)])
        for index, greys in enumerate(np.moveaxis(block, axis, 0), first):
            if layers[index] != layer:
                layer = layers[index]
                inside = patient[layer].astype(np.float32).take(cells[1], 1).take(cells[0], 0)
            yield index, greys.astype(np.float32), inside


def _nudged(greys: np.ndarray, axis: int, fraction: float) -> np.ndarray:
    """Slid by a fraction of a voxel, and so one voxel longer."""
    lead = (slice(None),) * axis
    slid = np.zeros(np.add(greys.shape, np.arange(2) == axis), np.float32)
    np.multiply(greys, np.float32(1 - fraction), out=slid[(*lead, slice(-1))])
    slid[(*lead, slice(1, None))] += greys * np.float32(fraction)
    return slid


def _ray_sum(tissue_mm: torch.Tensor, bone_mm: torch.Tensor, pixel_mm: float) -> torch.Tensor:
    """Tissue saturates early, so that the profile shows without veiling the bone behind it."""
    greys = 0.24 * (1 - torch.exp(-tissue_mm / 40)) + 0.9 * bone_mm / (bone_mm + 30)
    return _sharpened(greys, pixel_mm, 1.0)


def _mip(densest: torch.Tensor, pixel_mm: float) -> torch.Tensor:
    greys = np.interp(densest.numpy(), [0, 1, 1.3, 2.3, 1 + _DENSEST], [0, 0.17, 0.25, 0.78, 1])
    return _sharpened(torch.from_numpy(greys).float(), pixel_mm, 0.4)


def _sharpened(greys: torch.Tensor, pixel_mm: float, amount: float) -> torch.Tensor:
    detail = 2 * greys - blur(greys, 1.0 / pixel_mm) - blur(greys, 5.0 / pixel_mm)
    return (greys + 0.7 * amount * detail).clamp_(0, 1)
