"""The one training loop. Under `torchrun`, each process draws its own batches and all share their gradients."""

import math
import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn

from synthceph.learning.checkpoints import Clock, restore, save
from synthceph.learning.device import choose_device
from synthceph.learning.layers import channels_last
from synthceph.learning.lessons import Lesson, helpers_for
from synthceph.progress import Progress, silent

CHECKPOINT_EVERY = 50
_CHECK_EVERY = 200
_CHECK_BATCHES = 4


@dataclass(frozen=True)
class Schedule:
    """A warm-up and a cosine, or else a rate that is multiplied by `decay[0]` every `decay[1]` steps."""

    steps: int
    peak_rate: float
    weight_decay: float = 0.02
    optimizer: type[torch.optim.Adam | torch.optim.AdamW] = torch.optim.AdamW
    decay: tuple[float, int] | None = None
    patience: int | None = None  # Checks without a better validation loss, before stopping early.
    fixed_norms_from: float = 0.85  # Small batches give noisy norms, so the last steps use those of inference.
    seed: int = 0

    def rate(self, step: int) -> float:
        if self.decay:
            return self.peak_rate * self.decay[0] ** (step // self.decay[1])
        warm_up = min(1.0, (step + 1) / (0.03 * self.steps))
        return self.peak_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def join_processes() -> torch.device:
    """Returns this process's device."""
    device = torch.device(choose_device().name)
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True  # Every batch has the same shape.
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def train(
    network: nn.Module,
    lesson: Lesson,
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress = silent,
    validation: Lesson | None = None,
) -> float:
    """Trains in place, from `checkpoint` if that exists. Returns the seconds spent over all runs."""
    device = join_processes()
    channels_last(network.to(device))
    optimizer = schedule.optimizer(network.parameters(), weight_decay=schedule.weight_decay, foreach=True)
    clock = restore(checkpoint, network, optimizer) if checkpoint.exists() else Clock()
    _average([value for value in network.state_dict().values() if value.is_floating_point()])
    started = time.monotonic() - clock.seconds
    losses = []
    # Each step has its own seed, so a resumed run draws the batches that an unbroken one would.
    seeds = [(schedule.seed, step, rank()) for step in range(clock.step, schedule.steps)]
    for batch in lesson.batches(seeds, device, helpers_for(device)):
        if clock.checks_since_best == schedule.patience:
            break
        network.train(clock.step < schedule.fixed_norms_from * schedule.steps)
        optimizer.param_groups[0]["lr"] = schedule.rate(clock.step)
        optimizer.zero_grad()
        loss = lesson.loss(network, *batch)
        loss.backward()
        _average([parameter.grad for parameter in network.parameters() if parameter.grad is not None])
        # In reduced precision a rare batch gives no finite gradient, and one such step would ruin the run.
        if nn.utils.clip_grad_norm_(network.parameters(), 2.0).isfinite():
            optimizer.step()
        losses.append(loss.item())
        clock.step += 1
        if validation and clock.step % _CHECK_EVERY == 0:
            clock.check(_validated(network, validation, device))
        if clock.step % CHECKPOINT_EVERY == 0 or clock.step == schedule.steps:
            clock.seconds = time.monotonic() - started
            if rank() == 0:
                save(checkpoint, network, optimizer, clock)
                progress(
                    f"Step {clock.step} of {schedule.steps}, loss {np.mean(losses):.4f}", clock.step / schedule.steps
                )
            losses.clear()
    network.eval().cpu()
    return clock.seconds


@torch.no_grad()
def _validated(network: nn.Module, lesson: Lesson, device: torch.device) -> float:
    batches = lesson.batches([(seed,) for seed in range(_CHECK_BATCHES)], device)
    loss = torch.stack([lesson.loss(network.eval(), *batch) for batch in batches]).mean()
    _average([loss])  # Every process must stop at the same step.
    return loss.item()


def _average(tensors: list[torch.Tensor]) -> None:
    """Over the processes, in place."""
    if distributed.is_available() and distributed.is_initialized():
        total = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(total)
        for tensor, part in zip(tensors, total.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape) / distributed.get_world_size())
