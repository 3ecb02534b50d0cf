"""Trains the landmark model: on radiographs first, then on those combined with projections of volumes."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from synthceph.ceph.landmarks import CORE, LEARNED
from synthceph.ceph.network import HeatmapNet, vote_loss
from synthceph.ceph.paper_model import PaperLandmarkModel
from synthceph.ceph.paper_training import paper_lesson
from synthceph.ceph.stages import LandmarkModel, Stage
from synthceph.ceph.views import LabelledFilm, random_view
from synthceph.learning.device import mixed_precision
from synthceph.learning.lessons import Batch, Lesson, stacked
from synthceph.learning.model_files import Card, load_model
from synthceph.learning.pack import HELD_OUT, Case
from synthceph.learning.recipe import Recipe
from synthceph.learning.training import Schedule, train
from synthceph.progress import Progress, within

TASK = "landmarks"
NETWORKS = {"heatmaps": LandmarkModel, "paper": PaperLandmarkModel}
RADIOGRAPHS, PROJECTIONS, CALIBRATION = "radiographs", "projections", "calibration"

_STAGES = [
    {"pixel_mm": 0.7, "view_px": 256, "blocks": [2, 2, 2, 1]},
    {"pixel_mm": 0.5, "view_px": 128, "blocks": [2, 2, 2]},
    {"pixel_mm": 0.35, "view_px": 112, "blocks": [2, 2, 2]},
]
_BATCHES = (6, 12, 12)
_PHASES = {
    "radiographs": ((6000, 7000, 9000), 2e-3),
    "combination": ((2500, 5000, 7000), 8e-4),
    "tuning": ((600, 1200, 1200), 2e-4),
}
"""Each stage's steps, and the peak rate."""
_PAPER_STEPS = 4000


def train_landmarks(recipe: Recipe, progress: Progress) -> tuple[nn.Module, Card]:
    torch.manual_seed(0)
    groups = {group: recipe.pack.cases(group) for group in (RADIOGRAPHS, PROJECTIONS)}
    held_out = recipe.pack.cases(HELD_OUT)
    figures: dict[str, Any] = {}
    model: LandmarkModel | PaperLandmarkModel
    if recipe.preset == "paper":
        card = Card(TASK, recipe.name, "paper", {"landmarks": list(LEARNED)}, {"uncertainty_gain": 1.0}, {})
        model, steps = PaperLandmarkModel(**card.architecture), {"paper": recipe.steps(_PAPER_STEPS)}
        lesson = paper_lesson(groups[RADIOGRAPHS] + groups[PROJECTIONS])
        seconds = train(model, lesson, Schedule(steps["paper"], 1e-3), recipe.checkpoint("paper"), progress)
    else:
        if recipe.start:
            model, card = load_model(recipe.start, TASK, {"heatmaps": LandmarkModel})
            figures["held_out_before"] = _scores(model, held_out)
            phases = ["tuning"]
        else:
            architecture = {"landmarks": list(LEARNED), "stages": _STAGES}
            card = Card(TASK, recipe.name, "heatmaps", architecture, {"uncertainty_gain": 1.0}, {})
            model = _pretrained(LandmarkModel(**card.architecture))
            phases = [phase for phase in ("radiographs", "combination") if phase not in recipe.without]
        assert isinstance(model, LandmarkModel)
        seconds, steps = _train_stages(model, phases, groups, recipe, progress)
    if calibration := recipe.pack.cases(CALIBRATION):
        # The networks learn their errors on films that they have seen, and so understate them on new ones.
        misses, stated = _misses(model, calibration)
        card = replace(card, preprocessing={"uncertainty_gain": round((misses.mean() / stated.mean()).item(), 2)})
    figures["held_out"] = _scores(model, held_out)
    record = recipe.record(seconds, steps, start={"model": card.identity, **card.training} if recipe.start else None)
    return model, replace(card, name=recipe.name, training=record, figures=figures)


def _lesson(sources: list[tuple[list[LabelledFilm], int]], stage: Stage, whole: bool) -> Lesson:
    """Each batch takes the given number of views from each list of films."""

    def draw(rng: np.random.Generator) -> Batch:
        views = [
            random_view(films[index], stage, whole, rng)
            for films, count in sources
            for index in rng.integers(len(films), size=count)
        ]
        return stacked([(view.greys, view.points, view.present, view.known) for view in views])

    def loss(network: nn.Module, greys: torch.Tensor, *labels: torch.Tensor) -> torch.Tensor:
        with mixed_precision(greys.device):
            votes = network(greys)
        return vote_loss(votes, *labels)

    return Lesson(draw, loss)


def _train_stages(
    model: LandmarkModel, phases: list[str], groups: dict[str, list[Case]], recipe: Recipe, progress: Progress
) -> tuple[float, dict[str, int]]:
    runs = [(phase, index) for phase in phases for index in range(len(model.stages))]
    seconds, steps = 0.0, {}
    for done, (phase, index) in enumerate(runs):
        stage, batch, name = model.stages[index], _BATCHES[index], f"{phase}-{index}"
        projected = 0 if phase == "radiographs" or not groups[PROJECTIONS] else batch // 3
        counts = (
            {RADIOGRAPHS: batch - projected, PROJECTIONS: projected} if groups[RADIOGRAPHS] else {PROJECTIONS: batch}
        )
        sources = [
            ([LabelledFilm.from_case(case, stage) for case in groups[group]], count)
            for group, count in counts.items()
            if count
        ]
        steps[name] = recipe.steps(_PHASES[phase][0][index])
        schedule = Schedule(steps[name], _PHASES[phase][1], fixed_norms_from=0 if recipe.start else 0.85, seed=done)
        step_progress = within(progress, done / len(runs), (done + 1) / len(runs))
        seconds += train(
            model.networks[index],
            _lesson(sources, stage, index == 0),
            schedule,
            recipe.checkpoint(name),
            step_progress,
        )
    return seconds, steps


def _pretrained(model: LandmarkModel) -> LandmarkModel:
    from huggingface_hub import hf_hub_download  # Only training from scratch needs it.

    resnet18 = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    for network in model.networks:
        assert isinstance(network, HeatmapNet)
        network.load_imagenet(resnet18)
    return model


def _scores(model: LandmarkModel | PaperLandmarkModel, cases: list[Case]) -> dict[str, float]:
    misses, _ = _misses(model, cases)
    within = (misses <= 2).float().mean()
    return {"films": len(cases), "mre_mm": round(misses.mean().item(), 3), "within_2_mm": round(within.item(), 3)}


@torch.no_grad()
def _misses(model: LandmarkModel | PaperLandmarkModel, cases: list[Case]) -> tuple[torch.Tensor, torch.Tensor]:
    """The true and the stated errors of the networks alone, over the 15 points where they are labelled."""
    misses, stated = [], []
    for case in cases:
        film, pixel_mm = case["film"] / 255, float(case["pixel_mm"])
        found = model.refine(film, pixel_mm, model.survey(film, pixel_mm), range(len(CORE)))
        scored = case["present"] & (torch.arange(len(LEARNED)) < len(CORE))
        misses.append((found.position - case["points_mm"]).norm(dim=-1)[scored])
        stated.append(found.error[scored])
    return torch.cat(misses), torch.cat(stated)
