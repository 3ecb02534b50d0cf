"""The self-test, on a ZTE simulated from the built-in head."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from SynthCBCTLib.logic import SynthCBCTLogic
from synthceph.alignment.template import template_head, template_points
from synthceph.imaging.resampling import resampled
from synthceph.scene.demo_nodes import loading_demo
from synthceph.scene.frames import world_grid
from synthceph.scene.runs import finished


class SynthCBCTTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_the_demo_zte_gives_back_its_skull()

    def test_the_demo_zte_gives_back_its_skull(self) -> None:
        result = SynthCBCTLogic().synthesize(finished(loading_demo(zte=True)))
        np.testing.assert_allclose(result.volume.GetSpacing(), 0.3)
        self.assertIn("SYNTHETIC", result.volume.GetName())

        sparse = (slice(None, None, 4),) * 3
        bone = slicer.util.arrayFromVolume(result.volume)[sparse] > 300
        true_bone = resampled(template_head(), world_grid(result.volume).part(sparse), -1000) > 300
        self.assertGreater(2 * (bone & true_bone).sum() / (bone.sum() + true_bone.sum()), 0.8)

        mandible = result.segmentation.GetClosedSurfaceInternalRepresentation("mandible")
        self.assertAlmostEqual(mandible.GetBounds()[4], template_points()["Me"][2], delta=2.5)
        self.delayDisplay("Test passed")
