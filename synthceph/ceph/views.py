"""Random training views of a labelled film."""

from dataclasses import dataclass

import numpy as np
import torch

from synthceph.ceph.landmarks import CORE
from synthceph.ceph.stages import Stage, rescaled
from synthceph.learning.fields import blur, centred_grid, sample, smooth_noise
from synthceph.learning.pack import Case


@dataclass(frozen=True)
class LabelledFilm:
    """A film at one stage's scale. Points are rows and columns."""

    greys: torch.Tensor
    points: torch.Tensor
    present: torch.Tensor
    known: torch.Tensor

    @classmethod
    def from_case(cls, case: Case, stage: Stage) -> "LabelledFilm":
        greys = rescaled(case["film"].float(), float(case["pixel_mm"]), stage.pixel_mm).round().byte()
        return cls(greys, case["points_mm"] / stage.pixel_mm - 0.5, case["present"], case["known"])


def random_view(film: LabelledFilm, stage: Stage, whole: bool, rng: np.random.Generator) -> LabelledFilm:
    """Turns, stretches, bends and regrades the `whole` face, or else a crop around one point."""
    shape = (stage.view_px, stage.view_px)
    middle = (stage.view_px - 1) / 2
    shown = film.points[film.present]
    if whole:
        centre = (shown.amin(0) + shown.amax(0)) / 2 + torch.randn(2) * 10 / stage.pixel_mm
    else:
        odds = (film.present * (1 + 2 * (torch.arange(len(film.points)) < len(CORE)))).double().numpy()
        centre = film.points[rng.choice(len(odds), p=odds / odds.sum())] + torch.randn(2) * 3 / stage.pixel_mm
    angle = np.radians(rng.normal(0, 7))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    # Films are enlarged by about a tenth, and projections are not, so views shrink more often than they grow.
    stretch = np.exp(rng.normal(0.04, 0.08)) * (np.eye(2) + rng.normal(0, 0.03, (2, 2)))
    view_to_film = torch.tensor(turn @ stretch, dtype=torch.float32)
    bend = torch.stack([smooth_noise(shape, 45 / stage.pixel_mm) for _ in shape], -1) * 1.2 / stage.pixel_mm
    greys = sample(film.greys / 255, (centred_grid(shape) + bend) @ view_to_film.T + centre)

    unbent = (film.points - centre) @ view_to_film.inverse().T + middle
    points = unbent
    for _ in range(4):  # The bend is gentle, so iteration inverts it.
        points = unbent - torch.cat([sample(part, points[:, None], "border") for part in bend.unbind(-1)], -1)

    low, high = _field_of_view(stage.view_px, rng) if whole else (torch.zeros(2), torch.tensor(shape) - 1.0)
    pixels = centred_grid(shape) + middle
    greys = _regraded(greys, stage.pixel_mm, rng) * ((pixels >= low) & (pixels <= high)).all(-1)
    margin = torch.minimum(points - low, high - points).amin(-1)
    on_border = film.present & (margin.abs() < 1.5 / stage.pixel_mm)
    return LabelledFilm(greys, points, film.present & (margin > 0), film.known & ~on_border)


def _field_of_view(size: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Dental scans often stop short of the forehead, the ear or the chin."""
    cut = rng.uniform(0, [0.5, 0.4, 0.3, 0.2]) * (rng.random(4) < [0.3, 0.25, 0.15, 0.1]) * size
    low, short = torch.tensor(cut, dtype=torch.float32).chunk(2)
    return low, size - 1 - short


def _regraded(greys: torch.Tensor, pixel_mm: float, rng: np.random.Generator) -> torch.Tensor:
    """From a crisp, edge-enhanced film to the soft look of a CT projection."""
    if rng.random() < 0.4:
        greys = blur(greys, rng.uniform(0.2, 0.8) / pixel_mm)
    greys = greys + rng.uniform(-0.4, 0.8) * (greys - blur(greys, rng.uniform(1.5, 8) / pixel_mm))
    greys = greys.clamp(0, 1) ** np.exp(rng.normal(0, 0.3)) * np.exp(rng.normal(0, 0.15)) + rng.normal(0, 0.04)
    greys = greys * (1 + 0.1 * smooth_noise(greys.shape, 40 / pixel_mm))
    return (greys + rng.uniform(0, 0.02) * torch.randn_like(greys)).clamp(0, 1)
