"""A whole simulated ZTE scan of a CT, for the demo, tests and evaluation."""

import numpy as np
import SimpleITK as sitk
import torch

from synthceph.imaging.geometry import Grid
from synthceph.learning.fields import centred_grid, smooth_noise
from synthceph.synthesis.simulator import Scanner, simulate_zte


def simulated_scan(head: sitk.Image, scanner: Scanner | None = None, seed: int = 0) -> sitk.Image:
    """`head` is in HU on an even, upright grid. Like a real scan, it has shading and arbitrary units."""
    hu = torch.from_numpy(sitk.GetArrayFromImage(head)).float()
    spacing_mm = head.GetSpacing()[0]
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        signal = simulate_zte(hu, spacing_mm, scanner or Scanner())
        off_axis_mm = centred_grid(hu.shape[1:]).norm(dim=-1) * spacing_mm
        shading = torch.exp(0.3 * (off_axis_mm / 110) ** 2 + 0.12 * smooth_noise(hu.shape, 110 / spacing_mm))
    return Grid.of(head).image((700 * signal * shading).round().numpy().astype(np.int16))
