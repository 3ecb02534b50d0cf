"""Scans of the held-out head, which nothing was tuned to."""

from functools import cache

import numpy as np
import SimpleITK as sitk

from support import DATA, pose
from synthceph.alignment.frankfort import paired_frame
from synthceph.imaging.enlarging import Enlarger
from synthceph.imaging.geometry import Grid, affine
from synthceph.imaging.resampling import resampled
from synthceph.public_data import HELD_OUT_HEAD, head_labels
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.teaching_heads import clean_head

FIELD_MM = 153.6  # The synthesis paper's: 512 voxels of 0.3 mm.
TURN = pose((14, -9, 12))


@cache
def upright_head(name=HELD_OUT_HEAD):
    """Cleaned, with the middle of a CBCT's field at the origin."""
    head = clean_head(DATA.read_head(name), 0.7)
    frame = pose(shift=(0, -55, 57)) @ paired_frame((head_labels(held_out=True) | head_labels(held_out=False))[name])
    return Grid.of(head).moved(frame).place(head)


def cube(voxels, field_mm=FIELD_MM):
    spacing = field_mm / voxels
    return Grid((voxels,) * 3, affine(spacing * np.eye(3), np.full(3, -spacing * (voxels - 1) / 2)))


def turned(grid, turn=TURN):
    return grid.image(resampled(upright_head(), grid.moved(np.linalg.inv(turn)), -1000))


def scan(kind, voxels):
    """A CBCT with noise, or a simulated ZTE, of the turned head in a cube of so many voxels."""
    source = turned(cube(220)) if kind == "cbct" else simulated_scan(turned(cube(220)))
    image, planes = cube(voxels).blank(sitk.sitkInt16)
    noise = np.random.default_rng(0).normal(0, 30 * (kind == "cbct"), (2 * voxels, voxels))
    for index, plane in enumerate(
        Enlarger(cube(220), cube(voxels)).smooth(sitk.GetArrayFromImage(source).astype(np.float32))
    ):
        planes[index] = plane + noise[index : index + voxels]
    return image
