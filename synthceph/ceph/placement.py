"""Turns the networks' answers on a volume's films into points in space, and drops those that cannot be right."""

from dataclasses import dataclass

import numpy as np

from synthceph.alignment.pose import Pose
from synthceph.alignment.template import template_points
from synthceph.ceph.borders import OUTSIDE, clearance_mm
from synthceph.ceph.depth import FORWARD, UP, Probe
from synthceph.ceph.landmarks import MANDIBULAR, PAIRED, SKIN, TEETH, sides_of
from synthceph.ceph.locator import NOT_FOUND
from synthceph.ceph.molars import on_first_molar
from synthceph.ceph.tracing import Point, Points
from synthceph.imaging.geometry import Grid, moved

_OUTWARD = dict.fromkeys(("N", "A", "B", "Pog", "Id"), FORWARD) | {"Me": -UP, "Gn": (FORWARD - UP) / np.sqrt(2)}
_INCISORS = {"Is": "Mx1r", "Ii": "Md1r"}
_CHIN = ("B", "Pog", "Me", "Gn")
_BESIDE_MIDLINE_MM = {"Ar": 46, "Co": 50, "R": 48, "UPM": 22, "LPM": 20, "LMT": 24}
_INTO_BONE = {"Or": -1.5 * UP, "Go": 2 * (UP + FORWARD), "Pop": 2 * UP}
_SEARCH_MM = {"Go": 14, "Pop": 8}
_GONIAL_BISECTOR = -FORWARD * np.cos(np.radians(43)) - UP * np.sin(np.radians(43))
_VOXEL_DOUBT = 0.5
_CROWN_HU = 1000
_SHAVED_CHIN_MM = 10  # A cut of this length takes about 2 mm off a symphysis.
_CUSP_DOUBT_MM = 3.0  # Cusps lie about 5 mm apart, so a less certain point may be on any of them.


@dataclass(frozen=True)
class Placement:
    probe: Probe
    pose: Pose

    def placed(self, name: str, point: Point, side: str = "") -> Point:
        """The point at its true depth, if the scan shows it. A paired point needs its `side`."""
        label = f"{name} {side}".strip()
        expected = self.pose.to_lps(template_points()[label])
        if point.position is None:
            return Point.unplaced(point.reason if self._in_scan(name, expected, -3) else OUTSIDE)
        # An open mouth takes the jaw far from where the template has it.
        leeway_mm = 35 if name in MANDIBULAR else 22
        at = self._in_head(point.position)
        if np.linalg.norm((at - self._in_head(expected))[1:]) > leeway_mm:
            return Point.unplaced(NOT_FOUND if self._in_scan(name, expected, -3) else OUTSIDE)
        at[0] = self._in_head(expected)[0] if side else 0
        if name in _SEARCH_MM:
            at = self.probe.densest(at + _INTO_BONE[name], _SEARCH_MM[name]) - _INTO_BONE[name]
        if name == "Go":
            at = self.probe.corner(at, _GONIAL_BISECTOR)
        if not (self._in_scan(name, self._in_lps(at), 1.5) and self._in_scan(name, expected, 12)):
            return Point.unplaced(OUTSIDE)
        # The networks' own doubt is calibrated on sharp films, and knows nothing of thick slices.
        blur_mm = _VOXEL_DOUBT * max(self.probe.head.image.GetSpacing())
        return Point.found(self._in_lps(at), float(np.hypot(point.uncertainty_mm or 0, blur_mm)))

    def on_slab(self, points: Points) -> Points:
        """Finds the midline points' sideways offsets, and sets those that lie on a contour onto it."""
        at = {name: self._in_head(point.position) for name, point in points.items() if point.position is not None}
        for group in (_CHIN, ("Ii", "Md1r", "Id"), ("Is", "Mx1r", "A", "ANS")):
            if placed := [name for name in group if name in at]:
                offset = self.probe.middle(np.mean([at[name] for name in placed], 0))
                for name in placed:
                    at[name][0] = offset
        outward = _OUTWARD | {
            edge: (at[edge] - at[apex]) / np.linalg.norm(at[edge] - at[apex])
            for edge, apex in _INCISORS.items()
            if edge in at and apex in at
        }
        for name in outward.keys() & at.keys():
            at[name] = self.probe.snapped(
                at[name], outward[name], points[name].uncertainty_mm or 0, tip=name in _INCISORS
            )
        return points | {name: Point.found(self._in_lps(at[name]), points[name].uncertainty_mm or 0) for name in at}

    def clear_of_border(self, points: Points) -> Points:
        """Gnathion lies between pogonion and menton, and goes with either."""
        lost = {label for label, point in points.items() if self._at_border(label.partition(" ")[0], point)}
        if any(end in lost or points[end].reason == OUTSIDE for end in ("Pog", "Me")):
            lost.add("Gn")
        return points | dict.fromkeys(lost, Point.unplaced(OUTSIDE))

    def with_teeth_checked(self, points: Points) -> Points:
        """A network will draw a tooth on a bare ridge, so each crown must also be there in the volume."""
        checked = dict(points)
        for tooth, (crown, *others) in TEETH.items():
            for label in [label for label in points if label.partition(" ")[0] == crown]:
                point = points[label]
                if point.reason != OUTSIDE and not self._is_tooth(crown, points, point):
                    reason = f"no {tooth} was found"
                    checked |= {
                        name: Point.unplaced(reason) for name in (label, *others) if points[name].reason != OUTSIDE
                    }
        return checked

    def on_molars(self, points: Points) -> Points:
        """The further the volume moves a cusp from where the film had it, the less sure it is."""
        settled = dict(points)
        for side in sides_of("Pop"):
            if (seen := points[side].position) is not None:
                at = self._in_lps(on_first_molar(self.probe, self._in_head(seen)))
                doubt = np.hypot(points[side].uncertainty_mm or 0, np.linalg.norm(at - seen) / 2)
                settled[side] = Point.found(at, float(doubt))
        return settled

    def teeth_meet(self, points: dict[str, np.ndarray]) -> bool | None:
        """None without the teeth to judge by."""
        molars = [points[side] for side in sides_of("Pop") if side in points]
        if not (molars and {"Is", "Ii"} <= set(points) and {"LMT", "LPM"} & set(points)):
            return None
        front, back = (self._in_head(np.mean(ends, 0)) * [0, 1, 1] for ends in ([points["Is"], points["Ii"]], molars))
        return self.probe.teeth_meet(front, back)

    def _at_border(self, name: str, point: Point) -> bool:
        if point.position is None:
            return False
        if name in SKIN:  # Flat air in front of a face cannot be told from padding, so only the volume's box counts.
            return not Grid.of(self.probe.head.image).holds(point.position, -clearance_mm(name, point))
        if self._in_scan(name, point.position, -clearance_mm(name, point)):
            return False
        # Many scans end at the chin, which is round enough to show how little of it is missing.
        return name != "Me" or self.probe.cut_length(self._in_head(point.position)) > _SHAVED_CHIN_MM

    def _is_tooth(self, name: str, points: Points, cusp: Point) -> bool:
        """An incisor must also be hard at its neck, as the tooth that it bites on may pass for its crown."""
        apex = points[_INCISORS[name]].position if name in _INCISORS else None
        if cusp.position is None or _is_stand_in(cusp, [points[side] for side in sides_of(name)]):
            return False
        tip = self._in_head(cusp.position)
        inward = (-UP if name in MANDIBULAR else UP) if apex is None else self._in_head(apex) - tip
        depths_mm = (3.5, 7.5) if name in _INCISORS else (3.5,)
        return all(self._is_hard(name, tip + depth * inward / np.linalg.norm(inward)) for depth in depths_mm)

    def _is_hard(self, name: str, inside: np.ndarray) -> bool:
        beside = np.array([_BESIDE_MIDLINE_MM.get(name, 0), 0, 0])
        reach_mm = 3 if name in PAIRED else 7
        return any(self.probe.hardness(inside + sign * beside, reach_mm) > _CROWN_HU for sign in (1, -1))

    def _in_scan(self, name: str, position: np.ndarray, tolerance_mm: float) -> bool:
        """For a point that stands for both sides, one side is enough."""
        beside = _BESIDE_MIDLINE_MM.get(name, 0) * self.probe.head_to_lps[:3, 0]
        return any(self.probe.head.covers(position + sign * beside, tolerance_mm) for sign in (1, -1))

    def _in_head(self, position: np.ndarray) -> np.ndarray:
        return moved(position, np.linalg.inv(self.probe.head_to_lps))

    def _in_lps(self, position: np.ndarray) -> np.ndarray:
        return moved(position, self.probe.head_to_lps)


def _is_stand_in(cusp: Point, sides: list[Point]) -> bool:
    """Where a molar is missing, the network settles on its neighbour, and is far less sure than on the other side."""
    surest = min(side.uncertainty_mm or np.inf for side in sides)
    return (cusp.uncertainty_mm or 0) > max(_CUSP_DOUBT_MM, 2 * surest)
