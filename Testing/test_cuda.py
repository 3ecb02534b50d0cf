"""On a bare GPU machine, with torch, numpy and safetensors alone: python -m unittest Testing/test_cuda.py"""

import tempfile
import unittest
from pathlib import Path

import torch
from torch import nn

from synthceph.ceph import training as landmarks
from synthceph.learning.device import CPU, choose_device
from synthceph.learning.fields import blur
from synthceph.learning.model_files import SHIPPED, load_model
from synthceph.learning.tiling import Plan, predict
from synthceph.learning.training import Schedule, train
from synthceph.synthesis import training as synthesis


@unittest.skipUnless(torch.cuda.is_available(), "there is no CUDA GPU")
class CudaTest(unittest.TestCase):
    def test_an_identity_network_comes_back_within_half_precision(self):
        volume = torch.rand(70, 300, 211)
        result, plan = predict(nn.Identity(), volume, Plan.tuned(choose_device(), 16, 16))
        self.assertEqual((plan.device.name, plan.device.dtype), ("cuda", torch.float16))
        torch.testing.assert_close(result[0], volume, atol=1e-3, rtol=0)

    def test_the_synthesis_model_gives_what_it_gives_on_the_cpu(self):
        network, _ = load_model(SHIPPED / synthesis.TASK, synthesis.TASK, synthesis.NETWORKS)
        volume = (0.8 + 8 * blur(torch.randn(96, 96, 96), 3)).clamp(0.2, 1)
        gpu, cpu = (predict(network, volume, Plan.tuned(device, 16, 16))[0][0] for device in (choose_device(), CPU))
        self.assertLess((gpu - cpu).abs().mean(), 0.005)

    def test_the_landmark_model_runs_both_stages(self):
        model, _ = load_model(SHIPPED / landmarks.TASK, landmarks.TASK, landmarks.NETWORKS)
        film = torch.rand(600, 500, device="cuda")
        with torch.inference_mode(), choose_device().autocast():
            found = model.cuda().refine(film, 0.3, model.survey(film, 0.3), range(15))
        self.assertTrue(found.position.isfinite().all())
        self.assertLess(found.confidence.mean(), 0.35, "noise holds no face")

    def test_training_learns(self):
        network = nn.Conv3d(1, 1, 1)

        def loss(network, rng):
            return (network(torch.ones(1, 1, 2, 2, 2, device="cuda")) - 3).square().mean()

        with tempfile.TemporaryDirectory() as folder:
            train(network, loss, Schedule(200, 0.1), Path(folder) / "checkpoint.safetensors")
        self.assertLess(loss(network.cuda(), None), 0.01)
