"""Removes, in place, bone that an MRI only seems to show."""

from functools import reduce

import numpy as np

from synthceph.imaging.greys import SOFT_HU
from synthceph.imaging.masks import pieces_lacking
from synthceph.synthesis.parts import BONE_THRESHOLD_HU

_BORDER_VOXELS = 3
_DENSEST_SOFT_HU = SOFT_HU + 60
_FAINT_HU, _SURE_SHARE = 200, 0.03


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


def clear_doubtful_islands(hu: np.ndarray, error: np.ndarray) -> None:
    """Dark fascia and fluid look like faint bone. A true bone has some cortex that the network is sure of."""
    islands = pieces_lacking(hu > _FAINT_HU, hu - 2 * error > BONE_THRESHOLD_HU, _SURE_SHARE)
    error[islands] = error[islands].clip(min=hu[islands] - SOFT_HU)
    hu[islands] = _DENSEST_SOFT_HU
