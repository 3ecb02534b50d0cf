"""Writes the landmark model's training pack, from the public data or from a clinic's own cases."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from scipy.spatial.transform import Rotation

from synthceph.alignment.frankfort import paired_frame
from synthceph.alignment.head import Head
from synthceph.alignment.symmetry import squared_up
from synthceph.ceph.analysis import midline
from synthceph.ceph.film import Film
from synthceph.ceph.labelled_cases import labelled_cases
from synthceph.ceph.landmarks import LEARNED, PAIRED, sides_of
from synthceph.ceph.pipeline import trace
from synthceph.ceph.projection import project
from synthceph.ceph.radiographs import read_radiographs
from synthceph.ceph.tracing import Tracing, positions
from synthceph.ceph.training import CALIBRATION, PROJECTIONS, RADIOGRAPHS, TASK
from synthceph.ceph.volume_tracing import working_film
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, Matrix, affine, moved
from synthceph.imaging.reading import read_image
from synthceph.imaging.resampling import shrunk
from synthceph.learning.fields import blur, smooth_noise
from synthceph.learning.pack import HELD_OUT, Pack, is_held_out
from synthceph.progress import Progress
from synthceph.public_data import CREDITS, Labels, PublicData, head_labels

_PUBLIC_VARIANTS, _CLINIC_VARIANTS = 18, 6


def pack_public(data: PublicData, pack: Pack, progress: Progress) -> None:
    progress("Packing the radiographs", 0)
    for film in read_radiographs(data.cephalograms):
        group, every = (
            {"train": RADIOGRAPHS, "tune": CALIBRATION, "valid": HELD_OUT}[film.split],
            np.ones(len(LEARNED), bool),
        )
        _add(pack, group, film.path.stem, film.greys(), film.pixel_mm, film.points_mm, every, every)
    heads = head_labels(held_out=False)
    for done, (name, labels) in enumerate(heads.items()):
        progress(f"Projecting {name}", done / len(heads))
        head = Head.of(shrunk(data.read_head(name), 0.6))
        pose = squared_up(head.coarse, paired_frame({key: at for key, at in labels.items() if at is not None}))
        for number, variant in enumerate(_variants(head, pose, labels, _PUBLIC_VARIANTS)):
            _add_film(pack, PROJECTIONS, f"{name}-{number}", *variant)
    about = "Ray sums and MIPs with model-labelled points, which no expert has checked, of: "
    pack.close(TASK, public=True, data=[CREDITS["radiographs"], *(about + CREDITS[name] for name in heads)])


def pack_clinic(folder: Path, pack: Pack, progress: Progress, pixel_size: float | None = None) -> None:
    """Points that the clinic did not label keep the shipped model's answers, so that training does not forget them."""
    cases = labelled_cases(folder)
    if len(cases) < 2:
        raise SynthCephError("Training needs at least two cases, as one is held out.")
    for index, case in enumerate(cases):
        progress(f"Packing case {index + 1} of {len(cases)}", index / len(cases))
        image = read_image(case.image)
        tracing = trace(image, pixel_size=pixel_size)
        own: Labels = dict(midline(case.points) | case.points)
        labels: Labels = dict(positions(tracing.points)) | own
        if is_held_out(index):
            _add_film(pack, HELD_OUT, f"{index}", *_scaled_film(tracing, own))
        elif tracing.mip_lc is None:
            _add_film(pack, RADIOGRAPHS, f"{index}", *_scaled_film(tracing, labels))
        else:
            head = Head.of(shrunk(image, 0.6))
            for number, (film, seen) in enumerate(_variants(head, tracing.lps_to_head, labels, _CLINIC_VARIANTS)):
                _add_film(pack, PROJECTIONS, f"{index}-{number}", film, seen)
    pack.close(TASK, public=False, data=[f"{len(cases)} of a clinic's own cases, of which one in five is held out"])


def _scaled_film(tracing: Tracing, labels: Labels) -> tuple[Film, Labels]:
    film = Film(torch.from_numpy(sitk.GetArrayFromImage(tracing.cbct_lc)[0] / 255), Grid.of(tracing.cbct_lc))
    if tracing.mm_per_unit is None:
        raise SynthCephError("A radiograph has no known scale. Give --pixel-size, in the units of its markups.")
    return film, labels


def _variants(head: Head, lps_to_head: Matrix, labels: Labels, count: int) -> Iterator[tuple[Film, Labels]]:
    """Ray sums and MIPs as CBCTs might give them: noisy, shaded, a little askew, cut short, or of one side alone."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    outline, centres = head.outline(), moved(head.coarse.grid.centres(), lps_to_head)
    for number in range(count):
        askew = affine(Rotation.from_euler("yz", rng.normal(0, 1, 2), degrees=True).as_matrix(), np.zeros(3))
        side = ("", "", "L", "R")[number % 4] if "Go L" in labels else ""
        field = _Field(rng) if number % 3 == 1 else None
        part = head.patient & (field.margin(centres) > 0 if field else True)
        if side:
            part &= (centres[..., 0] > 0) == (side == "L")
        shadow = project(_noisy(head, rng), working_film(outline, askew @ lps_to_head), part)
        seen = _on_side(labels, side)
        if field:
            margins = {name: float(field.margin(moved(at, lps_to_head))) for name, at in seen.items() if at is not None}
            seen = {
                name: at if margins.get(name, 1) > 0 else None
                for name, at in seen.items()
                if abs(margins.get(name, 9)) > 2
            }
        shadow = shadow.doubled() if side else shadow
        yield shadow.ray_sum(), seen
        yield shadow.mip(), seen


class _Field:
    """A dental scanner's upright cylinder, in the head's frame."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.radius = rng.uniform(58, 90)
        self.centre = np.array([0, self.radius - rng.uniform(14, 35)])
        self.top, self.bottom = rng.uniform(-42, 35), rng.uniform(-150, -112)

    def margin(self, points: np.ndarray) -> np.ndarray:
        across = self.radius - np.linalg.norm(points[..., :2] - self.centre, axis=-1)
        upright = np.minimum(self.top - points[..., 2], points[..., 2] - self.bottom)
        return np.minimum(across, upright)


def _noisy(head: Head, rng: np.random.Generator) -> Head:
    grid, scale = Grid.of(head.image), head.scale
    above_air = torch.from_numpy(sitk.GetArrayFromImage(head.image)) - scale.air
    above_air += rng.uniform(0, 1) * (above_air - blur(above_air, (1 / grid.spacing[::-1]).tolist()))
    above_air *= 1 + rng.uniform(0, 0.08) * smooth_noise(above_air.shape, 60 / grid.spacing.mean())
    above_air += rng.uniform(0, 0.08) * (scale.soft - scale.air) * torch.randn_like(above_air)
    bone = scale.soft + (scale.bone - scale.soft) * np.exp(rng.normal(0, 0.15))
    return replace(head, image=grid.image((above_air + scale.air).numpy()), scale=replace(scale, bone=bone))


def _on_side(labels: Labels, side: str) -> Labels:
    seen = {name: labels[name] for name in LEARNED if name in labels}
    for name in (name for name in PAIRED if set(sides_of(name)) <= set(labels)):
        placed = [at for label in sides_of(name) if label.endswith(side) and (at := labels[label]) is not None]
        seen[name] = np.mean(placed, 0) if placed else None
    return seen


def _add_film(pack: Pack, group: str, name: str, film: Film, labels: Labels) -> None:
    placed = {key: at for key, at in labels.items() if at is not None}
    points_mm = film.to_film(np.array([placed.get(key, np.zeros(3)) for key in LEARNED]))
    greys = (255 * film.greys).round().byte().numpy()
    _add(
        pack,
        group,
        name,
        greys,
        film.pixel_mm,
        points_mm,
        np.isin(LEARNED, list(placed)),
        np.isin(LEARNED, list(labels)),
    )


def _add(
    pack: Pack,
    group: str,
    name: str,
    film: np.ndarray,
    pixel_mm: float,
    points_mm: np.ndarray,
    present: np.ndarray,
    known: np.ndarray,
) -> None:
    pack.add(
        group,
        name,
        film=film,
        pixel_mm=np.array(pixel_mm),
        points_mm=points_mm.astype(np.float32),
        present=present,
        known=known,
    )
