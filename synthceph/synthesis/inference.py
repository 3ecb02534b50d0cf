"""Runs a synthesis model, or the classical mapping, on a corrected ZTE."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from synthceph.learning.device import choose_device
from synthceph.learning.fields import centred_grid
from synthceph.learning.tiling import Outside, Plan, predict
from synthceph.progress import Progress, silent
from synthceph.synthesis.network import HU_PER_UNIT, UNet
from synthceph.synthesis.paper_network import PaperNet

_PAPER_BATCH = 4


def plan_for(network: UNet | PaperNet, preprocessing: Mapping[str, Any]) -> Plan:
    plan = Plan.tuned(choose_device(), network.multiple, network.multiple)
    if patch := preprocessing.get("patch"):
        halves = tuple(side // 2 for side in patch)
        return replace(plan, tile=tuple(patch), overlap=halves, batch=_PAPER_BATCH, gaussian=preprocessing["gaussian"])
    return plan


def network_hu(
    network: UNet | PaperNet,
    preprocessing: Mapping[str, Any],
    signal: torch.Tensor,
    head: torch.Tensor,
    progress: Progress = silent,
) -> tuple[torch.Tensor, torch.Tensor | None, Plan]:
    """HU, their expected error if the network gives one, and the plan that ran."""
    if preprocessing.get("circular_mask"):
        head = head & (centred_grid(signal.shape[1:]).norm(dim=-1) <= max(signal.shape[1:]) / 2)
        signal = signal * head
    outside = Outside(~head, (-1.0, -torch.inf) if isinstance(network, UNet) else (-1.0,))
    channels, plan = predict(network, signal, plan_for(network, preprocessing), outside, progress)
    error = channels[1].exp() * HU_PER_UNIT if len(channels) > 1 else None
    return (channels[0] * HU_PER_UNIT).clamp_(-1000, 3000), error, plan


def linear_hu(signal: torch.Tensor, head: torch.Tensor) -> torch.Tensor:
    """Wiesinger's mapping: bone is linear in the signal, and soft tissue and air each have one value."""
    hu = torch.where(signal < 0.8, 42 - 2000 * (signal - 1), 42.0)
    return torch.where(head & (signal > 0.4), hu, -1000.0)
