"""Parallel lateral projections of a head in any pose, by shear and warp: no turned copy of the volume is made.

The slices across the voxel axis nearest to the rays are slid until the rays pass straight through the pile. Sums and
maxima down the pile then need only one 2D warp to become a film.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import SimpleITK as sitk
import torch

from synthceph.alignment.head import Head
from synthceph.ceph.shadow import DENSEST, Shadow
from synthceph.imaging.geometry import Grid, moved
from synthceph.learning.fields import warped

_BLOCK = 32
_WHOLE_VOXEL_SLIDE_MM = 0.45  # Finer voxels slide by whole steps, which is quick and errs by half a voxel at most.
_AIR_NOISE = 0.25  # Of the way from air to soft tissue.
_SOFT_NOISE = 0.08  # Of the way from soft tissue to dense bone.


def project_halves(head: Head, film: Grid) -> dict[str, Shadow]:
    """The shadows of the patient's left and right sides, which add up to the whole head's."""
    slope = (film.lps_to_index @ head.coarse.grid.index_to_lps)[2]
    z, y, x = np.ogrid[tuple(map(slice, head.patient.shape))]
    left = slope[0] * x + slope[1] * y + slope[3] > -slope[2] * z
    with ThreadPoolExecutor(2) as pool:
        shadows = pool.map(lambda side: project(head, film, head.patient & side), (left, ~left))
    return dict(zip("LR", shadows, strict=True))


def project(head: Head, film: Grid, part: np.ndarray) -> Shadow:
    """Casts the `part` of the head, a mask on its coarse grid, along the normal of `film`."""
    grid = Grid.of(head.image)
    film_to_voxel = (grid.lps_to_index @ film.index_to_lps)[2::-1]
    ray = film_to_voxel[:, 2] / film.spacing[2]
    axis = int(np.abs(ray).argmax())
    across = [other for other in range(3) if other != axis]
    shear = ray[across] / ray[axis]
    middle = moved(film.middle, film_to_voxel)
    slides = np.outer(round(middle[axis]) - np.arange(grid.shape[axis]), shear)
    lowest = np.floor(slides.min(0))
    piles = _piled(head, part, axis, slides - lowest, grid.spacing[::-1][across] > _WHOLE_VOXEL_SLIDE_MM)

    pixel_steps = film_to_voxel[across][:, 1::-1] - np.outer(shear, film_to_voxel[axis, 1::-1])
    centre = middle[across] + (round(middle[axis]) - middle[axis]) * shear - lowest
    tissue, bone, densest = warped(piles, pixel_steps, centre, film.shape[1:]).clamp_(min=0)
    return Shadow(tissue / abs(ray[axis]), bone / abs(ray[axis]), densest, film)


def _piled(head: Head, part: np.ndarray, axis: int, slides: np.ndarray, interpolated: np.ndarray) -> torch.Tensor:
    """Down the slid pile: slices of tissue, slices of dense bone, and the highest density (soft 1, dense bone 2)."""
    height, width = np.delete(head.image.GetSize()[::-1], axis) + np.ceil(slides.max(0)).astype(int) + 1
    piles = np.zeros((3, height, width), np.float32)
    scale = head.scale
    floor = scale.air + _AIR_NOISE * (scale.soft - scale.air)
    bone_start = np.float32(scale.soft - floor + _SOFT_NOISE * (scale.bone - scale.soft))
    ceiling = scale.soft + DENSEST * (scale.bone - scale.soft)
    starts = np.where(interpolated, np.floor(slides), np.round(slides)).astype(int)
    for index, corner, greys, limit in _slices(head, part, axis, ceiling - floor):
        greys -= np.float32(floor)
        np.minimum(greys, limit, out=greys)
        greys.clip(0, ceiling - floor, out=greys)
        for side in np.flatnonzero(interpolated):
            greys = _nudged(greys, int(side), slides[index, side] - starts[index, side])
        row, column = starts[index] + corner
        total, soft, densest = piles[:, row : row + len(greys), column : column + greys.shape[1]]
        total += greys
        np.maximum(densest, greys, out=densest)
        soft += greys.clip(0, bone_start, out=greys)
    total, soft, densest = piles
    total -= soft
    density = np.interp(densest, [0, scale.soft - floor, ceiling - floor], [0, 1, 1 + DENSEST])
    return torch.from_numpy(np.stack([soft / bone_start, total / (scale.bone - scale.soft), density], dtype=np.float32))


def _slices(
    head: Head, part: np.ndarray, axis: int, highest: float
) -> Iterator[tuple[int, tuple[int, int], np.ndarray, np.ndarray]]:
    """The box around `part` in each slice: its index and corner, a float copy, and a limit that is 0 outside `part`."""
    voxels = np.moveaxis(sitk.GetArrayViewFromImage(head.image), axis, 0)
    part = np.moveaxis(part, axis, 0)
    factors = np.round(head.coarse.grid.spacing / head.image.GetSpacing()).astype(int)[::-1]
    factors = np.insert(np.delete(factors, axis), 0, factors[axis])
    layers, rows, columns = (
        np.minimum(np.arange(count) // factor, coarse - 1)
        for count, factor, coarse in zip(voxels.shape, factors, part.shape, strict=True)
    )
    wanted = np.flatnonzero(part.max((1, 2))[layers])
    for block in np.split(wanted, range(_BLOCK, len(wanted), _BLOCK)) if len(wanted) else ():
        filled = part[layers[block[0]] : layers[block[-1]] + 1].max(0)
        (top, bottom), (first, last) = (
            np.flatnonzero(filled.max(other)[cells])[[0, -1]] + [0, 1] for other, cells in ((1, rows), (0, columns))
        )
        slices = _packed(voxels[block[0] : block[-1] + 1, top:bottom, first:last])
        layer = None
        for index in block.tolist():
            if layers[index] != layer:
                layer = layers[index]
                limit = (part[layer] * np.float32(highest)).take(columns[first:last], 1).take(rows[top:bottom], 0)
            yield index, (top, first), slices[index - block[0]].astype(np.float32), limit


def _packed(slices: np.ndarray) -> np.ndarray:
    """Transposes row by row, which keeps the strided reads inside the cache."""
    if abs(slices.strides[2]) <= abs(slices.strides[0]):
        return slices
    packed = np.empty(slices.shape, slices.dtype)
    for row in range(0, slices.shape[1], 8):
        packed[:, row : row + 8] = slices[:, row : row + 8].copy(order="K")
    return packed


def _nudged(greys: np.ndarray, axis: int, fraction: float) -> np.ndarray:
    """Slid by a fraction of a voxel, and so one voxel longer."""
    lead = (slice(None),) * axis
    slid = np.zeros([side + (own == axis) for own, side in enumerate(greys.shape)], np.float32)
    np.multiply(greys, np.float32(1 - fraction), out=slid[(*lead, slice(-1))])
    slid[(*lead, slice(1, None))] += greys * np.float32(fraction)
    return slid
