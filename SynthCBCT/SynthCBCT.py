"""A synthetic CBCT, a segmentation and STL files from a ZTE MRI.

import SynthCBCT
result = SynthCBCT.SynthCBCTLogic().synthesize(zte_node, reference=None)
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

from SynthCBCTLib.logic import SynthCBCTLogic
from SynthCBCTLib.self_test import SynthCBCTTest
from SynthCBCTLib.widget import SynthCBCTWidget
from synthceph.scene.demo_nodes import register_sample

__all__ = ["SynthCBCT", "SynthCBCTLogic", "SynthCBCTTest", "SynthCBCTWidget"]


class SynthCBCT(ScriptedLoadableModule):
    def __init__(self, parent: object) -> None:
        super().__init__(parent)
        self.parent.title = _("SynthCBCT")
        self.parent.categories = [translate("qSlicerAbstractCoreModule", "SynthCeph")]
        self.parent.contributors = ["The SynthCeph project"]
        self.parent.helpText = _(
            "Turns a radiation-free ZTE MRI into a synthetic CBCT, a segmentation and STL files. Choose the MRI and "
            "click Apply. The built-in model learned from simulated ZTE, and has not been tested on real ZTE volumes. "
            "This is research software, not a medical device."
        )
        self.parent.acknowledgementText = _("Trained on public data, which each model's card credits.")
        slicer.app.connect("startupCompleted()", self._register_sample)

    def _register_sample(self) -> None:
        register_sample(_("Demo ZTE (simulated)"), Path(self.resourcePath("Icons/SynthCBCT.png")), zte=True)
