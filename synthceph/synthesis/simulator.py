"""Draws a plausible ZTE or PETRA image of a CT. Soft tissue has a signal of about 1."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from synthceph.learning.fields import blur, resized, smooth_noise


@dataclass(frozen=True)
class Scanner:
    """One acquisition's look. The defaults are near the one real slice that the project has seen."""

    bone_signal: float = 0.3  # Of dense bone, before haze.
    marrow_hu: float = 200.0  # Bone is as bright as muscle up to here...
    dense_hu: float = 1400.0  # ...and as dark as it gets from here.
    marrow_gain: float = 0.1
    fat_gain: float = 0.05
    fat_ripple: float = 0.3
    texture: float = 0.05
    fascia: float = 0.15  # How dark the thin sheets in soft tissue are.
    haze: float = 0.35  # The share of the signal that is smeared far and wide, and so lights up air.
    blur_mm: tuple[float, float, float] = (0.5, 0.35, 0.35)
    rim: float = 0.35
    bias: float = 0.06
    noise: float = 0.04
    metal_mm: float = 0.0  # How far the voids around fillings reach.
    coil: float = 0.0  # The brightness of the coil's housing and pads.
    smoothing_mm: float = 0.0  # Of the finished image, by the scanner's filter or by resampling.
    marbling: float = 0.0  # Of muscle that is laced with fat, as in the neck.
    halo: float = 0.0  # The share of the signal that is smeared a few millimetres, and so lights up narrow airways.

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Scanner":
        blur_mm = np.full(3, rng.uniform(0.2, 0.6))
        blur_mm[rng.integers(3)] *= rng.uniform(1, 1.8)
        return cls(
            bone_signal=rng.uniform(0.2, 0.48),
            marrow_hu=rng.uniform(60, 300),
            dense_hu=rng.uniform(1100, 1700),
            marrow_gain=rng.uniform(-0.1, 0.25),
            fat_gain=rng.triangular(-0.2, 0, 0.6),
            fat_ripple=rng.uniform(-0.5, 0.8),
            texture=rng.uniform(0.01, 0.08),
            fascia=rng.uniform(0, 0.35),
            haze=rng.triangular(0.15, 0.38, 0.5) if rng.random() < 0.8 else rng.uniform(0, 0.2),
            blur_mm=(blur_mm[0], blur_mm[1], blur_mm[2]),
            rim=rng.uniform(0, 0.7),
            bias=rng.uniform(0.01, 0.08),
            noise=rng.uniform(0.01, 0.065),
            metal_mm=rng.uniform(0.8, 2.5) * (rng.random() < 0.2),
            coil=rng.uniform(0.1, 0.5) * (rng.random() < 0.2),
            smoothing_mm=rng.uniform(0, 0.5),
            marbling=rng.uniform(0, 0.3) * (rng.random() < 0.6),
            halo=rng.uniform(0, 0.3) * (rng.random() < 0.5),
        )


def nearby_tissue(hu: torch.Tensor, spacing_mm: float) -> torch.Tensor:
    """How much tissue surrounds each voxel. It takes a whole head, so training computes it before cutting patches."""
    step = max(1, round(5 / spacing_mm))
    tissue = functional.avg_pool3d((hu > -500).float()[None], step, ceil_mode=True)[0]
    return resized(blur(tissue, 16 / (step * spacing_mm)), hu.shape)


def simulate_zte(
    hu: torch.Tensor, spacing_mm: float, scanner: Scanner, surroundings: torch.Tensor | None = None
) -> torch.Tensor:
    """Noise and texture come from torch's global generator."""

    def field(grain_mm: float) -> torch.Tensor:
        return smooth_noise(hu.shape, grain_mm / spacing_mm)

    def smooth(image: torch.Tensor, sigma_mm: float) -> torch.Tensor:
        return blur(image, sigma_mm / spacing_mm)

    tissue = _ramp(hu, -1000, -120)
    mineral = _ramp(hu, scanner.marrow_hu, scanner.dense_hu)
    marrow = _ramp(smooth(hu, 0.8), 90, 220) * (1 - mineral)
    # The rim of the skin passes through fat's HU on its way to air, so fat must also lie inside tissue.
    fat = _ramp(hu, 0, -80) * _ramp(smooth(tissue, 0.8), 0.85, 0.98)
    sheets = torch.exp(-(field(9) / 0.18).square().clamp(max=20)) * _ramp(field(30), 0, 1)

    soft = 1 + scanner.fat_gain * fat + scanner.marrow_gain * marrow - scanner.fascia * sheets
    soft = soft + scanner.texture * (field(3) + field(12)) / 1.4
    # Radial sampling turns fat's chemical shift into rings at its borders.
    soft = soft + 1.5 * scanner.fat_ripple * (smooth(fat, 0.6) - smooth(fat, 1.6))
    if scanner.marbling:
        laced = _ramp(smooth(fat, 3), 0.02, 0.2) * _ramp(field(30), -1, 0.5)
        soft = soft + scanner.marbling * laced * (0.6 * (4 * field(9)).sin() - 1.2 * sheets)
    dense = scanner.bone_signal - 0.12 * _ramp(hu, 1600, 2500)
    signal = tissue * torch.lerp(soft, dense, mineral)

    if surroundings is None:
        surroundings = nearby_tissue(hu, spacing_mm)
    if scanner.metal_mm:
        signal = signal * _ramp(smooth(((hu > 2000) & (field(12) > 0.6)).float(), scanner.metal_mm), 0.25, 0.03)
    if scanner.coil:
        shell = _ramp((surroundings - 0.17).abs(), 0.05, 0.03) * _ramp(field(50), 0, 0.3)
        signal = signal + scanner.coil * shell * (1 - tissue)

    signal = blur(signal, [sigma / spacing_mm for sigma in scanner.blur_mm])
    signal = signal + scanner.rim * (signal - smooth(signal, 1.2))
    if scanner.halo:
        signal = torch.lerp(signal, smooth(signal, 5), scanner.halo * _ramp(field(50), -1, 1))
    haze = (0.15 + 0.85 * surroundings) * (1 + 0.13 * field(35))
    # Haze dims the skin as shading does, and bias correction will lift both alike.
    signal = torch.lerp(signal, haze, scanner.haze) / (1 - 0.8 * scanner.haze * (1 - haze))
    # The nose and chin lie near the coil, and stay too bright after bias correction.
    signal = signal * torch.exp(scanner.bias * (field(60) + 4 * field(50).clamp(min=0) * _ramp(surroundings, 0.6, 0.2)))
    noisy = torch.hypot(signal + scanner.noise * torch.randn_like(hu), scanner.noise * torch.randn_like(hu))
    return smooth(noisy, scanner.smoothing_mm)


def _ramp(values: torch.Tensor, zero_at: float, one_at: float) -> torch.Tensor:
    return ((values - zero_at) / (one_at - zero_at)).clamp(0, 1)
