"""On a bare GPU machine, with torch, numpy and safetensors alone: python -m unittest Testing/test_cuda.py"""

import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from synthceph.ceph import training as landmarks
from synthceph.ceph.landmarks import LEARNED
from synthceph.learning.device import CPU, choose_device
from synthceph.learning.fields import blur
from synthceph.learning.lessons import Lesson
from synthceph.learning.model_files import SHIPPED, load_model, read_card
from synthceph.learning.pack import HELD_OUT, Pack
from synthceph.learning.tiling import Plan, predict
from synthceph.learning.training import Schedule, train
from synthceph.synthesis import training as synthesis
from synthceph.training_runs import train_model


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

    def test_a_gpu_that_is_short_of_memory_takes_smaller_tiles(self):
        network, _ = load_model(SHIPPED / synthesis.TASK, synthesis.TASK, synthesis.NETWORKS)
        volume, plan = torch.full((192, 192, 192), 0.97), Plan.tuned(choose_device(), 16, 16)
        roomy, _ = predict(network, volume, plan)
        torch.cuda.empty_cache()
        self.addCleanup(torch.cuda.set_per_process_memory_fraction, 1.0)
        allowed = torch.cuda.memory_reserved() + 250e6
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.get_device_properties(0).total_memory)
        cramped, used = predict(network, volume, plan)
        self.assertEqual(used.device.name, "cuda")
        self.assertLess(used.tile, plan.tile)
        self.assertLess((cramped[0] - roomy[0]).abs().median(), 0.01)

    def test_training_learns(self):
        network = nn.Conv3d(1, 1, 1)
        lesson = Lesson(lambda rng: [torch.ones(1, 1, 2, 2, 2)], lambda net, ones: (net(ones) - 3).square().mean())
        with tempfile.TemporaryDirectory() as folder:
            train(network, lesson, Schedule(200, 0.1), Path(folder) / "checkpoint.safetensors")
        self.assertLess(lesson.loss(network, *lesson[0,]), 0.01)

    def test_every_recipe_takes_its_first_steps(self):
        volume = {
            "hu": np.random.default_rng(0).integers(-1000, 2000, (40, 40, 40), np.int16),
            "allowed": np.full((40, 40, 40), 2, np.uint8),
            "centres": np.array([[20, 20, 20]], np.int16),
            "spacing_mm": np.array(0.9),
            "weight": np.array(1.0),
        }
        film = {
            "film": np.random.default_rng(0).integers(0, 255, (400, 400), np.uint8),
            "pixel_mm": np.array(0.5),
            "points_mm": np.full((len(LEARNED), 2), 100, np.float32),
        } | dict.fromkeys(("present", "known"), np.ones(len(LEARNED), bool))
        pair = volume | {"zte": np.ones((40, 40, 40), np.float16), "scored": np.ones((40, 40, 40), bool)}
        runs = (
            ("synthesis", "heads", volume, pair, {}),
            ("parts", "heads", volume, volume, {}),
            ("landmarks", "radiographs", film, film, {"start": SHIPPED / "landmarks"}),
            ("landmarks", "radiographs", film, film, {"preset": "paper"}),
        )
        for task, group, case, held_out, options in runs:
            with self.subTest(task, **options), tempfile.TemporaryDirectory() as folder:
                pack, model = Pack(Path(folder) / "pack"), Path(folder) / "model"
                pack.add(group, "a", **case)
                pack.add(HELD_OUT, "a", **held_out)
                pack.close(task, public=True, data=[])
                train_model(task, pack.folder, model, length=1e-3, **options)
                self.assertIn("CUDA", read_card(model, task).training["device"])
                self.assertTrue(
                    all(part.isfinite().all() for part in load_file(model / "weights.safetensors").values())
                )
