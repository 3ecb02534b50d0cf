"""How far inside a scan a point must lie. The networks take a cut through a bone for the bone's contour."""

from synthceph.ceph.tracing import Point

OUTSIDE = "outside the scan"
_DOUBTS = 1.25
_LEAST_MM = {"A": 4, "B": 4}  # The depth of a hollow shows only with the contour on both sides of it.


def clearance_mm(name: str, point: Point) -> float:
    return max(_DOUBTS * (point.uncertainty_mm or 0), _LEAST_MM.get(name, 0))
