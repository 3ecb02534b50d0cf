"""Finds air, soft tissue and bone in a scan's own grey values, which in a CBCT are not Hounsfield units."""

from dataclasses import dataclass

import numpy as np

from synthceph.errors import SynthCephError

UNSCANNED_HU = -1024
AIR_HU = -1000
SOFT_HU = 40
DENSE_BONE_HU = 1400
ENAMEL_HU = 2500
_SAMPLES = 300_000


@dataclass(frozen=True)
class GreyScale:
    air: float
    soft: float
    bone: float

    @classmethod
    def of(cls, voxels: np.ndarray) -> "GreyScale":
        values = _without_padding(_sample(voxels))
        air, soft = _air_and_soft(values)
        hard = values[values > soft + 0.3 * (soft - air)]
        bone = float(np.percentile(hard, 85)) if len(hard) else soft + (soft - air)
        return cls(air, soft, bone)

    @property
    def is_hu(self) -> bool:
        return abs(self.air - AIR_HU) < 60 and abs(self.soft - SOFT_HU) < 50 and 900 < self.bone < 1900

    def to_hu(self, greys: np.ndarray) -> np.ndarray:
        """Two straight lines through the three anchors. Padding becomes air."""
        above = greys.astype(np.float32) - np.float32(self.soft)
        slopes = (DENSE_BONE_HU - SOFT_HU) / (self.bone - self.soft), (SOFT_HU - AIR_HU) / (self.soft - self.air)
        above *= np.where(above > 0, *np.array(slopes, np.float32))
        return np.maximum(above + SOFT_HU, AIR_HU)


def _sample(voxels: np.ndarray) -> np.ndarray:
    step = max(1, round((voxels.size / _SAMPLES) ** (1 / 3)))
    return voxels[::step, ::step, ::step].astype(np.float64).ravel()


def _without_padding(values: np.ndarray) -> np.ndarray:
    """Padding outside the field is the one lowest value, with a gap above it or with plenty of true air besides."""
    rest = values[values > values.min()]
    if not len(rest):
        raise SynthCephError("The volume is empty: it has one grey value throughout.")
    if len(np.unique(rest)) < 8:  # In a drawn phantom, the lowest value is the air itself.
        return values
    darkest, brightest = np.percentile(rest, [0.05, 99])
    air, soft = _air_and_soft(rest)
    # True air is a tight cluster under soft tissue. Without it, the split falls between soft tissue and bone.
    has_air = (abs(rest - air) < 0.15 * (soft - air)).mean() > 0.15 and air - values.min() < 0.4 * (soft - values.min())
    return rest if has_air or darkest - values.min() > 0.1 * (brightest - darkest) else values


def _air_and_soft(values: np.ndarray) -> tuple[float, float]:
    threshold = (values.min() + values.mean()) / 2
    for _ in range(6):
        air, soft = np.median(values[values <= threshold]), np.median(values[values > threshold])
        # Where air fills most of the scan, the median above a low threshold is still noise. The mean escapes that.
        threshold = (air + max(soft, 0.8 * values[values > threshold].mean() + 0.2 * air)) / 2
    return float(air), float(soft)
