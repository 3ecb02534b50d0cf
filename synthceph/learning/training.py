"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from synthceph.progress import Progress, silent

BatchLoss = Callable[[nn.Module, np.random.Generator], torch.Tensor]
"""Draws one batch with the generator, and returns the network's loss on it."""

CHECKPOINT_EVERY = 50


@dataclass(frozen=True)
class Schedule:
    steps: int
    peak_rate: float
    weight_decay: float = 0.02
    seed: int = 0

    def rate(self, step: int) -> float:
        warm_up = min(1.0, (step + 1) / (0.03 * self.steps))
        return self.peak_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def train(
    network: nn.Module, batch_loss: BatchLoss, schedule: Schedule, checkpoint: Path, progress: Progress = silent
) -> float:
    """Trains in place, from `checkpoint` if that exists. Returns the seconds spent over all runs."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, foreach=True)
    first_step, earlier_seconds = _restore(checkpoint, network, optimizer) if checkpoint.exists() else (0, 0.0)
    started = time.monotonic() - earlier_seconds
    losses = []
    for step in range(first_step, schedule.steps):
        # Small batches give noisy norms, so the last steps learn with the fixed ones that inference uses.
        network.train(step < 0.85 * schedule.steps)
        # Each step has its own seed, so a resumed run draws the batches that an unbroken one would.
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        optimizer.param_groups[0]["lr"] = schedule.rate(step)
        optimizer.zero_grad()
        loss = batch_loss(network, rng)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        losses.append(loss.item())
        done = step + 1
        if done % CHECKPOINT_EVERY == 0 or done == schedule.steps:
            _save(checkpoint, network, optimizer, done, time.monotonic() - started)
            progress(f"Step {done} of {schedule.steps}, loss {np.mean(losses):.4f}", done / schedule.steps)
            losses.clear()
    network.eval()
    return time.monotonic() - started


def _save(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, step: int, seconds: float) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, moments in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in moments.items()}
    tensors["clock"] = torch.tensor([step, seconds], dtype=torch.float64)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file({name: value.contiguous() for name, value in tensors.items()}, partial)
    partial.replace(path)


def _restore(path: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[int, float]:
    tensors = {name: value.clone() for name, value in load_file(path).items()}
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    state = optimizer.state_dict()
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, index, name = key.split("/")
            state["state"].setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(state)
    step, seconds = tensors["clock"].tolist()
    return int(step), seconds
