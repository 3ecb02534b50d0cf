"""The multi-stage landmark model: one stage sees the whole film, and the rest refine each point on shrinking crops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from synthceph.ceph.network import Estimates, HeatmapNet, elect
from synthceph.learning.fields import centred_grid, sample


@dataclass(frozen=True)
class Stage:
    pixel_mm: float
    view_px: int  # The side of a training view, and of a refining crop.
    blocks: list[int]


def rescaled(film: torch.Tensor, pixel_mm: float, new_pixel_mm: float) -> torch.Tensor:
    """The film's top left corner stays put. Positions in this module are millimetres down and right from it."""
    factor = pixel_mm / new_pixel_mm
    return functional.interpolate(
        film[None, None], scale_factor=factor, mode="bilinear", antialias=True, recompute_scale_factor=False
    )[0, 0]


class LandmarkModel(nn.Module):
    """A `zoom` shows the film to the network larger or smaller than life, which gives a second opinion."""

    def __init__(self, landmarks: list[str], stages: list[dict[str, Any]]) -> None:
        super().__init__()
        self.stages = [Stage(**stage) for stage in stages]
        self.networks = nn.ModuleList(HeatmapNet(len(landmarks), stage.blocks) for stage in self.stages)

    def survey(self, film: torch.Tensor, pixel_mm: float, zoom: float = 1) -> Estimates:
        """The first stage's answer."""
        stage_mm = self.stages[0].pixel_mm / zoom
        view = rescaled(film, pixel_mm, stage_mm)
        view = functional.pad(view, (0, -view.shape[1] % 32, 0, -view.shape[0] % 32))
        position, error, confidence = (part[0] for part in elect(self.networks[0](view[None])))
        return Estimates((position + 0.5) * stage_mm, error * stage_mm, confidence)

    def refine(
        self, film: torch.Tensor, pixel_mm: float, start: Estimates, wanted: Sequence[int], zoom: float = 1
    ) -> Estimates:
        """Runs the later stages on some landmarks. Each answer counts by its precision, so a lost one is harmless."""
        position, error, confidence = (part.clone() for part in start)
        own = torch.tensor(wanted, device=film.device)
        for stage, network in zip(self.stages[1:], self.networks[1:], strict=True):
            stage_mm = stage.pixel_mm / zoom
            view = rescaled(film, pixel_mm, stage_mm)
            grid = centred_grid([stage.view_px] * 2).to(film.device)
            centres = position[own, None, None] / stage_mm - 0.5
            crops = sample(view, (grid + centres).flatten(0, 1)).unflatten(0, (len(own), -1))
            found = Estimates(*(part[:, 0] for part in elect(network(crops, own))))
            shift = (found.position - (stage.view_px - 1) / 2) * stage_mm
            found_error = found.error * stage_mm
            plausible = shift.norm(dim=-1) < 3 + 3 * error[own]
            share = plausible * found.confidence / (found.confidence + (found_error / error[own]) ** 2)
            position[own] += share[:, None] * shift
            error[own] = torch.lerp(error[own], found_error, share)
        return Estimates(position, error, confidence)


def fused(opinions: Sequence[Estimates]) -> Estimates:
    """Averages the opinions that agree with the surest one. Those that disagree still add to the doubt."""
    position, error, confidence = (torch.stack(part) for part in zip(*opinions, strict=True))
    weight = (confidence + 1e-6) / error**2
    surest = position.gather(0, weight.argmax(0)[None, :, None].expand(1, -1, 2))
    agreeing = weight * ((position - surest).norm(dim=-1) < 2 + 2 * error)
    mean = (agreeing[..., None] * position).sum(0) / agreeing.sum(0)[:, None]
    doubt = torch.hypot(error, (position - mean).norm(dim=-1))
    return Estimates(mean, (weight * doubt).sum(0) / weight.sum(0), confidence.mean(0))
