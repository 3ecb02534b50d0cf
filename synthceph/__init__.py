"""Synthetic CBCT from ZTE MRI, and cephalometric landmarks from CBCT. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from synthceph.errors import SynthCephError

if TYPE_CHECKING:
    from synthceph.alignment.rigid import register
    from synthceph.ceph.analysis import measure
    from synthceph.ceph.pipeline import trace
    from synthceph.synthesis.comparison import compare
    from synthceph.synthesis.pipeline import synthesize
    from synthceph.synthesis.segmentation import segment

__version__ = "0.1.2"
__all__ = ["SynthCephError", "compare", "measure", "register", "segment", "synthesize", "trace"]

_HOMES = {
    "compare": "synthesis.comparison",
    "measure": "ceph.analysis",
    "register": "alignment.rigid",
    "segment": "synthesis.segmentation",
    "synthesize": "synthesis.pipeline",
    "trace": "ceph.pipeline",
}


def __getattr__(name: str) -> Any:
    """The functions load on first use, as they import torch, which Slicer's own process must never do."""
    if name not in _HOMES:
        raise AttributeError(f"module 'synthceph' has no attribute {name!r}")
    return getattr(import_module(f"synthceph.{_HOMES[name]}"), name)
