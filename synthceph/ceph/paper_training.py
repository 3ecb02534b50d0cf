"""The landmark paper's training: shifts of up to 5 mm and turns of up to 10°, and regression of the coordinates."""

import numpy as np
import torch
from torch import nn

from synthceph.ceph.paper_model import INPUT_PX, PaperLandmarkModel, squared
from synthceph.learning.device import mixed_precision
from synthceph.learning.fields import centred_grid, sample
from synthceph.learning.pack import Case
from synthceph.learning.training import BatchLoss

_FILMS, _CROPS = 6, 12
_SHIFT_MM = 5.0  # 50 px
_TURN = np.radians(10)


def paper_loss(cases: list[Case]) -> BatchLoss:
    squares = [squared(case["film"] / 255) for case in cases]

    def batch_loss(model: nn.Module, rng: np.random.Generator) -> torch.Tensor:
        assert isinstance(model, PaperLandmarkModel)
        device = next(model.parameters()).device
        chosen = rng.integers(len(cases), size=_FILMS)
        views, truths, sizes = zip(*(_moved(cases[index], squares[index], rng) for index in chosen), strict=True)
        present = torch.stack([cases[index]["present"] for index in chosen])
        crop_misses = []
        with mixed_precision(device):
            found = model.shares(torch.stack(views).to(device)).cpu() * torch.stack(sizes)[:, None]
            for case in (cases[index] for index in chosen[:3]):
                own = torch.from_numpy(rng.choice(np.flatnonzero(case["present"]), _CROPS))
                offsets = _SHIFT_MM * (2 * torch.rand(len(own), 2) - 1)
                centres = (case["points_mm"][own] - offsets).to(device)
                shifts = model.shifts_mm(
                    case["film"].to(device) / 255, float(case["pixel_mm"]), centres, own.to(device)
                )
                crop_misses.append((shifts.cpu() - offsets).norm(dim=-1))
        return (found - torch.stack(truths)).norm(dim=-1)[present].mean() + torch.cat(crop_misses).mean()

    return batch_loss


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
