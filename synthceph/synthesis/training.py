"""Trains the synthesis network: on ZTE that is simulated afresh for every patch, or on a clinic's own pairs."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from synthceph.errors import SynthCephError
from synthceph.learning.device import mixed_precision
from synthceph.learning.fields import blur, resized
from synthceph.learning.lessons import Batch, Lesson, stacked
from synthceph.learning.model_files import Card, load_model
from synthceph.learning.muon import Muon
from synthceph.learning.pack import HELD_OUT, Case
from synthceph.learning.recipe import Recipe
from synthceph.learning.training import Schedule, train
from synthceph.progress import Progress
from synthceph.synthesis.inference import network_hu
from synthceph.synthesis.network import HU_PER_UNIT, UNet
from synthceph.synthesis.paper_network import PaperNet
from synthceph.synthesis.patches import PairSource, Patch, SimulatedSource

TASK = "synthesis"
NETWORKS = {"unet": UNet, "paper": PaperNet}
HEADS, PAIRS = "heads", "pairs"
SPACING_MM = 0.9

_ARCHITECTURE = {"widths": [32, 64, 96, 128], "depths": [1, 2, 2, 1], "outputs": 2}
_STEPS, _TUNING_STEPS = 12_000, 1500
_PAPER_PATCHES = {"paper": ((16, 64, 64), 32), "paper-large": ((16, 128, 128), 8)}


def train_synthesis(recipe: Recipe, progress: Progress) -> tuple[nn.Module, Card]:
    torch.manual_seed(0)
    sources, held_out = recipe.pack.cases(PAIRS) or recipe.pack.cases(HEADS), recipe.pack.cases(HELD_OUT)
    figures: dict[str, Any] = {}
    if recipe.start:
        network, card = load_model(recipe.start, TASK, {"unet": UNet})
        figures["held_out_before"] = _scores(network, card, held_out)
        schedule = Schedule(recipe.steps(_TUNING_STEPS), 6e-4, fixed_norms_from=0)
    else:
        card, schedule = _fresh(recipe)
        network = NETWORKS[card.network](**card.architecture)
    shape, batch = _PAPER_PATCHES.get(recipe.preset, ((64, 64, 64), 3))
    spacing_mm = card.preprocessing["spacing_mm"]
    lesson = patch_lesson(sources, shape, batch, spacing_mm)
    # Early stopping watches fixed patches of the first case, so that the held-out cases choose nothing.
    validation = patch_lesson(sources[:1], shape, batch, spacing_mm) if schedule.patience else None
    seconds = train(network, lesson, schedule, recipe.checkpoint(TASK), progress, validation)
    figures["held_out"] = _scores(network, card, held_out)
    record = recipe.record(
        seconds,
        {TASK: schedule.steps},
        simulated=recipe.pack.about["public"],
        start={"model": card.identity, **card.training} if recipe.start else None,
    )
    return network, replace(card, name=recipe.name, training=record, figures=figures)


def patch_lesson(cases: list[Case], shape: tuple[int, ...], batch: int, spacing_mm: float) -> Lesson:
    sources = [PairSource.of(case) if "zte" in case else SimulatedSource.of(case) for case in cases]
    odds = np.array([float(case["weight"]) for case in cases])

    def drawn(index: int, rng: np.random.Generator) -> Patch:
        """A flat patch lies in any of the three planes."""
        turn = int(rng.integers(3)) if len(set(shape)) > 1 else 0
        patch = sources[index].patch(shape[turn:] + shape[:turn], spacing_mm, rng)
        return Patch(*(part.permute(*np.roll(range(3), turn)) for part in patch))

    def draw(rng: np.random.Generator) -> Batch:
        return stacked([drawn(int(index), rng) for index in rng.choice(len(sources), batch, p=odds / odds.sum())])

    def loss(network: nn.Module, *patches: torch.Tensor) -> torch.Tensor:
        zte, hu, trusted = (part[:, None] for part in patches)
        with mixed_precision(zte.device):
            answer = network(zte)
        greys, log_error, truth = answer[:, :1].float(), answer[:, 1:].float(), hu / HU_PER_UNIT
        if isinstance(network, PaperNet):
            return (functional.smooth_l1_loss(greys, truth, reduction="none") * trusted).mean()
        miss = functional.smooth_l1_loss(greys, truth, reduction="none", beta=0.03)
        # A Poisson likelihood, whose optimum is the mean miss. Detached, so that doubt never excuses a miss.
        doubt = log_error.exp() - (greys.detach() - truth).abs() * log_error
        # Bone is a tenth of a head, and the whole point of the result. Thin bone would vanish under the miss alone.
        found, bone = (((part - 0.3) / 0.08).clamp(min=-12).sigmoid() * trusted for part in (greys, truth))
        dice = 1 - (found - bone).square().sum() / (found.square().sum() + bone.square().sum() + 1000)
        # Stray voxels are few, but change the surface the most. With these weights, made-up and missed bone cost alike.
        drawn_bone, true_bone = greys.detach() > 0.2, truth > 0.3
        weight = 1 + bone + 5 * _far(drawn_bone, true_bone, spacing_mm) + 4 * _far(true_bone, drawn_bone, spacing_mm)
        return 10 * ((miss * weight + 0.2 * doubt) * trusted).mean() + 1.5 * (1 - dice)

    return Lesson(draw, loss)


def _far(masks: torch.Tensor, others: torch.Tensor, spacing_mm: float) -> torch.Tensor:
    """The voxels of each mask that lie over about 3 mm from the other."""
    return masks & (blur(others.float(), (0, 0, *[1.5 / spacing_mm] * 3)) < 0.02)


def _fresh(recipe: Recipe) -> tuple[Card, Schedule]:
    if recipe.preset == "default":
        card = Card(TASK, recipe.name, "unet", _ARCHITECTURE, {"spacing_mm": SPACING_MM}, {})
        return card, Schedule(recipe.steps(_STEPS), 2e-3, 0.05, Muon)
    if recipe.preset not in _PAPER_PATCHES:
        raise SynthCephError(f"Synthesis has no preset called {recipe.preset}.")
    architecture = {"encoder": "encoder" not in recipe.without, "last_skip": "skip" in recipe.without}
    preprocessing = {
        "spacing_mm": 0.3,
        "patch": list(_PAPER_PATCHES[recipe.preset][0]),
        "gaussian": "gaussian" not in recipe.without,
        "circular_mask": True,
    }
    schedule = Schedule(
        recipe.steps(_STEPS), 2.5e-4, 1e-5, torch.optim.Adam, decay=(0.8, 200), patience=5, fixed_norms_from=1
    )
    return Card(TASK, recipe.name, "paper", architecture, preprocessing, {}), schedule


def _scores(network: UNet | PaperNet, card: Card, cases: list[Case]) -> dict[str, float]:
    """Inside the head, where the pair is trusted."""
    scores = []
    for case in cases:
        shape = [
            round(side * float(case["spacing_mm"]) / card.preprocessing["spacing_mm"]) for side in case["hu"].shape
        ]
        signal = resized(case["zte"].float(), shape)
        hu = resized(network_hu(network, card.preprocessing, signal, signal > 0)[0], case["hu"].shape)
        found, truth = hu[case["scored"]], case["hu"][case["scored"]]
        shared = 2 * ((found > 300) & (truth > 300)).sum() / ((found > 300).sum() + (truth > 300).sum())
        scores.append([(found - truth).abs().mean().item(), shared.item()])
    mae, dice = np.mean(scores, 0).tolist()
    return {"heads": len(cases), "mae_hu": round(mae, 1), "bone_dice": round(dice, 3)}
