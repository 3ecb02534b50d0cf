"""The layout of the public data folder, and which of its scans are kept out of all training."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from synthceph.imaging.drawing import drawn_head

HELD_OUT_HEAD = "visible_male"
REAL_CBCT = "jaws_cbct_8bit"
DRAWN_HEAD = "drawn"

CREDITS = {
    "radiographs": "Aariz radiographs, labelled by orthodontists, CC BY 4.0: Khalid et al., Sci Data 12:1336 (2025)",
    "pcir": "A head CT given to the Patient Contributed Image Repository (case 77654033), public domain",
    "visible_female": "The Visible Human female CT, courtesy of the U.S. National Library of Medicine",
    "edentulous": "A head CT from the Weasis demo archive, CC BY 4.0, from Kitware's medical demos",
    "chapel_hill_8bit": "The Chapel Hill head CT, courtesy of North Carolina Memorial Hospital",
    "plastic_phantom": "A head phantom CT from the ACRF Image X Institute, MIT licence",
    DRAWN_HEAD: "A volume drawn from the labels of SlicerDentalSegmentator's test data, Apache-2.0",
    "coarse": "OpenKBP head-and-neck CTs and mandible masks, MIT licence: Babier et al., Med Phys 2021",
}

Labels = dict[str, np.ndarray | None]
"""LPS points by name. None marks one that is absent from the scan. A name that is missing was not labelled."""


@dataclass(frozen=True)
class PublicData:
    root: Path

    @property
    def cephalograms(self) -> Path:
        return self.root / "cephalograms"

    def exists(self) -> bool:
        return (self.cephalograms / "images.csv").exists()

    @property
    def dental_labels(self) -> Path:
        return self.root / "labels" / "dental_cbct_labels.nii.gz"

    def head(self, name: str) -> Path:
        return self.root / ("check_only" if name == REAL_CBCT else "heads") / f"{name}.nii.gz"

    def read_head(self, name: str) -> sitk.Image:
        return drawn_head(sitk.ReadImage(self.dental_labels)) if name == DRAWN_HEAD else sitk.ReadImage(self.head(name))

    def coarse_heads(self, *, held_out: bool) -> list[Path]:
        """Every fifth, in name order, is held out."""
        heads = sorted((self.root / "coarse_heads").glob("kbp-???.nii.gz"))
        return [path for number, path in enumerate(heads, 1) if (number % 5 == 0) == held_out]


def mandible_mask(coarse_head: Path) -> Path:
    return coarse_head.with_name(coarse_head.name.replace(".nii", "_mandible.nii"))


def head_labels(*, held_out: bool) -> dict[str, Labels]:
    """Model-labelled points on the public heads. No expert has checked them."""
    heads = json.loads(Path(__file__).with_name("public_labels.json").read_bytes())
    return {
        head: {name: point and np.array(point) for name, point in points.items()}
        for head, points in heads.items()
        if (head in (HELD_OUT_HEAD, REAL_CBCT)) == held_out
    }
