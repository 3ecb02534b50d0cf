"""Random training patches: of a deformed head with its simulated ZTE, or of a clinic's real pair."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from synthceph.learning.fields import blur, centred_grid, resized, sample, smooth_noise
from synthceph.learning.pack import Case
from synthceph.synthesis.network import BRIGHTEST
from synthceph.synthesis.simulator import Scanner, nearby_tissue, simulate_zte

_AIR = -1000.0
_MIN_TRUSTED = 0.5


class Patch(NamedTuple):
    zte: torch.Tensor
    hu: torch.Tensor
    trusted: torch.Tensor  # Where the two really show the same tissue.


def random_indices(
    case: Case, shape: tuple[int, ...], spacing_mm: float, rng: np.random.Generator, turn: float = 0.22
) -> torch.Tensor:
    """Where in the case to sample a turned, stretched, bent and perhaps mirrored patch."""
    x, y, z = rng.normal(0, turn, 3)
    turned = torch.linalg.matrix_exp(torch.tensor([[0, -z, y], [z, 0, -x], [-y, x, 0]]))
    stretch = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.06, 3)) * [1, 1, rng.choice([-1, 1])]
    bend = torch.stack([smooth_noise(shape, 30 / spacing_mm) for _ in shape], -1) * rng.uniform(0.5, 2.2)
    offsets_mm = (centred_grid(shape) * spacing_mm + bend) @ (turned * torch.tensor(stretch)).float().T
    centre = case["centres"][rng.integers(len(case["centres"]))]
    return centre + (torch.randn(3) * 7 + offsets_mm) / float(case["spacing_mm"])


@dataclass(frozen=True)
class SimulatedSource:
    case: Case
    above_air: torch.Tensor  # HU + 1000, so that sampling past the edge gives air.
    surroundings: torch.Tensor

    @classmethod
    def of(cls, case: Case) -> "SimulatedSource":
        hu = case["hu"].float()
        return cls(case, hu - _AIR, nearby_tissue(hu, float(case["spacing_mm"])))

    def patch(self, shape: tuple[int, ...], spacing_mm: float, rng: np.random.Generator) -> Patch:
        """The signal is 0, and the CT air, where the patch leaves the MRI's field of view."""
        # The simulator works at the resolution that ZTE really has, however fine the patch.
        zte_mm = max(spacing_mm, 0.75)
        indices = random_indices(self.case, shape, spacing_mm, rng)
        hu = sample(self.above_air, indices) + _AIR
        hu = torch.where(hu > 100, 100 + (hu - 100) * rng.uniform(0.92, 1.08), hu)
        coarse = [round(side * spacing_mm / zte_mm) for side in shape]
        surroundings = resized(sample(self.surroundings, indices[::4, ::4, ::4], "border"), coarse)
        # Airways, mouths and bony growths vary far more than a few heads show, and all are dark in a ZTE.
        if rng.random() < 0.3:  # Air comes as tubes and sheets too, and bone only as balls.
            hu = _with_pockets(hu, _AIR, rng.choice([1, 4], 3), spacing_mm)
        if rng.random() < 0.25:
            hu = _with_pockets(hu, rng.uniform(1100, 1800), np.ones(3, int), spacing_mm)
        scanned = resized(hu, coarse)
        if rng.random() < 0.3:
            scanned = _with_moving_airways(scanned, surroundings, zte_mm)
        zte = resized(simulate_zte(scanned, zte_mm, Scanner.random(rng), surroundings), shape)
        zte = _overcorrected(zte, hu, spacing_mm, rng).clamp(max=BRIGHTEST)
        # Some patches are drawn out sideways, noise and all. The network then cannot lean on the 3D shapes of the few
        # heads that it sees, nor take every faint, flat shadow for thin bone.
        if rng.random() < 0.3:
            kept = int(rng.choice([1, 1, shape[2] // 8, shape[2] // 3]))
            zte, hu = (resized(part.narrow(2, (shape[2] - kept) // 2, kept), shape) for part in (zte, hu))
        covered = (indices[..., 0] > -0.5) & (indices[..., 0] < len(self.above_air) - 0.5)
        if rng.random() < 0.1:
            covered &= centred_grid(shape) @ torch.randn(3) < rng.uniform(0, max(shape))
        return Patch(zte * covered, torch.where(covered, hu, _AIR), torch.ones(shape))


@dataclass(frozen=True)
class PairSource:
    case: Case
    volumes: Patch

    @classmethod
    def of(cls, case: Case) -> "PairSource":
        return cls(case, Patch(*(case[name].float() for name in Patch._fields)))

    def patch(self, shape: tuple[int, ...], spacing_mm: float, rng: np.random.Generator) -> Patch:
        """Patches that lie mostly where the two scans differ, or outside either, are dropped."""
        for _ in range(10):
            indices = random_indices(self.case, shape, spacing_mm, rng, turn=0.12)
            if sample(self.volumes.trusted, indices[::4, ::4, ::4]).mean() > _MIN_TRUSTED:
                break
        zte, hu, trusted = (sample(volume, indices) for volume in self.volumes)
        zte = zte * torch.exp(0.04 * smooth_noise(shape, 60 / spacing_mm))
        return Patch(zte + rng.uniform(0, 0.02) * torch.randn(shape), hu, (trusted > 0.99).float())


def _with_pockets(hu: torch.Tensor, filling_hu: float, stretch: np.ndarray, spacing_mm: float) -> torch.Tensor:
    """Fills parts of the soft tissue."""
    squashed = (hu.shape // stretch).tolist()
    pockets = ((resized(smooth_noise(squashed, 16 / spacing_mm), hu.shape) - 1.6) * 7).clamp(0, 1)
    return torch.lerp(hu, torch.tensor(filling_hu), pockets * ((200 - hu) / 100).clamp(0, 1) * (hu > -500))


def _with_moving_airways(hu: torch.Tensor, surroundings: torch.Tensor, spacing_mm: float) -> torch.Tensor:
    """Swallowing and thick slices mix tissue into an airway, which then has the signal of bone but is still air."""
    mixed = (0.6 * smooth_noise(hu.shape, 25 / spacing_mm)).clamp(0, 0.4) * ((surroundings - 0.55) / 0.15).clamp(0, 1)
    return hu - mixed * (hu + 120).clamp(max=0)


def _overcorrected(zte: torch.Tensor, hu: torch.Tensor, spacing_mm: float, rng: np.random.Generator) -> torch.Tensor:
    """Bias correction may take thick, bright fat for shading, and so dim the skin and muscle beside it."""
    soft = (hu[::4, ::4, ::4].abs() < 150).float()
    total, count = (blur(part, 12 / (4 * spacing_mm)) + 0.02 for part in (soft * zte[::4, ::4, ::4], soft))
    return zte * resized((count / total) ** rng.uniform(0, 1.2), zte.shape) * np.exp(rng.normal(-0.015, 0.025))
