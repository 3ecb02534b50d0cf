"""The multi-stage landmark model: one stage sees the whole film, and the next refines each point on a crop."""

from dataclasses import dataclass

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
    def __init__(self, landmarks: list[str], stages: list[dict]) -> None:
        super().__init__()
        self.landmarks = landmarks
        self.stages = [Stage(**stage) for stage in stages]
        self.networks = nn.ModuleList(HeatmapNet(len(landmarks), stage.blocks) for stage in self.stages)

    @torch.inference_mode()
    def survey(self, film: torch.Tensor, pixel_mm: float) -> Estimates:
        """The first stage's answer, in millimetres."""
        stage_mm = self.stages[0].pixel_mm
        view = rescaled(film, pixel_mm, stage_mm)
        view = functional.pad(view, (0, -view.shape[1] % 32, 0, -view.shape[0] % 32))
        position, error, confidence = (part[0] for part in elect(self.networks[0](view[None])))
        return Estimates((position + 0.5) * stage_mm, error * stage_mm, confidence)

    @torch.inference_mode()
    def refine(self, film: torch.Tensor, pixel_mm: float, start: Estimates) -> Estimates:
        """Runs the later stages. Each answer counts by its precision, so a lost stage does little harm."""
        position, error, confidence = start
        own = torch.arange(len(position))
        for stage, network in zip(self.stages[1:], self.networks[1:], strict=True):
            view = rescaled(film, pixel_mm, stage.pixel_mm)
            grid = centred_grid([stage.view_px] * 2).to(film.device)
            crops = torch.stack([sample(view, grid + centre) for centre in position / stage.pixel_mm - 0.5])
            found = Estimates(*(part[own, own] for part in elect(network(crops))))
            shift = (found.position - (stage.view_px - 1) / 2) * stage.pixel_mm
            found_error = found.error * stage.pixel_mm
            plausible = shift.norm(dim=-1) < 3 + 3 * error
            share = plausible * found.confidence / (found.confidence + (found_error / error) ** 2)
            position = position + share[:, None] * shift
            error = torch.lerp(error, found_error, share)
        return Estimates(position, error, confidence)
