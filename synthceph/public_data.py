"""The layout of the public data folder, and which of its scans are kept out of all training."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

HELD_OUT_HEAD = "visible_male"
REAL_CBCT = "jaws_cbct_8bit"
DRAWN_HEAD = "drawn"

Labels = dict[str, np.ndarray | None]
"""LPS points by name. None marks one that is absent from the scan. A name that is missing was not labelled."""


@dataclass(frozen=True)
class PublicData:
    root: Path

    @property
    def cephalograms(self) -> Path:
        return self.root / "cephalograms"

    @property
    def dental_labels(self) -> Path:
        return self.root / "labels" / "dental_cbct_labels.nii.gz"

    def head(self, name: str) -> Path:
        return self.root / ("check_only" if name == REAL_CBCT else "heads") / f"{name}.nii.gz"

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
