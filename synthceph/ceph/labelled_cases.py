"""A clinic's labelled cases: a folder of images or DICOM folders, each beside a markups file of the same name."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synthceph.ceph.landmarks import LEARNED, SPATIAL
from synthceph.errors import SynthCephError
from synthceph.imaging.markups import read_markups
from synthceph.imaging.reading import case_name

_SUFFIXES = (".mrk.json", ".fcsv")


@dataclass(frozen=True)
class LabelledCase:
    name: str
    image: Path
    points: dict[str, np.ndarray]


def read_landmarks(*paths: Path) -> dict[str, np.ndarray]:
    """The placed points whose labels are known, in whatever case they are written."""
    names = {name.lower(): name for name in (*LEARNED, *SPATIAL)}
    points: dict[str, np.ndarray] = {}
    for path in paths:
        found = {names[label.lower()]: at for label, at in read_markups(path).items() if label.lower() in names}
        if not found:
            raise SynthCephError(f"{path.name} has no point with a landmark's name, such as N, Me or Go.")
        points = {name: at for name, at in found.items() if at is not None} | points
    return points


def tracings_in(folder: Path) -> dict[str, Path]:
    """`<case>.mrk.json`, or the `<case>/landmarks.mrk.json` that this project writes."""
    beside = {path.name.removesuffix(end): path for end in _SUFFIXES for path in folder.glob(f"*{end}")}
    found = {path.parent.name: path for path in folder.glob("*/landmarks.mrk.json")} | beside
    if not found:
        raise SynthCephError(f"{folder} holds no .mrk.json or .fcsv files.")
    return dict(sorted(found.items()))


def labelled_cases(folder: Path) -> list[LabelledCase]:
    cases = []
    for name, markups in tracings_in(folder).items():
        images = [
            path for path in folder.iterdir() if case_name(path) == name and path not in (markups, markups.parent)
        ]
        if len(images) != 1:
            raise SynthCephError(f"{markups.name} needs one image called {name} beside it, and has {len(images)}.")
        cases.append(LabelledCase(name, images[0], read_landmarks(markups)))
    return cases
