"""What a network is trained on, and how its batches reach the device."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

Batch = Sequence[torch.Tensor]
Seed = tuple[int, ...]

_MAX_HELPERS = 15


@dataclass(frozen=True)
class Lesson(Dataset[Batch]):
    draw: Callable[[np.random.Generator], Batch]  # On the CPU. It may use torch's global generator too.
    loss: Callable[..., torch.Tensor]  # Of the network and a batch's tensors.

    def __getitem__(self, seed: Seed) -> Batch:
        rng = np.random.default_rng(seed)
        torch.manual_seed(int(rng.integers(2**62)))
        return self.draw(rng)

    def batches(self, seeds: Sequence[Seed], device: torch.device, helpers: int = 0) -> Iterator[Batch]:
        """One for each seed. They are the same with or without `helpers`, the processes that draw them ahead."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=seeds,
            num_workers=helpers,
            pin_memory=device.type == "cuda",
            multiprocessing_context="fork" if helpers else None,
        )
        return ([part.to(device, non_blocking=part.is_pinned()) for part in batch] for batch in loader)


def stacked(samples: Sequence[Batch]) -> Batch:
    return [torch.stack(part) for part in zip(*samples, strict=True)]


def helpers_for(device: torch.device) -> int:
    """A GPU learns from a batch many times faster than a core draws one. Only Linux can safely fork helpers."""
    if device.type == "cuda" and sys.platform == "linux":
        cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(max(cores - 1, 0), _MAX_HELPERS)
    return 0
