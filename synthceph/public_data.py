"""The layout of the public data folder, and which of its scans are kept out of all training."""

from dataclasses import dataclass
from pathlib import Path

HELD_OUT_HEAD = "visible_male"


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
        return self.root / "heads" / f"{name}.nii.gz"

    def coarse_heads(self, *, held_out: bool) -> list[Path]:
        """Every fifth, in name order, is held out."""
        heads = sorted((self.root / "coarse_heads").glob("kbp-???.nii.gz"))
        return [path for number, path in enumerate(heads, 1) if (number % 5 == 0) == held_out]
