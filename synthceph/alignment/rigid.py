"""Rigid registration of an MRI to a CBCT or CT, from any start."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from synthceph.alignment.mutual_information import Samples, climb
from synthceph.alignment.scans import Scan
from synthceph.alignment.search import rotation_rounds, rough_poses
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Matrix, as_transform, checked_rigid, moved, translation
from synthceph.imaging.reading import Source, read_volume
from synthceph.progress import Progress, silent

MAX_DISAGREEMENT_MM = 2.0
MIN_SHARPNESS = 0.15
_FINE_MM = 1.4
_FINE_SAMPLES = 40_000


@dataclass(frozen=True)
class Registration:
    fixed_to_moving: Matrix
    disagreement_mm: float  # How far a typical region of the head moves when it is fitted alone.
    sharpness: float  # The share of the mutual information that a shift of 3 mm destroys.

    @property
    def is_good(self) -> bool:
        return self.disagreement_mm <= MAX_DISAGREEMENT_MM and self.sharpness >= MIN_SHARPNESS

    @property
    def transform(self) -> sitk.AffineTransform:
        """From fixed points to moving points, as `sitk.Resample` takes it."""
        return as_transform(self.fixed_to_moving)


def register(
    moving: Source, fixed: Source, *, start: Matrix | None = None, progress: Progress = silent
) -> Registration:
    """Fits `moving`, an MRI or CT, to `fixed`, a CBCT or CT of the same person. A poor fit raises an error.

    No `start`, from fixed to moving points, is needed. If one is given, it is tried first.
    """
    progress("Registering", 0)
    fit = best_fit(fine_scan(read_volume(moving)), fine_scan(read_volume(fixed)), start)
    if not fit.is_good:
        raise SynthCephError(
            "The two scans do not fit each other. Check that both show the same person and the same part of the head. "
            f"(Regions disagree by {fit.disagreement_mm:.1f} mm, and at most {MAX_DISAGREEMENT_MM} is allowed; "
            f"the fit's sharpness is {fit.sharpness:.2f}, and at least {MIN_SHARPNESS} is needed.)"
        )
    return fit


def fine_scan(image: sitk.Image) -> Scan:
    return Scan.of(image, _FINE_MM)


def best_fit(moving: Scan, fixed: Scan, given: Matrix | None = None) -> Registration:
    coarse_fixed, coarse_moving = (scan.coarser(3.0).smoothed(2.0) for scan in (fixed, moving))
    coarse_samples = Samples.of(coarse_fixed, 2500)
    fine_fixed, fine_moving = (scan.smoothed(0.7) for scan in (fixed, moving))
    fits = []
    searches = (rough_poses(coarse_fixed.tissue(), coarse_moving.tissue(), turns, 16) for turns in rotation_rounds())
    for starts in itertools.chain([] if given is None else [checked_rigid(given)[None]], searches):
        starts = climb(coarse_samples, coarse_moving, starts, 12).best(3)
        start = climb(coarse_samples, coarse_moving, starts, 12).best(1)
        samples = Samples.of(fine_fixed, _FINE_SAMPLES).seen_by(moving, start[0])
        if samples.points.shape[1] < 0.1 * _FINE_SAMPLES:
            continue
        matrix = climb(samples, fine_moving, start, 12).fixed_to_moving[0]
        fits.append(
            Registration(matrix, _disagreement(samples, fine_moving, matrix), _sharpness(samples, fine_moving, matrix))
        )
        if fits[-1].is_good:
            break
    if not fits:
        raise SynthCephError("The two scans do not fit each other: they have too little of the head in common.")
    best = max(fits, key=lambda fit: fit.sharpness)
    return replace(best, fixed_to_moving=_polished(moving, fixed, best.fixed_to_moving))


def _polished(moving: Scan, fixed: Scan, fixed_to_moving: Matrix) -> Matrix:
    """With no smoothing, which moves thin bone's edges differently in each modality.

    The scans swap roles, as a CT explains an MRI's greys better than the reverse.
    """
    corners, back = moved(fixed.grid.corners(), fixed_to_moving), np.linalg.inv(fixed_to_moving)
    shared = moving.within(corners.mean(0), float(np.linalg.norm(corners - corners.mean(0), axis=1).max()))
    samples = Samples.of(moving, 3 * _FINE_SAMPLES, shared).seen_by(fixed, back)
    return np.linalg.inv(climb(samples, fixed, back[None], 10).fixed_to_moving[0])


def _disagreement(samples: Samples, moving: Scan, fixed_to_moving: Matrix) -> float:
    """Fits each eighth of the head alone. The median forgives a jaw or neck that lay differently."""
    points, bins = samples.points, samples.bins
    for axis in range(3):
        order = points[..., axis].argsort(1)
        points = points.gather(1, order[..., None].expand(-1, -1, 3)).reshape(2 * len(points), -1, 3)
        bins = bins.gather(1, order).reshape(len(points), -1)
    alone = climb(Samples(points, bins), moving, np.array([fixed_to_moving] * 8), 16).fixed_to_moving
    drifts = [
        np.linalg.norm(moved(region, own - fixed_to_moving), axis=1).mean()
        for region, own in zip(points.numpy(), alone, strict=True)
    ]
    return float(np.median(drifts))


def _sharpness(samples: Samples, moving: Scan, fixed_to_moving: Matrix) -> float:
    """Two heads share their outline, which a small shift barely spoils. Only one head shares its own fine detail."""
    shifts = np.concatenate([np.zeros((1, 3)), 3 * np.eye(3), -3 * np.eye(3)])
    poses = np.array([translation(shift) @ fixed_to_moving for shift in shifts])
    information = climb(samples, moving, poses, 0).information
    return float(1 - information[1:].mean() / information[0])
