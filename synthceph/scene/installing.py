"""Installs what the worker needs, with consent. Slicer's own packages are never changed."""

import importlib
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

import slicer
from slicer.i18n import tr as _

from synthceph.errors import CancelledError, SynthCephError
from synthceph.folders import staged
from synthceph.scene.processes import Child
from synthceph.scene.runs import Steps

_REQUIREMENTS = {"torch": "torch>=2.2", "safetensors": "safetensors>=0.4", "reportlab": "reportlab>=4.0"}


def private_packages() -> Path:
    """Only the worker has this folder on its path."""
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return Path(slicer.app.slicerUserSettingsFilePath).with_name("SynthCeph") / version


def missing_packages() -> list[str]:
    """Imports none of them."""
    importlib.invalidate_caches()
    return [
        name for name in _REQUIREMENTS if not (find_spec(name) or PathFinder.find_spec(name, [str(private_packages())]))
    ]


def ensure_installed() -> Steps[None]:
    if not (missing := missing_packages()):
        return
    question = _(
        "SynthCeph needs these Python packages: {names}. Download and install them now? PyTorch takes up to 3 GB."
    )
    if not slicer.util.confirmOkCancelDisplay(question.format(names=", ".join(missing))):
        raise CancelledError(_("Nothing was installed, so SynthCeph cannot run yet."))
    is_mac = sys.platform == "darwin"
    # The PyTorch extension picks the build for the GPU. On a Mac it would also downgrade Slicer's numpy.
    if "torch" in missing and find_spec("PyTorchUtils") and not is_mac:
        import PyTorchUtils

        yield _("Installing PyTorch. Slicer will wait for it."), 0
        PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=False, torchVersionRequirement=">=2.2")
        missing = missing_packages()
    if missing:
        # Slicer for the Mac is an Intel build, for which the last torch needs numpy 1.
        yield from _pip_install(
            [_REQUIREMENTS[name] for name in missing] + ["numpy<2"] * (is_mac and "torch" in missing)
        )


def _pip_install(requirements: list[str]) -> Steps[None]:
    with staged(private_packages()) as folder:
        pip = Child(
            [Path(__file__).with_name("pip_main.py"), "install", "--target", folder, *requirements], folder / "pip.log"
        )
        try:
            while pip.exit_status is None:
                yield _("Installing {names}").format(names=", ".join(requirements)), 0
        finally:
            pip.stop()
        if pip.exit_status:
            raise SynthCephError(
                _("The packages could not be installed. Is this computer online? {reason}").format(
                    reason=pip.last_words()
                )
            )
