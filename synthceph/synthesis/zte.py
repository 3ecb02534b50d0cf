"""Prepares a ZTE for the network: finds the head, corrects the coil's shading, and checks that it is a ZTE at all."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from synthceph.alignment.scans import Scan
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid
from synthceph.imaging.masks import enclosed, main_pieces, pieces_of_at_least
from synthceph.imaging.resampling import resampled, shrunk
from synthceph.learning.fields import blur

_COARSE_MM = 3.0
_SOFT_TISSUE = 0.97  # As the simulator has it, after haze.
_FIELD_MM = (40, 30, 22, 18, 16, 16)
_MARGIN_MM = 4.5
_MIN_EVEN, _MIN_DARK = 0.54, 0.02  # Shares of the head.


@dataclass(frozen=True)
class Zte:
    image: sitk.Image  # Floats, from 0.
    coarse: Scan  # Corrected.
    gain: sitk.Image
    head: np.ndarray  # On the coarse grid, with a margin of air.

    @classmethod
    def of(cls, stored: sitk.Image, spacing_mm: float) -> "Zte":
        image = shrunk(stored, spacing_mm)
        small = shrunk(image, _COARSE_MM)
        if floor := _no_signal(sitk.GetArrayViewFromImage(image)):
            image, small = (sitk.Clamp(part - floor, lowerBound=0) for part in (image, small))
        grid, greys = Grid.of(small), sitk.GetArrayFromImage(small)
        field = _shading(torch.from_numpy(greys), grid.spacing[::-1]).numpy()
        corrected = greys / field
        # Bone and air are dark, so the jaw and the nose may touch the rest only across a gap.
        tissue = pieces_of_at_least(corrected > 0.6, 200 / grid.spacing.prod())
        head = main_pieces(
            ndimage.maximum_filter(tissue, 2 * np.ceil(_MARGIN_MM / grid.spacing[::-1]).astype(int) + 1), 0.3
        )
        head |= enclosed(head)
        if tissue.sum() * grid.spacing.prod() < 40**3:
            raise SynthCephError("The volume does not show a head: it holds almost no tissue.")
        coarse = Scan(torch.from_numpy(corrected * head), torch.ones(grid.shape, dtype=torch.bool), grid)
        return cls(image, coarse, grid.image(_SOFT_TISSUE / field), head)

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The corrected signal, where it was scanned, and where the head is."""
        signal = resampled(self.image, grid, -1)
        covered = signal >= 0
        gain = resampled(self.gain, grid, 0, extended=True)
        head = resampled(self.coarse.grid.image(self.head.astype(np.float32)), grid, 0, extended=True) > 0.4
        return (signal.clip(min=0) * gain).clip(max=2.5), covered, head & covered

    def objection(self) -> str:
        """Why this cannot be a ZTE, if it cannot. In a ZTE all soft tissue is alike, and bone is darker."""
        corrected = self.coarse.values.numpy()
        tissue = corrected > 0.6
        inside = corrected[ndimage.minimum_filter(tissue | enclosed(tissue), 3, mode="nearest")]
        bright, dark = (inside > 1.3).sum(), ((inside > 0.3) & (inside < 0.8)).sum()
        if bright > dark:
            return "its bone is brighter than its soft tissue, as in a CT"
        if dark <= _MIN_DARK * len(inside):
            return "it shows no bone that is darker than soft tissue"
        if (abs(inside - 1) < 0.12).mean() < _MIN_EVEN:
            return "its soft tissues differ too much in brightness, as in a T1 or a T2"
        return ""


def _no_signal(greys: np.ndarray) -> float:
    """A magnitude image starts at 0. If its background lies far from that, the file has an offset."""
    sample = greys[::3, ::3, ::3]
    padded = (sample == sample.min()).mean() > 0.01 and (sample > sample.min()).any()
    low, high = np.percentile(sample[sample > sample.min()] if padded else sample, [0.05, 99])
    return 0.0 if -0.02 * (high - low) <= low <= 0.35 * (high - low) else float(low)


def _shading(greys: torch.Tensor, spacing: np.ndarray) -> torch.Tensor:
    """The brightness that soft tissue has, or would have, in each voxel.

    Each round smooths the voxels that lie near the last round's field, and so look like soft tissue.
    """
    logs = greys.clamp(min=1e-3 * float(greys.max())).log()
    level = greys[greys > greys.mean()].median().log()
    field = torch.full_like(logs, float(level))
    for number, sigma_mm in enumerate(_FIELD_MM):
        miss = logs - field
        # Bone and air are darker, and there is far more of them than of anything brighter.
        below, above = (0.35, 0.6) if number < 2 else (0.14, 0.22)
        weight = torch.exp(-0.5 * (miss / torch.where(miss < 0, below, above)).square().clamp(max=40))
        sigmas = (sigma_mm / spacing).tolist()
        field = field + blur(weight * miss, sigmas) / (blur(weight, sigmas) + 0.01)
    return field.exp()
