"""Tiled inference beside MONAI's sliding window. Needs only torch, numpy, safetensors and MONAI's wheel."""

import copy
from dataclasses import replace

import torch
from monai.inferers import sliding_window_inference
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import heading, row, timed
from synthceph.learning.device import CPU, choose_device
from synthceph.learning.fields import centred_grid
from synthceph.learning.layers import channels_last
from synthceph.learning.model_files import SHIPPED, load_model
from synthceph.learning.tiling import Outside, blend, predict
from synthceph.synthesis.inference import plan_for
from synthceph.synthesis.training import NETWORKS, TASK

SHAPE = (208, 256, 192)  # A whole head, at the network's 0.9 mm.


def monai(network, volume, tile, overlap, autocast=False):
    device = choose_device()
    with torch.inference_mode(), (device if autocast else CPU).autocast():
        volume = volume[None, None].to(device.name)
        return sliding_window_inference(
            volume, tile, 4 if device.name == "cuda" else 1, network, overlap, "gaussian"
        ).cpu()


def main():
    network, card = load_model(SHIPPED / TASK, TASK, NETWORKS)
    device, plan = choose_device(), plan_for(network, card.preprocessing)
    head = (centred_grid(SHAPE) / torch.tensor(SHAPE)).norm(dim=-1) < 0.5
    volume, outside = torch.rand(SHAPE) * head, Outside(~head, (-1, 0))
    plain = copy.deepcopy(network).to(device.name)
    fast = channels_last(copy.deepcopy(plain))
    window = (plan.tile, plan.overlap[0] / plan.tile[0])

    exact = replace(plan, device=replace(device, dtype=torch.float32))
    heading(f"Tiled inference on {device.description}", "Seconds", "Times SynthCeph's")
    runs = {
        "SynthCeph": lambda: predict(network, volume, plan, outside),
        "SynthCeph in float32": lambda: predict(network, volume, exact, outside),
        "MONAI, its default": lambda: monai(plain, volume, *window),
        "MONAI, channels-last": lambda: monai(fast, volume, *window),
        "MONAI, autocast": lambda: monai(plain, volume, *window, autocast=True),
        "MONAI, channels-last and autocast": lambda: monai(fast, volume, *window, autocast=True),
    }
    # In turns, so that a machine's drift falls on all alike. The first round warms up.
    rounds = [[timed(work, 1) for work in runs.values()] for _ in range(8)][1:]
    ours, *_ = medians = torch.tensor(rounds).median(0).values.tolist()
    for name, seconds in zip(runs, medians, strict=True):
        row(name, seconds, seconds / ours)

    with FlopCounterMode(display=False) as counter:  # It knows only the plain network's operators.
        blend(plain, volume, exact, outside)
    matrix = torch.rand(2048, 2048, device=device.name, dtype=device.dtype)
    limit = 2 * 2048**3 / timed(lambda: (matrix @ matrix).sum().item()) / 1e9
    print(
        f"\nConvolutions: {counter.get_total_flops() / ours / 1e9:.0f} GFLOP/s. Matrix products: {limit:.0f} GFLOP/s."
    )


if __name__ == "__main__":
    main()
