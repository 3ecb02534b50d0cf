"""Cephalograms, landmarks and measurements from a CBCT or a lateral radiograph.

import CephLandmarks
tracing = CephLandmarks.CephLandmarksLogic().trace(volume_node)
"""

import sys
from pathlib import Path

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the package lies one folder up. In a built extension it lies here, and is on the path already.
_ROOT = Path(__file__).resolve().parents[1]
if (_ROOT / "synthceph").is_dir() and str(_ROOT) not in sys.path:
    sys.path.insert(0, str(_ROOT))

from CephLandmarksLib.logic import CephLandmarksLogic
from CephLandmarksLib.scene_tracing import watch_scene
from CephLandmarksLib.self_test import CephLandmarksTest
from CephLandmarksLib.widget import CephLandmarksWidget
from synthceph.scene.demo_nodes import register_sample

__all__ = ["CephLandmarks", "CephLandmarksLogic", "CephLandmarksTest", "CephLandmarksWidget"]


class CephLandmarks(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        self.parent.title = _("CephLandmarks")
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "SynthCeph")]
        self.parent.contributors = ["The SynthCeph project"]
        self.parent.helpText = _(
            "Reorients a CBCT, renders its cephalograms, and places and measures the landmarks. It also takes a "
            "lateral radiograph. Choose the image, click Apply, then check each point and drag those that are wrong. "
            "This is research software, not a medical device."
        )
        self.parent.acknowledgementText = _("Trained on public data, which each model's card credits.")
        slicer.app.connect("startupCompleted()", self._on_started)

    def _on_started(self) -> None:
        watch_scene()
        register_sample(_("Demo head"), Path(self.resourcePath("Icons/CephLandmarks.png")), zte=False)
