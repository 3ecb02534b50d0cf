"""Trains the network that tells the mandible and the teeth from the rest of a CT or CBCT."""

import numpy as np
import torch
from torch import nn

from synthceph.learning.device import mixed_precision
from synthceph.learning.fields import blur, sample, smooth_noise
from synthceph.learning.lessons import Batch, Lesson, stacked
from synthceph.learning.model_files import Card
from synthceph.learning.pack import Case
from synthceph.learning.recipe import Recipe
from synthceph.learning.training import Schedule, train
from synthceph.progress import Progress
from synthceph.synthesis.network import UNet
from synthceph.synthesis.patches import random_indices

TASK = "parts"
NETWORKS = {"unet": UNet}
HEADS = "heads"
OTHER, MANDIBLE, TEETH = range(3)
"""The network's channels. A case's `allowed` has one bit for each, and sets several where the truth is not known."""

TERRITORY_MM = 2.8
"""How far past its bone a part's label reaches."""

_SPACING_MM = 1.5
_ARCHITECTURE = {"widths": [16, 32, 64, 64], "depths": [1, 1, 2, 1], "outputs": 3}
_SHAPE = (64, 64, 64)
_STEPS = 4000


def network_greys(hu: torch.Tensor) -> torch.Tensor:
    return hu.clamp(-1000, 2200) / 1300 + 0.75


def train_parts(recipe: Recipe, progress: Progress) -> tuple[nn.Module, Card]:
    torch.manual_seed(0)
    network, steps = UNet(**_ARCHITECTURE), recipe.steps(_STEPS)  # type: ignore[arg-type]
    schedule = Schedule(steps, 4e-3)
    seconds = train(network, _lesson(recipe.pack.cases(HEADS)), schedule, recipe.checkpoint(TASK), progress)
    return network, Card(
        TASK, recipe.name, "unet", _ARCHITECTURE, {"spacing_mm": _SPACING_MM}, recipe.record(seconds, {TASK: steps})
    )


def _lesson(cases: list[Case]) -> Lesson:
    odds = np.array([float(case["weight"]) for case in cases])
    above_air = [case["hu"] + 1000.0 for case in cases]

    def drawn(index: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        case = cases[index]
        indices = random_indices(case, _SHAPE, _SPACING_MM, rng)
        hu = blur(sample(above_air[index], indices), rng.uniform(0, 0.7)) - 1000
        hu = torch.where(hu > 60, 60 + (hu - 60) * np.exp(rng.normal(0.1, 0.2)), hu)
        # So that teeth are known by their shape, and not as the densest thing.
        hu = hu.clamp(max=rng.uniform(1000, 2800))
        hu = hu + rng.uniform(0, 50) * (torch.randn(_SHAPE) + smooth_noise(_SHAPE, 30))
        nearest = torch.minimum(indices.round().long().clamp(min=0), torch.tensor(case["allowed"].shape) - 1)
        allowed = case["allowed"][nearest.unbind(-1)]
        if rng.random() < 0.3:  # A dental scan may end anywhere.
            outward = torch.randn(3).sign() * torch.rand(3) ** 4
            hu[(indices - indices.mean((0, 1, 2))) @ outward > rng.uniform(2, 20)] = -1000
        return network_greys(hu), torch.where(hu < -700, 1 << OTHER, allowed)

    def draw(rng: np.random.Generator) -> Batch:
        return stacked([drawn(int(index), rng) for index in rng.choice(len(cases), 2, p=odds / odds.sum())])

    def loss(network: nn.Module, *batch: torch.Tensor) -> torch.Tensor:
        greys, bits = (part[:, None] for part in batch)
        with mixed_precision(greys.device):
            logits = network(greys)
        allowed = bits & bits.new_tensor([1, 2, 4])[:, None, None, None] > 0
        likelihood = (logits.float().contiguous().softmax(1) * allowed).sum(1, keepdim=True)
        # Mistakes matter in bone, which is a small part of a patch.
        return -5 * ((likelihood + 1e-6).log() * (0.5 + 3 * (greys > 0.9))).mean()

    return Lesson(draw, loss)
