"""Runs a network over a volume of any size, in bounded memory."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import nn
from torch.nn import functional

from synthceph.errors import SynthCephError, is_out_of_memory
from synthceph.learning.device import CPU, Device
from synthceph.learning.layers import channels_last, fold_norms, on_onednn
from synthceph.learning.tiles import AxisTiles
from synthceph.progress import Progress, silent

Predictor = Callable[[torch.Tensor], torch.Tensor]
"""Maps tiles shaped batch, 1, z, y, x to results with any number of channels."""


@dataclass(frozen=True)
class Plan:
    device: Device
    tile: tuple[int, ...]  # The longest sides that a tile may have.
    overlap: tuple[int, ...]
    batch: int
    multiple: int = 1  # What the network needs each side to be a multiple of.
    gaussian: bool = True

    @classmethod
    def tuned(cls, device: Device, overlap: int, multiple: int) -> "Plan":
        tile, batch = (192, 4) if device.name == "cuda" else (112, 1)
        return cls(device, (tile,) * 3, (overlap,) * 3, batch, multiple)

    def leaner(self) -> "Plan | None":
        """What to try after running out of memory: a smaller batch, then a smaller tile, then the CPU."""
        if self.batch > 1:
            return replace(self, batch=self.batch // 2)
        smaller = tuple(side * 2 // 3 for side in self.tile)
        if all(side >= 2 * (overlap + self.multiple) for side, overlap in zip(smaller, self.overlap, strict=True)):
            return replace(self, tile=smaller)
        if self.device.name != CPU.name:
            return replace(self, device=Device(CPU.name, "CPU, as the GPU ran out of memory"))
        return None


@dataclass(frozen=True)
class Outside:
    """Where the answer is known without the network."""

    mask: torch.Tensor
    values: tuple[float, ...]  # One for each channel.


def predict(
    network: nn.Module, volume: torch.Tensor, plan: Plan, outside: Outside | None = None, progress: Progress = silent
) -> tuple[torch.Tensor, Plan]:
    """Returns the result's channels, on the CPU, with the plan that made them."""
    attempt: Plan | None = plan
    while attempt:
        try:
            return blend(_tuned(network, attempt.device), volume, attempt, outside, progress), attempt
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        torch.cuda.empty_cache()  # After the handler, whose traceback keeps the failed tensors alive.
        attempt = attempt.leaner()
    raise SynthCephError("There is not enough memory to run the network. Close other programs, or crop the volume.")


def _tuned(network: nn.Module, device: Device) -> Predictor:
    tuned = channels_last(fold_norms(copy.deepcopy(network))).to(device.name, device.dtype)
    return on_onednn(tuned) if device.name == CPU.name else tuned


@torch.no_grad()
def blend(
    predictor: Predictor, volume: torch.Tensor, plan: Plan, outside: Outside | None = None, progress: Progress = silent
) -> torch.Tensor:
    """Sums Gaussian-weighted tiles on the plan's device. Tiles that lie wholly outside are not computed."""
    device = plan.device.name
    axes = [
        AxisTiles.covering(*sizes, plan.multiple) for sizes in zip(volume.shape, plan.tile, plan.overlap, strict=True)
    ]
    weights = [{start: part.to(device) for start, part in axis.weights(plan.gaussian).items()} for axis in axes]
    boxes = [
        tuple(slice(start, start + axis.size) for start, axis in zip(starts, axes, strict=True))
        for starts in itertools.product(*(axis.starts for axis in axes))
    ]
    if outside:
        outside = replace(outside, mask=outside.mask.to(device))
        boxes = [box for box in boxes if not outside.mask[box].all()]
    padding = [side for axis, length in zip(axes, volume.shape, strict=True) for side in (axis.end - length, 0)]
    padded = functional.pad(volume.to(device).to(plan.device.dtype), padding[::-1])

    total = torch.zeros(len(outside.values), *padded.shape, device=device) if outside else None
    for first in range(0, len(boxes), plan.batch):
        progress(f"Running the network on {plan.device.description}", first / len(boxes))
        batch = boxes[first : first + plan.batch]
        results = predictor(torch.stack([padded[box] for box in batch])[:, None])
        if total is None:
            total = torch.zeros(results.shape[1], *padded.shape, device=device)
        for box, result in zip(batch, results, strict=True):
            z, y, x = (weight[side.start] for weight, side in zip(weights, box, strict=True))
            total[(slice(None), *box)].addcmul_(result.contiguous().float(), z[:, None, None] * (y[:, None] * x))
    assert total is not None
    total = total[(slice(None), *map(slice, volume.shape))]
    # Only skipped tiles leave the weights short of 1, and all their voxels are outside.
    if outside:
        for channel, value in zip(total, outside.values, strict=True):
            channel.masked_fill_(outside.mask, value)
    # A GPU writes to pinned memory many times faster than to any other.
    return torch.empty(total.shape, pin_memory=True).copy_(total) if total.is_cuda else total.cpu()
