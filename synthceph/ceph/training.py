"""Trains the landmark model: on radiographs first, then on those mixed with projections of volumes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from synthceph.ceph.network import vote_loss
from synthceph.ceph.stages import Stage
from synthceph.ceph.views import LabelledFilm, random_view
from synthceph.learning.device import mixed_precision
from synthceph.learning.training import BatchLoss

STAGES = [
    {"pixel_mm": 0.7, "view_px": 256, "blocks": [2, 2, 2, 1]},
    {"pixel_mm": 0.35, "view_px": 112, "blocks": [2, 2, 2]},
]


def view_loss(sources: list[tuple[list[LabelledFilm], int]], stage: Stage, whole: bool) -> BatchLoss:
    """Each batch takes the given number of views from each list of films."""

    def batch_loss(network: nn.Module, rng: np.random.Generator) -> torch.Tensor:
        views = [
            random_view(films[index], stage, whole, rng)
            for films, count in sources
            for index in rng.integers(len(films), size=count)
        ]
        device = next(network.parameters()).device
        greys, points, present, known = (
            torch.stack(part).to(device) for part in zip(*(vars(view).values() for view in views), strict=True)
        )
        with mixed_precision(device):
            votes = network(greys)
        return vote_loss(votes, points, present, known)

    return batch_loss
