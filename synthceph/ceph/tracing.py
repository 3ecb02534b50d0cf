"""What tracing a head gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import SimpleITK as sitk

from synthceph.ceph.analysis import Measurement, measure
from synthceph.ceph.landmarks import CORE, sides_of
from synthceph.ceph.norms import Patient
from synthceph.imaging.geometry import Grid, Matrix, moved

Orientation = Literal["frankfort", "estimated", "given", "radiograph"]
"""Estimated is the template's pose, for a scan that lacks nasion, orbitale or porion."""

Side = Literal["both", "left", "right"]

_SAME_MM = 0.005


@dataclass(frozen=True, eq=False)
class Point:
    position: np.ndarray | None  # LPS. None if unplaced.
    automatic: np.ndarray | None  # Where the model put it.
    uncertainty_mm: float | None = None  # The expected distance from that to the truth.
    reason: str = ""  # Why the model left it unplaced.

    @classmethod
    def found(cls, position: np.ndarray, uncertainty_mm: float) -> "Point":
        return cls(position, position, uncertainty_mm)

    @classmethod
    def unplaced(cls, reason: str) -> "Point":
        return cls(None, None, reason=reason)

    @property
    def corrected(self) -> bool:
        if self.position is None or self.automatic is None:
            return self.position is not self.automatic
        return bool(np.linalg.norm(self.position - self.automatic) > _SAME_MM)

    @property
    def status(self) -> str:
        if self.position is None:
            return "unplaced: " + ("removed by hand" if self.corrected else self.reason)
        return "corrected" if self.corrected else f"automatic, ±{self.uncertainty_mm:.1f} mm"

    def at(self, position: np.ndarray | None) -> "Point":
        return replace(self, position=position)


Points = dict[str, Point]


@dataclass(frozen=True)
class Origin:
    """How a tracing came to be."""

    model: str
    orientation: Orientation
    side: Side = "both"
    synthetic: str = ""  # The model that made the volume, if no scanner did.
    teeth_meet: bool | None = None  # None where the image cannot tell.


@dataclass(frozen=True, eq=False)
class Tracing:
    """Everything lies in the input's own world coordinates."""

    cbct_lc: sitk.Image  # For a radiograph, the radiograph itself.
    mip_lc: sitk.Image | None
    landmarks: Points  # The paper's 15, on the film.
    further: Points
    spatial: Points  # The 15 in 3D, with left and right apart. Empty for a radiograph.
    lps_to_head: Matrix
    origin: Origin
    mm_per_unit: float | None = 1.0  # None for a radiograph whose scale is not known.
    patient: Patient = Patient()

    @property
    def points(self) -> Points:
        return self.landmarks | self.further

    @property
    def films(self) -> dict[str, sitk.Image]:
        return {"cbct_lc": self.cbct_lc} | ({} if self.mip_lc is None else {"mip_lc": self.mip_lc})

    @property
    def measurements(self) -> list[Measurement]:
        placed = {name: point for name, point in self.points.items() if point.position is not None}
        errors = {name: point.uncertainty_mm or 0 for name, point in placed.items() if not point.corrected}
        return measure(positions(placed), self.patient, self.mm_per_unit, errors, self.origin.teeth_meet)

    def on_film(self, position: np.ndarray) -> np.ndarray:
        """The shadow of an LPS position."""
        film = Grid.of(self.cbct_lc)
        return moved(moved(position, film.lps_to_index) * [1, 1, 0], film.index_to_lps)

    def moving(self, name: str, position: np.ndarray | None) -> "Tracing":
        """A point on the film is moved, and stays on the film. Its 3D points go along, each at its own depth."""
        target = None if position is None else self.on_film(position)
        before = self.points[name].position
        sides = {side: self.spatial[side] for side in sides_of(name) if side in self.spatial}
        if target is None:
            sides = {side: point.at(None) for side, point in sides.items()}
        elif before is None:
            sides = {side: point.at(target) for side, point in sides.items() if side == name}
        else:
            sides = {side: sides[side].at(at + target - before) for side, at in positions(sides).items()}
        return self._with({name: self.points[name].at(target)}, sides)

    def moving_in_3d(self, side: str, position: np.ndarray | None) -> "Tracing":
        """A 3D point is moved, and its point on the film follows."""
        name = side.partition(" ")[0]
        sides = {one: self.spatial[one] for one in sides_of(name)} | {side: self.spatial[side].at(position)}
        placed = list(positions(sides).values())
        return self._with({name: self.points[name].at(self.on_film(np.mean(placed, 0)) if placed else None)}, sides)

    def resetting(self, name: str) -> "Tracing":
        sides = {side: point.at(point.automatic) for side, point in self.spatial.items() if side in sides_of(name)}
        return self._with({name: self.points[name].at(self.points[name].automatic)}, sides)

    def keeping_corrections(self, earlier: "Tracing", shift: Matrix) -> "Tracing":
        """Carries over what the user did to an earlier tracing of the same scan, which has since moved by `shift`."""

        def carried(point: Point) -> np.ndarray | None:
            return None if point.position is None else moved(point.position, shift)

        kept = replace(self, patient=earlier.patient)
        if not self.spatial and earlier.mm_per_unit not in (None, 1):
            kept = replace(kept, mm_per_unit=earlier.mm_per_unit / np.linalg.norm(shift[:3, 0]))
        for name, point in earlier.points.items():
            sides = {side: earlier.spatial[side] for side in sides_of(name) if side in earlier.spatial}
            # 3D points keep their true places, whatever the new film's direction.
            if point.corrected or any(side.corrected for side in sides.values()):
                for side, placed in sides.items():
                    kept = kept.moving_in_3d(side, carried(placed))
                if not positions(sides):
                    kept = kept.moving(name, carried(point))
        return kept

    def _with(self, on_film: Points, spatial: Points) -> "Tracing":
        return replace(
            self,
            landmarks=self.landmarks | {name: point for name, point in on_film.items() if name in CORE},
            further=self.further | {name: point for name, point in on_film.items() if name not in CORE},
            spatial=self.spatial | spatial,
        )


def positions(points: Mapping[str, Point]) -> dict[str, np.ndarray]:
    """Of the points that are placed."""
    return {name: point.position for name, point in points.items() if point.position is not None}
