"""The self-test, on the built-in head."""

import numpy as np
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from CephLandmarksLib.logic import CephLandmarksLogic
from synthceph.ceph.analysis import template_midline
from synthceph.ceph.landmarks import CORE
from synthceph.imaging.geometry import affine, moved
from synthceph.scene.demo_nodes import loading_demo
from synthceph.scene.frames import flipped, set_matrix
from synthceph.scene.nodes import read_points
from synthceph.scene.runs import finished


class CephLandmarksTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_a_turned_head_is_traced_and_follows_a_correction()

    def test_a_turned_head_is_traced_and_follows_a_correction(self) -> None:
        head = finished(loading_demo(zte=False))
        turn = affine(np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]]), np.array([30, -20, 100]))
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        set_matrix(parent, turn)
        head.SetAndObserveTransformNodeID(parent.GetID())

        traced = CephLandmarksLogic().trace(head)
        found = {name: at for name, at in read_points(traced.landmarks).items() if at is not None}
        self.assertEqual(tuple(found), CORE)
        expected = template_midline()
        self.assertLess(np.mean([np.linalg.norm(found[name] - moved(expected[name], turn)) for name in CORE]), 2.0)

        def value(name: str) -> float:
            return next(
                float(traced.measurements.GetCellText(row, 1))
                for row in range(traced.measurements.GetNumberOfRows())
                if traced.measurements.GetCellText(row, 0) == name
            )

        self.assertAlmostEqual(value("FMA") + value("IMPA") + value("FMIA"), 180, places=1)
        before = value("Pog to N-perpendicular")
        traced.landmarks.SetNthControlPointPositionWorld(CORE.index("Pog"), *flipped(found["Pog"] - 4 * turn[:3, 1]))
        self.assertAlmostEqual(value("Pog to N-perpendicular"), before + 4, delta=0.1)
        self.delayDisplay("Test passed")
