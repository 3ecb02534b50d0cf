"""Runs a network over a volume of any size, in bounded memory."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import nn
from torch.nn import functional

from synthceph.errors import SynthCephError
from synthceph.learning.device import CPU, Device, is_out_of_memory
from synthceph.learning.layers import channels_last, fold_norms
from synthceph.learning.tiles import AxisTiles
from synthceph.progress import Progress, silent

Predictor = Callable[[torch.Tensor], torch.Tensor]
"""Maps tiles to results, both shaped batch, 1, z, y, x."""


@dataclass(frozen=True)
class Plan:
    device: Device
    tile: int  # The longest side that a tile may have.
    overlap: int
    batch: int
    multiple: int = 1  # What the network needs each side to be a multiple of.

    @classmethod
    def tuned(cls, device: Device, overlap: int, multiple: int) -> "Plan":
        tile, batch = (192, 4) if device.name == "cuda" else (112, 1)
        return cls(device, tile, overlap, batch, multiple)

    def leaner(self) -> "Plan | None":
        """What to try after running out of memory: a smaller batch, then a smaller tile, then the CPU."""
        if self.batch > 1:
            return replace(self, batch=self.batch // 2)
        smaller = self.tile * 2 // 3
        if smaller >= 2 * (self.overlap + self.multiple):
            return replace(self, tile=smaller)
        if self.device.name != CPU.name:
            return Plan.tuned(Device(CPU.name, "CPU, as the GPU ran out of memory"), self.overlap, self.multiple)
        return None


@dataclass(frozen=True)
class Outside:
    """Where the answer is known without the network."""

    mask: torch.Tensor
    value: float


def predict(
    network: nn.Module, volume: torch.Tensor, plan: Plan, outside: Outside | None = None, progress: Progress = silent
) -> tuple[torch.Tensor, Plan]:
    """Returns the result, on the CPU, with the plan that made it."""
    folded = channels_last(fold_norms(copy.deepcopy(network)))
    attempt: Plan | None = plan
    while attempt:
        try:
            predictor = copy.deepcopy(folded).to(attempt.device.name, attempt.device.dtype)
            return blend(predictor, volume, attempt, outside, progress), attempt
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        torch.cuda.empty_cache()  # After the handler, whose traceback keeps the failed tensors alive.
        attempt = attempt.leaner()
    raise SynthCephError("There is not enough memory to run the network. Close other programs, or crop the volume.")


@torch.no_grad()
def blend(
    predictor: Predictor, volume: torch.Tensor, plan: Plan, outside: Outside | None = None, progress: Progress = silent
) -> torch.Tensor:
    """Sums Gaussian-weighted tiles on the plan's device. Tiles that lie wholly outside are not computed."""
    axes = [AxisTiles.covering(length, plan.tile, plan.overlap, plan.multiple) for length in volume.shape]
    weights = [{start: part.to(plan.device.name) for start, part in axis.weights().items()} for axis in axes]
    boxes = [
        tuple(slice(start, start + axis.size) for start, axis in zip(starts, axes, strict=True))
        for starts in itertools.product(*(axis.starts for axis in axes))
    ]
    if outside:
        boxes = [box for box in boxes if not outside.mask[box].all()]
    padding = [side for axis, length in zip(axes, volume.shape, strict=True) for side in (axis.end - length, 0)]
    padded = functional.pad(volume.to(plan.device.name, plan.device.dtype), padding[::-1])
    total = torch.zeros_like(padded, dtype=torch.float32)

    for first in range(0, len(boxes), plan.batch):
        progress(f"Running the network on {plan.device.description}", first / len(boxes))
        batch = boxes[first : first + plan.batch]
        results = predictor(torch.stack([padded[box] for box in batch])[:, None])
        for box, result in zip(batch, results, strict=True):
            z, y, x = (weight[side.start] for weight, side in zip(weights, box, strict=True))
            total[box].addcmul_(result[0] * z[:, None, None], y[:, None] * x)
    total = total[tuple(map(slice, volume.shape))].cpu()
    # Only skipped tiles leave the weights short of 1, and all their voxels are outside.
    return total.masked_fill_(outside.mask, outside.value) if outside else total
