"""The public Aariz radiographs, with their labels under this project's names."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from synthceph.ceph.landmarks import LEARNED

_RENAMED = {"UIA": "Mx1r", "UIT": "Is", "LIT": "Ii", "LIA": "Md1r", "UMT": "Pop"}
_TUNING_EVERY = 12


@dataclass(frozen=True)
class Radiograph:
    path: Path
    split: str  # train, tune or valid. Tune is the part of the public training set that chooses settings.
    device: str
    pixel_mm: float
    published_scale: bool
    points_mm: np.ndarray  # Down and right from the film's corner, in the order of LEARNED.

    def greys(self) -> np.ndarray:
        return np.asarray(Image.open(self.path).convert("L"))


def read_radiographs(folder: Path) -> list[Radiograph]:
    labels: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for row in _rows(folder / "landmarks.csv"):
        name = _RENAMED.get(row["landmark"], row["landmark"])
        labels[row["image"]][name] = np.array([float(row["y_px"]), float(row["x_px"])]) + 0.5
    radiographs = []
    for row in _rows(folder / "images.csv"):
        points, pixel_mm = labels[row["image"]], float(row["mm_per_px"])
        points["Id"] = infradentale(points["Ii"], points["Md1r"])
        tuning = row["split"] == "train" and int(row["group"]) % _TUNING_EVERY == 0
        radiographs.append(
            Radiograph(
                folder / "images" / row["image"],
                "tune" if tuning else row["split"],
                row["device"],
                pixel_mm,
                row["scale"] == "published",
                np.array([points[name] for name in LEARNED]) * pixel_mm,
            )
        )
    return radiographs


def infradentale(edge: np.ndarray, apex: np.ndarray) -> np.ndarray:
    """Id has no public labels, so it is constructed on the lower incisor of a face that looks right.

    The crest lies about half way down the tooth, and half a root's width in front of its axis, as in the mean
    positions of the landmark paper's Table 3.
    """
    down, right = axis = apex - edge
    return edge + 0.48 * axis + 0.13 * np.array([-right, down])


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
