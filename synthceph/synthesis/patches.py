"""Random training pairs: a patch of a deformed head, and its simulated ZTE."""

from dataclasses import dataclass

import numpy as np
import torch

from synthceph.learning.fields import centred_grid, sample, smooth_noise
from synthceph.learning.pack import Case
from synthceph.synthesis.simulator import Scanner, nearby_tissue, simulate_zte

_AIR = -1000.0


@dataclass(frozen=True)
class TeachingHead:
    above_air: torch.Tensor  # HU + 1000, so that sampling past the edge gives air.
    surroundings: torch.Tensor
    spacing_mm: float
    centres: torch.Tensor  # Voxels on which a patch may be centred.

    @classmethod
    def from_case(cls, case: Case) -> "TeachingHead":
        hu, spacing_mm = case["hu"].float(), float(case["spacing_mm"])
        return cls(hu - _AIR, nearby_tissue(hu, spacing_mm), spacing_mm, case["centres"].float())


def random_pair(
    head: TeachingHead, size: int, spacing_mm: float, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """ZTE and HU. Both are 0 and air where the patch leaves the MRI's field of view."""
    shape = (size,) * 3
    x, y, z = rng.normal(0, 0.22, 3)
    turn = torch.linalg.matrix_exp(torch.tensor([[0, -z, y], [z, 0, -x], [-y, x, 0]]))
    stretch = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.06, 3)) * [1, 1, rng.choice([-1, 1])]
    bend = torch.stack([smooth_noise(shape, 30 / spacing_mm) for _ in shape], -1) * rng.uniform(0.5, 2.2)
    offsets_mm = (centred_grid(shape) * spacing_mm + bend) @ (turn * torch.tensor(stretch)).float().T
    centre = head.centres[rng.integers(len(head.centres))] + torch.randn(3) * 7 / head.spacing_mm
    indices = centre + offsets_mm / head.spacing_mm

    hu = sample(head.above_air, indices) + _AIR
    hu = torch.where(hu > 100, 100 + (hu - 100) * rng.uniform(0.92, 1.08), hu)
    if rng.random() < 0.2:
        hu = _with_air_pockets(hu, spacing_mm)
    zte = simulate_zte(hu, spacing_mm, Scanner.random(rng), sample(head.surroundings, indices, "border"))
    covered = (indices[..., 0] > -0.5) & (indices[..., 0] < len(head.above_air) - 0.5)
    if rng.random() < 0.1:
        covered &= centred_grid(shape) @ torch.randn(3) < rng.uniform(0, size)
    return zte * covered, torch.where(covered, hu, _AIR)


def _with_air_pockets(hu: torch.Tensor, spacing_mm: float) -> torch.Tensor:
    """Airways and mouths vary far more than a few heads show."""
    pockets = ((smooth_noise(hu.shape, 20 / spacing_mm) - 1.7) * 7).clamp(0, 1)
    return torch.lerp(hu, torch.tensor(_AIR), pockets * ((200 - hu) / 100).clamp(0, 1))
