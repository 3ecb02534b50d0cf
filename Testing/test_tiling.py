import numpy as np
import pytest
import torch
from torch import nn

from synthceph.errors import SynthCephError
from synthceph.learning import device as devices
from synthceph.learning.device import CPU, Device
from synthceph.learning.tiling import Outside, Plan, blend, predict
from synthceph.synthesis.network import UNet


@pytest.mark.parametrize("seed", range(60))
def test_an_identity_network_comes_back_unchanged_at_any_size(seed):
    rng = np.random.default_rng(seed)
    multiple, volume = int(rng.choice([1, 4, 8])), torch.randn(rng.integers(1, 70, 3).tolist())
    tile, overlap = (tuple(rng.integers(*limits, 3).tolist()) for limits in ((24, 50), (0, 16)))
    plan = Plan(CPU, tile, overlap, int(rng.integers(1, 5)), multiple, gaussian=bool(seed % 4))
    torch.testing.assert_close(predict(nn.Identity(), volume, plan)[0][0], volume)


def test_folded_and_tiled_a_network_gives_what_it_gives_whole():
    torch.manual_seed(0)
    network, volume = UNet([4, 8], [1, 1], 2), torch.rand(40, 72, 56)
    network(volume[None, None])  # Moves the norms' statistics, so that folding has work to do.
    whole = network.eval()(volume[None, None])[0]
    tiled, _ = predict(network, volume, Plan(CPU, (48,) * 3, (24,) * 3, 2, network.multiple))
    assert (tiled - whole).abs().mean() < 0.002 * whole.std()


def test_gaussian_weights_leave_no_seam():
    answers = iter(range(2))
    ramp = blend(
        lambda tiles: torch.full_like(tiles, next(answers)), torch.zeros(1, 1, 48), Plan(CPU, (32,) * 3, (16,) * 3, 1)
    )
    assert ramp.flatten().diff().min() >= 0 and ramp.flatten().diff().max() < 0.15


def test_tiles_of_outside_air_are_skipped():
    volume, calls = torch.rand(64, 64, 64), []
    outside = torch.ones_like(volume, dtype=torch.bool)
    outside[:20, :20, :20] = False
    result = blend(
        lambda tiles: calls.append(1) or tiles, volume, Plan(CPU, (36,) * 3, (8,) * 3, 1), Outside(outside, (-1,))
    )
    assert len(calls) == 1
    torch.testing.assert_close(result[0], volume.masked_fill(outside, -1))


class Hungry(nn.Module):
    def __init__(self, limit):
        super().__init__()
        self.limit = limit

    def forward(self, tiles):
        if tiles.numel() > self.limit:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return tiles


def test_out_of_memory_shrinks_the_batch_then_the_tile_then_leaves_the_gpu():
    plan, tried = Plan(Device("cuda", "GPU", torch.float16), (96,) * 3, (8,) * 3, 4), []
    while plan := plan.leaner():
        tried.append((plan.device.name, plan.batch, plan.tile[0]))
    assert tried[:4] == [("cuda", 2, 96), ("cuda", 1, 96), ("cuda", 1, 64), ("cuda", 1, 42)] and tried[-1][0] == "cpu"

    volume, plan = torch.rand(60, 60, 60), Plan(CPU, (64,) * 3, (8,) * 3, 4)
    result, used = predict(Hungry(40**3), volume, plan)
    torch.testing.assert_close(result[0], volume)
    assert used.tile[0] == 42
    with pytest.raises(SynthCephError, match="not enough memory"):
        predict(Hungry(10), volume, plan)


def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over_with_the_reason(monkeypatch):
    def no_kernel(*shape, **options):
        raise RuntimeError("CUDA error: no kernel image is available\nmore detail")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Old GPU")
    monkeypatch.setattr(torch, "ones", no_kernel)
    chosen = devices.choose_device.__wrapped__()
    assert chosen.name == "cpu" and chosen.description.endswith("no kernel image is available")
