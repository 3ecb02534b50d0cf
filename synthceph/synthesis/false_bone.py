"""Removes, in place, bone that an MRI only seems to show."""

from functools import reduce

import numpy as np
from scipy import ndimage

from synthceph.imaging.greys import AIR_HU, SOFT_HU
from synthceph.imaging.masks import enclosed, pieces_lacking
from synthceph.synthesis.parts import BONE_THRESHOLD_HU

_BORDER_VOXELS = 3
_DENSEST_SOFT_HU = SOFT_HU + 60
_FAINT_HU, _SURE_SHARE = 200, 0.03
_BARE_PENALTY = 0.5  # Under 1, so that a sure tooth between parted lips stays.


def clear_border(hu: np.ndarray, covered: np.ndarray) -> None:
    """The signal fades at the border of a scan, which looks like a plate of bone. True bone there goes on inward."""
    steps = _BORDER_VOXELS * np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    padded = np.pad(covered, _BORDER_VOXELS)
    inner = reduce(
        np.logical_and, (padded[tuple(map(slice, start, start + hu.shape))] for start in steps + _BORDER_VOXELS)
    )
    at = np.argwhere(~inner & (hu > _DENSEST_SOFT_HU))
    near = tuple((at + steps[:, None]).clip(0, np.array(hu.shape) - 1).T)
    inward, border = np.where(inner[near], hu[near], 0).max(1), tuple(at.T)
    hu[border] = hu[border].clip(max=inward.clip(min=SOFT_HU))


def clear_doubtful_islands(hu: np.ndarray, error: np.ndarray, covered: np.ndarray) -> None:
    """Dark fascia, fluid and dressings look like faint bone. A true bone has some sure cortex, and lies under skin."""
    bone = hu > _FAINT_HU
    sure = hu[bone] - 2 * error[bone] > BONE_THRESHOLD_HU
    bare = _beside_outer_air(hu[::2, ::2, ::2], covered[::2, ::2, ::2])[tuple(at // 2 for at in bone.nonzero())]
    islands = pieces_lacking(bone, sure - _BARE_PENALTY * bare, _SURE_SHARE)
    error[islands] = error[islands].clip(min=hu[islands] - SOFT_HU)
    hu[islands] = _DENSEST_SOFT_HU


def _beside_outer_air(hu: np.ndarray, covered: np.ndarray) -> np.ndarray:
    tissue = hu > AIR_HU / 2
    return ndimage.maximum_filter(covered & ~tissue & ~enclosed(tissue), 3)
