"""The standard pose: the origin at nasion, and x, y and z to the left, the back and the top of the head."""

from collections.abc import Mapping

import numpy as np

from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Matrix, affine, moved, translation

DEFINING_POINTS = ("N", "Or L", "Or R", "Po R", "FZ L", "FZ R")
"""Nasion, both orbitales, the right porion and the two frontozygomatic points."""


def frankfort_frame(given: Mapping[str, np.ndarray | None]) -> Matrix:
    """From LPS to the standard pose, by the `DEFINING_POINTS`."""
    points = {name: at for name, at in given.items() if at is not None}
    if missing := [name for name in DEFINING_POINTS if name not in points]:
        raise SynthCephError(f"To orient the head, place {', '.join(missing)} too.")
    nasion, left_orbit, right_orbit, porion, left_suture, right_suture = (points[name] for name in DEFINING_POINTS)
    up = _unit(np.cross(left_orbit - right_orbit, porion - right_orbit))
    back = _unit(np.cross(up, left_suture - right_suture))
    if not (up @ (nasion - right_orbit) > 0 and back @ (porion - right_orbit) > 0):
        raise SynthCephError("The points do not form a head. Check that left and right are the patient's own.")
    axes = np.array([np.cross(back, up), back, up])
    return affine(axes, -axes @ nasion)


def paired_frame(points: Mapping[str, np.ndarray]) -> Matrix:
    """From LPS to the standard pose, by nasion and the left and right Or, Po and Go."""
    left = _unit(np.sum([points[f"{name} L"] - points[f"{name} R"] for name in ("Or", "Po", "Go")], 0))
    up = _unit(np.cross(left, points["Po L"] + points["Po R"] - points["Or L"] - points["Or R"]))
    axes = np.array([left, np.cross(up, left), up])
    return affine(axes, -axes @ points["N"])


def levelled(lps_to_head: Matrix, nasion: np.ndarray, orbitale: np.ndarray, porion: np.ndarray) -> Matrix:
    """Corrects the pitch and origin of a pose whose midsagittal plane is already right."""
    _, back, up = moved(porion, lps_to_head) - moved(orbitale, lps_to_head)
    level = pitched(-np.arctan2(up, back)) @ lps_to_head
    return translation(-moved(nasion, level) * [0, 1, 1]) @ level


def pitched(angle: float) -> Matrix:
    """A turn about the left-right axis. A positive angle lowers the face."""
    cos, sin = np.cos(angle), np.sin(angle)
    return affine(np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]), np.zeros(3))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)
