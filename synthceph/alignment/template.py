"""The head template: an average of several heads in the standard pose. It is also the demo head."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from synthceph.imaging.itk_files import read_own

FOLDER = Path(__file__).parents[1] / "models" / "template"
HEAD_FILE = FOLDER / "head.nrrd"
POINTS_FILE = FOLDER / "points.json"


def template_head() -> sitk.Image:
    return read_own(HEAD_FILE)


@cache
def template_points() -> dict[str, np.ndarray]:
    return {name: np.array(point) for name, point in json.loads(POINTS_FILE.read_bytes()).items()}
