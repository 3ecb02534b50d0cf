"""The landmark paper's training: shifts of up to 5 mm and turns of up to 10°, and regression of the coordinates."""

import numpy as np
import torch

from synthceph.ceph.paper_model import INPUT_PX, PaperLandmarkModel, squared
from synthceph.learning.device import mixed_precision
from synthceph.learning.fields import centred_grid, sample
from synthceph.learning.lessons import Batch, Lesson, stacked
from synthceph.learning.pack import Case

_FILMS, _CROPS = 6, 12
_SHIFT_MM = 5.0  # 50 px
_TURN = np.radians(10)


def paper_lesson(cases: list[Case]) -> Lesson:
    squares = [squared(case["film"] / 255) for case in cases]

    def draw(rng: np.random.Generator) -> Batch:
        chosen = rng.integers(len(cases), size=_FILMS)
        views = stacked([(*_moved(cases[index], squares[index], rng), cases[index]["present"]) for index in chosen])
        own = np.array([rng.choice(np.flatnonzero(cases[index]["present"]), _CROPS) for index in chosen[:3]])
        offsets = _SHIFT_MM * (2 * torch.rand(*own.shape, 2) - 1)
        return *views, torch.from_numpy(chosen[:3]), torch.from_numpy(own), offsets

    def loss(model: PaperLandmarkModel, *batch: torch.Tensor) -> torch.Tensor:
        views, truths, sizes, present, *crops = batch
        crop_misses = []
        with mixed_precision(views.device):
            found = model.shares(views) * sizes[:, None]
            for index, own, offsets in zip(*crops, strict=True):
                film, pixel_mm, points = (cases[index][key].to(own.device) for key in ("film", "pixel_mm", "points_mm"))
                shifts = model.shifts_mm(film / 255, float(pixel_mm), points[own] - offsets, own)
                crop_misses.append((shifts - offsets).norm(dim=-1))
        return (found - truths).norm(dim=-1)[present].mean() + torch.cat(crop_misses).mean()

    return Lesson(draw, loss)


def _moved(
    case: Case, square: torch.Tensor, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The 400 px view, its points in mm, and the film's size in mm."""
    size = torch.tensor(case["film"].shape) * float(case["pixel_mm"])
    angle = rng.uniform(-_TURN, _TURN)
    turn = torch.tensor([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], dtype=torch.float32)
    shift = _SHIFT_MM * (2 * torch.rand(2) - 1)
    source_mm = (centred_grid(square.shape) * size / INPUT_PX) @ turn.T + shift + size / 2
    view = sample(square, source_mm / size * INPUT_PX - 0.5)
    return view, (case["points_mm"] - size / 2 - shift) @ turn + size / 2, size
