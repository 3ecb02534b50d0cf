"""Traces a CBCT or CT: reorientation, projections and landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from synthceph.alignment.frankfort import levelled
from synthceph.alignment.head import Head
from synthceph.alignment.pose import Pose
from synthceph.ceph.depth import Probe
from synthceph.ceph.film import Film, film_grid
from synthceph.ceph.landmarks import CORE, FURTHER, LEARNED, PAIRED, SPATIAL, sides_of
from synthceph.ceph.locator import Locator
from synthceph.ceph.placement import Placement
from synthceph.ceph.projection import project_halves
from synthceph.ceph.shadow import Shadow
from synthceph.ceph.tracing import Orientation, Origin, Point, Points, Side, Tracing, positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, Matrix, moved
from synthceph.imaging.provenance import synthetic_mark
from synthceph.progress import Progress

Projections = Literal["both", "cbct_lc", "mip_lc"]

WORKING_PIXEL_MM = 0.3
_FILM_LIMITS = np.array([[0, -55, -175], [0, 215, 125]])  # In the head's frame. Past them lie a couch and shoulders.
_MAX_SKEW_DEGREES = 12


@dataclass(frozen=True)
class Settings:
    lps_to_head: Matrix | None  # The user's own orientation.
    side: Side
    projections: Projections  # Which films the networks read.
    pixel_mm: float


def trace_volume(image: sitk.Image, locator: Locator, settings: Settings, progress: Progress) -> Tracing:
    progress("Reorienting", 0.05)
    head = Head.of(image)
    pose = head.pose
    outline = head.outline()

    progress("Projecting", 0.45)
    halves = project_halves(head, working_film(outline, pose.lps_to_head))
    shadow = _exposed(halves, settings.side)
    films = shadow.ray_sum(), shadow.mip()

    progress(f"Placing landmarks on {locator.device.description}", 0.65)
    placement = Placement(Probe(head, np.linalg.inv(pose.lps_to_head)), pose)
    spatial = _found(placement, halves, films, locator, settings)
    placed = positions(spatial)
    if len(placed) < 3:
        raise SynthCephError(
            "No face was found. The volume must show the jaws or orbits, and have its true voxel size."
        )

    lps_to_head, orientation = _orientation(pose, placed, settings.lps_to_head)
    if orientation == "given":
        progress("Projecting in the given orientation", 0.85)
        shadow = _exposed(project_halves(head, working_film(outline, lps_to_head, pose.lps_to_head)), settings.side)
        films = shadow.ray_sum(), shadow.mip()
    grid = film_grid(_within_limits(outline, pose.lps_to_head), lps_to_head, settings.pixel_mm)
    on_film = {name: _on_film([spatial[side] for side in sides_of(name)], lps_to_head) for name in LEARNED}
    return Tracing(
        films[0].on(grid).image(),
        films[1].on(grid).image(),
        {name: on_film[name] for name in CORE},
        {name: on_film[name] for name in FURTHER},
        {name: spatial[name] for name in SPATIAL},
        lps_to_head,
        Origin(locator.card.identity, orientation, settings.side, synthetic_mark(image), placement.teeth_meet(placed)),
    )


def working_film(outline: np.ndarray, lps_to_head: Matrix, true_pose: Matrix | None = None) -> Grid:
    return film_grid(
        _within_limits(outline, lps_to_head if true_pose is None else true_pose), lps_to_head, WORKING_PIXEL_MM
    )


def _within_limits(outline: np.ndarray, lps_to_head: Matrix) -> np.ndarray:
    low, high = _FILM_LIMITS[:, 1:]
    in_head = moved(outline, lps_to_head)
    in_head[:, 1:] = in_head[:, 1:].clip(low, high)
    return moved(in_head, np.linalg.inv(lps_to_head))


def _exposed(halves: dict[str, Shadow], side: Side) -> Shadow:
    return halves["L"] + halves["R"] if side == "both" else halves[side[0].upper()].doubled()


def _found(
    placement: Placement, halves: dict[str, Shadow], films: Sequence[Film], locator: Locator, settings: Settings
) -> Points:
    """Every point in space. The networks always read the head in its own upright pose, as they were trained to."""
    read = {"both": slice(2), "cbct_lc": slice(1), "mip_lc": slice(1, 2)}[settings.projections]
    surveyed = locator.survey(films[read])
    single = [name for name in LEARNED if name not in PAIRED]
    flat = locator.points(films[0], locator.refine(films[read], surveyed, single))
    points = {name: placement.placed(name, flat[name]) for name in single}
    for side, half in halves.items():
        if settings.side != "both" and side != settings.side[0].upper():
            points |= {f"{name} {side}": Point.unplaced("on the side left out") for name in PAIRED}
            continue
        shadow = half.doubled()
        own_films = [develop() for develop in [shadow.ray_sum, shadow.mip][read]]
        # Each side lies a little off the midpoint that the survey found.
        start = surveyed._replace(error=surveyed.error + 1)
        flat = locator.points(films[0], locator.refine(own_films, start, PAIRED))
        points |= {f"{name} {side}": placement.placed(name, flat[name], side) for name in PAIRED}
    points |= placement.on_slab({name: points[name] for name in single})
    return placement.on_molars(placement.with_teeth_checked(placement.clear_of_border(points)))


def _orientation(pose: Pose, points: dict[str, np.ndarray], given: Matrix | None) -> tuple[Matrix, Orientation]:
    if given is not None:
        cosine = given[0, :3] @ pose.lps_to_head[0, :3]
        skew = np.degrees(np.arccos(cosine.clip(-1, 1)))
        if skew > _MAX_SKEW_DEGREES:
            raise SynthCephError(
                f"In the given orientation the head is turned {skew:.0f}° from a true lateral view, and at most "
                f"{_MAX_SKEW_DEGREES}° is allowed. Turn it, or let it be reoriented automatically."
            )
        # The user gives the directions. The film still passes through the face.
        centred = given.copy()
        centred[0, 3] = -given[0, :3] @ points.get("N", pose.to_lps(np.array([0.0, 0, -70])))
        return centred, "given"
    orbits = [points[side] for side in sides_of("Or") if side in points]
    porion = points.get("Po R", points.get("Po L"))
    if "N" in points and orbits and porion is not None:
        return levelled(pose.lps_to_head, points["N"], np.mean(orbits, 0), porion), "frankfort"
    return pose.lps_to_head, "estimated"


def _on_film(sides: list[Point], lps_to_head: Matrix) -> Point:
    """Sides that lie far apart make their midpoint less sure, as one of them may be on the wrong tooth."""
    placed = [(side.position, side.uncertainty_mm or 0) for side in sides if side.position is not None]
    if not placed:
        return sides[-1]
    shadows = moved(np.array([at for at, _ in placed]), lps_to_head) * [0, 1, 1]
    error = np.hypot(np.mean([error for _, error in placed]), np.linalg.norm(shadows.std(0)))
    return Point.found(moved(shadows.mean(0), np.linalg.inv(lps_to_head)), float(error))
