"""Traces an ordinary lateral radiograph, which may face either way and may have no known scale."""

import numpy as np
import SimpleITK as sitk
import torch

from synthceph.ceph.analysis import template_midline
from synthceph.ceph.borders import OUTSIDE, clearance_mm
from synthceph.ceph.film import Film
from synthceph.ceph.landmarks import CORE, FURTHER, LEARNED, TEETH
from synthceph.ceph.locator import Locator
from synthceph.ceph.network import Estimates
from synthceph.ceph.tracing import Origin, Point, Points, Tracing, positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, Matrix, affine, moved
from synthceph.imaging.provenance import synthetic_mark
from synthceph.imaging.resampling import shrunk
from synthceph.progress import Progress

_LIKELY_HEIGHTS_MM = (230, 170, 310)
_USUAL_FILM_SIZE = 1.04  # Of the face on a film, against the template's.
_PLAUSIBLE_SIZES = (0.62, 1.45)
_SURE, _LEAST = 0.8, 0.4  # Mean confidence over the landmarks.
_ZOOMS = (0.88, 1.0, 1.13)
_MIRROR = np.diag([-1.0, 1, 1, 1])


def trace_radiograph(image: sitk.Image, has_scale: bool, locator: Locator, progress: Progress) -> Tracing:
    """Positions keep the image's own coordinates, with z = 0. Those are millimetres only if it `has_scale`."""
    progress("Finding the face", 0.1)
    picture = _levelled(image)
    film, mm_per_unit, surveyed = _best_view(picture, has_scale, locator)
    size = _face_size(surveyed)
    if has_scale and not _PLAUSIBLE_SIZES[0] < size / mm_per_unit < _PLAUSIBLE_SIZES[1]:
        raise SynthCephError(
            f"With pixels of {image.GetSpacing()[0]:.4g} mm, the face is {size / mm_per_unit:.2g} times the usual "
            "size. Give the true pixel size."
        )

    progress(f"Placing landmarks on {locator.device.description}", 0.5)
    zooms = [zoom * _USUAL_FILM_SIZE / size for zoom in _ZOOMS]
    estimates = locator.refine([film], locator.survey([film], zooms), LEARNED, zooms)
    points = {
        name: point if point.position is None else Point.found(point.position / mm_per_unit, point.uncertainty_mm or 0)
        for name, point in _clear_of_border(_with_whole_teeth(locator.points(film, estimates)), film.grid).items()
    }
    shown = Film(film.greys, film.grid.moved(np.diag([1 / mm_per_unit] * 3 + [1])))
    return Tracing(
        shown.image(),
        None,
        {name: points[name] for name in CORE},
        {name: points[name] for name in FURTHER},
        {},
        _upright(shown.grid, positions(points)),
        Origin(locator.card.identity, "radiograph", synthetic=synthetic_mark(image)),
        1.0 if has_scale else None,
    )


def _levelled(image: sitk.Image) -> Film:
    """Greys from 0 to 1, on square pixels, and no more of them than a head needs."""
    width_mm, height_mm, _ = np.multiply(image.GetSize(), image.GetSpacing())
    if min(image.GetSize()[:2]) < 200:
        raise SynthCephError("The image has too few pixels to be a lateral radiograph.")
    flat = sitk.Image(image)
    flat.SetSpacing((*image.GetSpacing()[:2], max(width_mm, height_mm)))
    small = shrunk(flat, height_mm / 1300)
    greys = sitk.GetArrayFromImage(small)[0]
    low, high = np.percentile(greys[::3, ::3], [0.1, 99.9])
    levels = torch.from_numpy((greys - low) / max(high - low, 1e-6)).float().clamp_(0, 1)
    grid = Grid.of(small)
    # A DICOM radiograph may claim to stand anywhere in space, but its points lie at z = 0.
    axes = grid.axes if abs(grid.axes[2, 2]) > 0.999 else np.eye(3)
    pixel_mm = grid.spacing[:2].min()
    flat_grid = Grid(grid.size, affine(axes * [*grid.spacing[:2], pixel_mm], grid.index_to_lps[:3, 3] * [1, 1, 0]))
    film = Film(levels, flat_grid)
    return film if np.isclose(*grid.spacing[:2]) else film.on(Grid.covering(flat_grid.corners(), pixel_mm, axes))


def _mirrored(film: Film) -> Film:
    flip = affine(_MIRROR[:3, :3], np.array([film.grid.size[0] - 1, 0, 0]))
    return Film(film.greys.flip(1), Grid(film.grid.size, film.grid.index_to_lps @ flip))


def _best_view(picture: Film, has_scale: bool, locator: Locator) -> tuple[Film, float, Estimates]:
    """Tries each direction, polarity and likely scale, until the network is sure that it sees a face."""
    height = picture.greys.shape[0] * picture.pixel_mm
    scales = [1.0] * (has_scale and 60 < height < 600) + [likely / height for likely in _LIKELY_HEIGHTS_MM]
    views = []
    for inverted, scale in [(inverted, scale) for scale in scales for inverted in (False, True)]:
        film = Film(1 - picture.greys if inverted else picture.greys, picture.grid.moved(np.diag([scale] * 3 + [1])))
        views += [(view, scale, locator.survey([view])) for view in (film, _mirrored(film))]
        best = max(views, key=lambda view: float(view[2].confidence.mean()))
        if best[2].confidence.mean() >= _SURE:
            break
    if best[2].confidence.mean() < _LEAST:
        raise SynthCephError("The image does not look like an upright lateral radiograph of a head.")
    return best


def _face_size(surveyed: Estimates) -> float:
    usual = template_midline()
    sure = [name for name, sure in zip(LEARNED, surveyed.confidence > 0.5, strict=True) if sure and name in usual]
    seen = surveyed.position[[LEARNED.index(name) for name in sure]].cpu().numpy()
    return float(np.sqrt(seen.var(0).sum() / np.var([usual[name] for name in sure], 0).sum()))


def _with_whole_teeth(points: Points) -> Points:
    """A root without its crown is a guess."""
    lost = {name: tooth for tooth, names in TEETH.items() if points[names[0]].position is None for name in names}
    return points | {name: Point.unplaced(f"no {tooth} was found") for name, tooth in lost.items()}


def _clear_of_border(points: Points, film: Grid) -> Points:
    clear = dict(points)
    for name, point in points.items():
        if point.position is not None:
            to_edges = np.array(film.size) / 2 - abs(moved(point.position, film.lps_to_index) - film.middle)
            if (to_edges * film.spacing)[:2].min() < clearance_mm(name, point):
                clear[name] = Point.unplaced(OUTSIDE)
    return clear


def _upright(film: Grid, points: dict[str, np.ndarray]) -> Matrix:
    """The turn that would stand the film in the standard pose."""
    forward, down, _ = film.axes.T
    if "Or" in points and "Po" in points:
        level = (points["Or"] - points["Po"]) / np.linalg.norm(points["Or"] - points["Po"])
        forward, down = level, down * (level @ forward) - forward * (level @ down)
    axes = np.array([np.cross(forward, down), -forward, -down])
    return affine(axes, -axes @ points.get("N", moved(np.zeros(3), film.index_to_lps)))
