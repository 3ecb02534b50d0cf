"""The built-in head, which is an average of several public ones and nobody's own."""

import numpy as np
import SimpleITK as sitk

from synthceph.alignment.template import template_head
from synthceph.imaging.geometry import Grid
from synthceph.imaging.greys import AIR_HU
from synthceph.imaging.resampling import resampled
from synthceph.synthesis.simulated_scan import simulated_scan

# The paper's MRI reaches from above the orbits to the upper neck.
_FIELD = Grid.covering(np.array([[-86, -36, -122], [86, 140, 40]]), 0.8)


def demo_zte() -> sitk.Image:
    """A simulated ZTE of it."""
    return simulated_scan(_FIELD.image(resampled(template_head(), _FIELD, AIR_HU, extended=True)))
