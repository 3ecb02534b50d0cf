"""Cephalometric measurements from landmarks in any pose."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from synthceph.alignment.template import template_points
from synthceph.ceph.landmarks import LEARNED, sides_of
from synthceph.ceph.measures import LINES, MEASURES, Measure, ends
from synthceph.ceph.norms import Norm, Patient
from synthceph.imaging.geometry import nearest_rotation
from synthceph.tables import Row

TEETH_APART = "Teeth apart: not the value in occlusion"
MAYBE_APART = "Open bite, or teeth apart"
_CUSP_GAP_MM = 4.0  # In 99% of the public tracings, the upper and lower cusps lie closer.
_INCISOR_GAP_MM = 1.0
_USELESS_ERROR = 3.0
_DRAWS = 100


@dataclass(frozen=True)
class Measurement:
    measure: Measure
    value: float | None
    uncertainty: float | None  # The standard deviation that the automatic points' uncertainties cause.
    norm: Norm | None
    flag: str  # Why the value is blank, or not to be trusted.

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def deviation(self) -> float | None:
        return None if self.value is None or self.norm is None else self.value - self.norm.norm

    def cells(self) -> list[str]:
        """Its name, value, uncertainty, norm, deviation and source, as a person reads them."""
        unit = "°" if self.measure.unit == "deg" else " mm"
        return [
            self.name,
            "" if self.value is None else f"{self.value:z.1f}{unit}",
            f"±{self.uncertainty:.1f}" if self.uncertainty else "",
            str(self.norm or ""),
            "" if self.deviation is None else f"{self.deviation:+z.1f}",
            self.norm.source if self.norm else "",
        ]

    def row(self) -> Row:
        norm = self.norm
        return {
            "measure": self.name,
            "value": self.value,
            "unit": self.measure.unit,
            **{column: getattr(norm, column, None) for column in ("norm", "sd", "low", "high")},
            "deviation": self.deviation,
            "uncertainty": self.uncertainty,
            "analysis": self.measure.analysis,
            "source": norm.source if norm else "",
            "flag": self.flag,
            "note": self.measure.note,
        }


def measure(
    points: Mapping[str, np.ndarray],
    patient: Patient = Patient(),
    mm_per_unit: float | None = 1.0,
    errors_mm: Mapping[str, float] | None = None,
    teeth_meet: bool | None = None,
) -> list[Measurement]:
    """Every measure, blank where a point is missing. `Go L` and `Go R` stand for `Go`, and so on.

    With no `mm_per_unit` there are angles alone. `teeth_meet` is what a volume showed, if there was one.
    """
    flat, face_size = _upright(midline(points))
    # The size of a usual face is near enough for flags and uncertainties, though never for a length.
    flat = {name: at * (mm_per_unit or 1 / face_size) for name, at in flat.items()}
    noise = np.random.default_rng(0).standard_normal((len(LEARNED), _DRAWS, 2)) @ [1, 1j] / np.sqrt(np.pi / 2)
    shaken = {name: at + (errors_mm or {}).get(name, 0) * noise[LEARNED.index(name)] for name, at in flat.items()}
    posture = _posture(flat, teeth_meet)
    measurements = []
    for choices in MEASURES.values():
        usable = (one for one in choices[:-1] if one.needs <= set(flat) and one.of(shaken).std() < _USELESS_ERROR)
        chosen = next(usable, choices[-1])
        value = uncertainty = None
        if missing := [name for name in LEARNED if name in chosen.needs and name not in flat]:
            flag = "Needs " + ", ".join(missing)
        elif chosen.unit == "mm" and not mm_per_unit:
            flag = "Needs the film's scale"
        elif np.isnan(chosen.of(flat)):
            flag = "Two of its points coincide"
        else:
            value, uncertainty = float(chosen.of(flat)), float(chosen.of(shaken).std()) if errors_mm else None
            flag = posture if chosen.follows_posture else ""
        norm = patient.norm(chosen.name) if chosen.has_norm else None
        if norm and chosen.unit == "mm":
            norm = norm.at_true_scale()
        measurements.append(Measurement(chosen, value, uncertainty, norm, flag))
    return measurements


def midline(points: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The known landmarks among `points`, each pair taken as its midpoint."""
    pairs = {name: [points.get(side) for side in sides_of(name)] for name in LEARNED}
    middles = {name: np.array(pair).mean(0) for name, pair in pairs.items() if all(at is not None for at in pair)}
    return middles | {name: points[name] for name in LEARNED if name in points}


@cache
def template_midline() -> dict[str, np.ndarray]:
    return midline(template_points())


def _upright(points: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], float]:
    """The points in their own plane, turned to face right as the template does, and their size against its size."""
    usual = template_midline()
    names = [name for name in points if name in usual]
    if len(names) < 3:
        return {}, 1.0
    own, model = (np.array([source[name] for name in names]) for source in (points, usual))
    own, model = own - own.mean(0), (model - model.mean(0))[:, 1:] * [-1, 1]
    if not own.any():
        return {}, 1.0
    plane = np.linalg.svd(own)[2][:2].T
    to_face = plane @ nearest_rotation((own @ plane).T @ model)
    size = float(np.linalg.norm(own) / np.linalg.norm(model))
    return {name: np.asarray(at @ to_face @ [1, 1j]) for name, at in points.items()}, size


def _posture(points: dict[str, np.ndarray], teeth_meet: bool | None) -> str:
    """In an open bite the back teeth still meet. On a bite block no teeth do."""
    if teeth_meet is False:
        return TEETH_APART
    try:
        back, front = ends(LINES["OP"], points)
    except KeyError:
        return ""
    gaps = {
        upper: ((points[upper] - points[lower]) * np.exp(-1j * np.angle(front - back))).imag
        for upper, lower in (("Is", "Ii"), ("UPM", "LPM"), ("Pop", "LMT"))
        if upper in points and lower in points
    }
    incisors = gaps.pop("Is")
    if gaps and np.mean(list(gaps.values())) > _CUSP_GAP_MM:
        return TEETH_APART
    return MAYBE_APART if incisors > _INCISOR_GAP_MM and not teeth_meet else ""
