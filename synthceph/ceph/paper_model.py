"""The landmark paper's multi-stage CNNs, as far as its text gives them. Channel counts are this project's guess."""

import itertools
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from synthceph.ceph.network import Estimates
from synthceph.learning.fields import centred_grid, sample

INPUT_PX = 400
CROPS_MM = (25, 20, 15, 10, 5)  # 250 to 50 px, at the paper's 10 px per mm.
_CROP_PX = 48
_NOMINAL_ERROR_MM = 2.0  # The paper's networks do not judge their own answers.


def _convolutions(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, width in itertools.pairwise((1, *widths)):
        layers += [nn.Conv2d(before, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten())


class PaperLandmarkModel(nn.Module):
    def __init__(self, landmarks: list[str]) -> None:
        super().__init__()
        outputs = 2 * len(landmarks)
        self.whole = _convolutions(8, 16, 32, 64, 96, 128)
        self.whole_dense = nn.Sequential(nn.Linear(128 * 6 * 6, 256), nn.ReLU(), nn.Linear(256, outputs))
        self.crops = nn.ModuleList(_convolutions(8, 16, 32, 48) for _ in CROPS_MM)
        self.crops_dense = nn.Sequential(nn.Linear(len(CROPS_MM) * 48 * 3 * 3, 256), nn.ReLU(), nn.Linear(256, outputs))

    def shares(self, films: torch.Tensor) -> torch.Tensor:
        """Each landmark as a share of the film's height and width, for films already 400 px square."""
        return 0.5 + 0.1 * self.whole_dense(self.whole(films[:, None])).float().unflatten(1, (-1, 2))

    def shifts_mm(
        self, film: torch.Tensor, pixel_mm: float, centres_mm: torch.Tensor, own: torch.Tensor
    ) -> torch.Tensor:
        """From each centre to its own landmark."""
        grid = centred_grid([_CROP_PX] * 2).to(film.device) / _CROP_PX
        features = []
        for side_mm, stage in zip(CROPS_MM, self.crops, strict=True):
            indices = (centres_mm[:, None, None] + side_mm * grid) / pixel_mm - 0.5
            features.append(stage(sample(film, indices.flatten(0, 1)).reshape(-1, 1, _CROP_PX, _CROP_PX)))
        shifts = self.crops_dense(torch.cat(features, 1)).float().unflatten(1, (-1, 2))
        return 3 * shifts[torch.arange(len(own)), own]

    def survey(self, film: torch.Tensor, pixel_mm: float, zoom: float = 1) -> Estimates:
        position = self.shares(squared(film)[None])[0] * film.new_tensor(film.shape) * pixel_mm
        ones = torch.ones_like(position[:, 0])
        return Estimates(position, _NOMINAL_ERROR_MM * ones, ones)

    def refine(
        self, film: torch.Tensor, pixel_mm: float, start: Estimates, wanted: Sequence[int], zoom: float = 1
    ) -> Estimates:
        own = torch.tensor(wanted, device=film.device)
        position = start.position.index_add(0, own, self.shifts_mm(film, pixel_mm, start.position[own], own))
        return start._replace(position=position)


def squared(film: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(film[None, None], (INPUT_PX, INPUT_PX), mode="bilinear", antialias=True)[0, 0]
