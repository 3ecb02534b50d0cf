"""Inputs and checks that several tests and benchmarks share."""

from functools import cache
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from synthceph.alignment.template import template_head
from synthceph.ceph.analysis import template_midline
from synthceph.ceph.landmarks import CORE
from synthceph.ceph.tracing import positions
from synthceph.imaging.geometry import Grid, affine, moved
from synthceph.imaging.resampling import resampled
from synthceph.public_data import PublicData
from synthceph.synthesis.parts import MANDIBLE
from synthceph.synthesis.segmentation import Parts
from synthceph.synthesis.simulated_scan import simulated_scan

ROOT = Path(__file__).parents[1]
DATA = PublicData(ROOT.parent / "shared" / "data")
needs_data = pytest.mark.skipif(not DATA.exists(), reason="the public data is not beside the checkout, in ../shared")

FACE = np.array([[-78, -36, -122], [78, 112, 22]])
JAWS = np.array([[-56, -22, -122], [56, 84, -42]])
LUMP = np.array([62.0, 45, -80])
"""In the left cheek."""


def pose(degrees=(0, 0, 0), shift=(0, 0, 0)):
    return affine(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), np.array(shift, float))


def head(box=FACE, spacing=1.0, turn=None, source=None):
    """The template, moved by `turn` and resampled on a grid along the world's axes."""
    turn = np.eye(4) if turn is None else turn
    grid = Grid.covering(moved(Grid.covering(box, 1.0).corners(), turn), spacing)
    return grid.image(resampled(source or template_head(), grid.moved(np.linalg.inv(turn)), -1000).astype(np.int16))


@cache
def lopsided_head():
    """The template, with a bony lump on the left of its jaw."""
    image = template_head()
    grid, hu = Grid.of(image), sitk.GetArrayFromImage(image)
    distance = np.linalg.norm((grid.centres() - LUMP) / [1.6, 1, 1], axis=-1)
    hu[distance < 12] = np.maximum(hu[distance < 12], 40)
    hu[distance < 8] = 1500
    return grid.image(hu)


@cache
def jaws_zte():
    """Small, so that synthesis is quick. It has the lump."""
    return simulated_scan(head(np.array([[-84, -30, -122], [84, 90, -25]]), source=lopsided_head()))


def placed_at(image, matrix):
    """Moved in its header alone."""
    return Grid.of(image).moved(matrix).place(sitk.Image(image))


def with_greys(image, change):
    return Grid.of(image).image(change(sitk.GetArrayFromImage(image)))


def mean_miss(tracing, expected=None, turn=None):
    """Over the 15, against the template's points unless others are given."""
    expected, found = expected or template_midline(), positions(tracing.landmarks)
    turn = np.eye(4) if turn is None else turn
    return np.mean([np.linalg.norm(found[name] - moved(expected[name], turn)) for name in CORE])


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def stl_corners(path):
    return np.fromfile(path, [("", "<f4", 3), ("corners", "<f4", (3, 3)), ("", "<u2")], offset=84)["corners"]


def is_watertight(corners):
    """With equal points merged, as a reader of STL merges them, each edge is walked once in each direction."""
    rows = np.ascontiguousarray(corners).reshape(-1, 3).view("V12")
    triangles = np.unique(rows, return_inverse=True)[1].reshape(-1, 3).astype(np.int64)
    starts, ends = triangles.ravel(), np.roll(triangles, 1, 1).ravel()
    forward, backward = np.sort(starts << 32 | ends), np.sort(ends << 32 | starts)
    return bool(np.diff(forward).all() and (forward == backward).all())


def enclosed_volume(corners):
    return np.linalg.det(corners.astype(float) - corners.mean((0, 1))).sum() / 6


def write_series(image, folder, heights=None, tilt=0.0, description="Head", **tags):
    """A CT series of an upright image, with slices at these z, each slid back by `tilt` times its height."""
    grid, series = Grid.of(image), pydicom.uid.generate_uid()
    corner = grid.index_to_lps[:3, 3]
    heights = corner[2] + grid.spacing[2] * np.arange(grid.size[2]) if heights is None else heights
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for z, number in zip(heights, np.random.default_rng(0).permutation(len(heights)), strict=True):
        position = np.array([corner[0], corner[1] + tilt * (z - np.mean(heights)), z])
        plane = Grid((*grid.size[:2], 1), affine(np.diag(grid.spacing), position))
        dataset = pydicom.Dataset()
        dataset.update(
            {"SpecificCharacterSet": "ISO_IR 192", "Modality": "CT", "SeriesDescription": description} | tags
        )
        dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.CTImageStorage, series
        dataset.ImagePositionPatient, dataset.PixelSpacing = position.round(4).tolist(), grid.spacing[1::-1].tolist()
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        dataset.RescaleIntercept, dataset.RescaleSlope = -1000, 1
        dataset.set_pixel_data((resampled(image, plane, -1000)[0] + 1000).round().astype(np.uint16), "MONOCHROME2", 16)
        paths.append(folder / f"{description}{number}")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def opened_jaw(ct, hinge, degrees):
    """The upright CT with its mandible turned open about the condyles, the mandible's mask, and that turn."""
    grid, hu = Grid.of(ct), sitk.GetArrayFromImage(ct)
    parts, _ = Parts.of_scan(ct)
    mask = parts.mask(MANDIBLE.label)
    turn = pose((degrees, 0, 0), hinge) @ pose(shift=-hinge)
    jaw = ndimage.maximum_filter(resampled(mask, grid, 0) > 0.3, 5)
    carried = [resampled(grid.image(part.astype(np.float32)), grid.moved(np.linalg.inv(turn)), 0) for part in (hu, jaw)]
    return grid.image(np.where(carried[1] > 0.5, carried[0], np.where(jaw, hu.clip(max=40), hu))), mask, turn
