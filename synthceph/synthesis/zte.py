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
from synthceph.synthesis.network import BRIGHTEST

type _Rounds = tuple[tuple[float, float, float], ...]
"""Each round's smoothing in mm, and how far the log signal of soft tissue may lie below and above the field."""

_COARSE_MM = 3.0
_SOFT_TISSUE = 0.97  # As the simulator has it, after haze.
_RISING = ((40, 0.35, 0.6), (30, 0.35, 0.6), *((sigma_mm, 0.14, 0.22) for sigma_mm in (22, 18, 16, 16)))
_SINKING = ((16, 0.2, 0.1),) * 4
_PLUNGING = ((16, 0.3, 0.08),) * 4 + _SINKING[:2]
_EDGE, _FATTY, _SOFT = 0.07, 0.2, -0.3  # In the log signal.
_MUCH_FAT = 0.04  # As a share of the soft tissue.
_MARGIN_MM = 4.5
_NOISE_SPREAD = 0.3  # As a share of the signal. Pure noise has about 0.5.
_REACH_MM = 39  # No part of a head lies farther from smooth tissue.
_MIN_DARK, _MAX_GLARING = 0.02, 0.015  # Shares of the head.
_MIN_EVEN, _EVEN_IN_CT = 0.62, 0.9  # Shares of the tissue that is no brighter than muscle.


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
        near = _near_tissue(image, greys, grid.spacing[::-1])
        field = _shading(torch.from_numpy(greys), torch.from_numpy(near), grid.spacing[::-1]).numpy()
        corrected = greys / field
        # Bone and air are dark, so the jaw and the nose may touch the rest only across a gap.
        tissue = pieces_of_at_least(near & (corrected > 0.6), 200 / grid.spacing.prod())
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
        return (signal.clip(min=0) * gain).clip(max=BRIGHTEST), covered, head & covered

    def objection(self) -> str:
        """Why this cannot be a ZTE, if it cannot. In a ZTE bone is dark, and soft tissue is even, bar its fat."""
        corrected = self.coarse.values.numpy()
        tissue = corrected > 0.6
        inside = corrected[ndimage.minimum_filter(tissue | enclosed(tissue), 3, mode="nearest")]
        edges = [0.3, 0.8, 0.88, 1.12, 1.3, 1.9, np.inf]
        dark, dim, muscle, _, bright, glaring = np.histogram(inside, edges)[0] / max(len(inside), 1)
        even = muscle / max(dark + dim + muscle, 1e-6)
        # Fat may be bright in a ZTE too, but it never glares, and there is dark bone beside it.
        if bright + glaring > 1.3 * dark and (glaring > _MAX_GLARING or even > _EVEN_IN_CT):
            return "its bone is brighter than its soft tissue, as in a CT"
        if dark <= _MIN_DARK:
            return "it shows no bone that is darker than soft tissue"
        if glaring > _MAX_GLARING or even < _MIN_EVEN:
            return "its soft tissues differ too much in brightness, as in a T1 or a T2"
        return ""


def _no_signal(greys: np.ndarray) -> float:
    """A magnitude image starts at 0. If its background lies far from that, the file has an offset."""
    sample = greys[::3, ::3, ::3]
    padded = (sample == sample.min()).mean() > 0.01 and (sample > sample.min()).any()
    low, high = np.percentile(sample[sample > sample.min()] if padded else sample, [0.05, 99])
    return 0.0 if -0.02 * (high - low) <= low <= 0.35 * (high - low) else float(low)


def _near_tissue(image: sitk.Image, greys: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """A scanner's own shading correction can make the air far from a head as bright as tissue, but not as smooth."""
    smooth = sitk.GetArrayFromImage(shrunk(sitk.Square(image), _COARSE_MM)) < (1 + _NOISE_SPREAD**2) * greys**2
    return ndimage.maximum_filter(ndimage.minimum_filter(smooth, 3), 2 * np.ceil(_REACH_MM / spacing).astype(int) + 1)


def _shading(greys: torch.Tensor, near: torch.Tensor, spacing: np.ndarray) -> torch.Tensor:
    """The brightness that muscle has, or would have, in each voxel.

    Each round smooths the voxels that lie near the last round's field, and so look like soft tissue. The field first
    rises clear of bone and air. Where fat is bright it rises too far, and so it then sinks to the muscle nearby.
    """
    logs = greys.clamp(min=1e-3 * float(greys.max())).log()
    field = torch.full_like(logs, float(greys[near & (greys > greys[near].mean())].median().log()))
    # A voxel at the edge of bone or skin is dimmer than fat too, but is no muscle.
    plain = 1 / (1 + blur((logs - blur(logs, 1)).square(), 0.7) / _EDGE**2)
    field = _refitted(field, logs, near, _RISING, spacing)
    field = _refitted(field, logs, near * plain, _SINKING, spacing)
    # A thick neck has little muscle near its fat. Reaching further down for it would pale the bone of other scans.
    above = (logs - field)[near]
    if (above > _FATTY).sum() > _MUCH_FAT * (above > _SOFT).sum():
        field = _refitted(field, logs, near * plain, _PLUNGING, spacing)
    return field.exp()


def _refitted(
    field: torch.Tensor, logs: torch.Tensor, trust: torch.Tensor, rounds: _Rounds, spacing: np.ndarray
) -> torch.Tensor:
    for sigma_mm, below, above in rounds:
        miss = logs - field
        weight = trust * torch.exp(-0.5 * (miss / torch.where(miss < 0, below, above)).square().clamp(max=40))
        sigmas = (sigma_mm / spacing).tolist()
        field = field + blur(weight * miss, sigmas) / (blur(weight, sigmas) + 0.01)
    return field
