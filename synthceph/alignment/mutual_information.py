"""Climbs the mutual information of two scans, from many starts at once."""

from dataclasses import dataclass

import numpy as np
import torch

from synthceph.alignment.scans import LANES, Scan
from synthceph.imaging.geometry import Matrix, moved
from synthceph.learning.fields import blur

_BINS = 32
_BRIGHTEST = 2.4
_RADIUS_MM = 60.0  # Turns and scalings are measured by how far they move a point at this distance.
_SCALE_LIMITS = (0.8, 1.4)
_STILL_VOXELS = 0.003  # Two steps in a row that are shorter than this end a climb.


@dataclass(frozen=True)
class Samples:
    """Points of the fixed scan with their grey bins. Both start with a batch axis, which may have length 1."""

    points: torch.Tensor
    bins: torch.Tensor

    @classmethod
    def of(cls, scan: Scan, count: int, emphasis: torch.Tensor | None = None) -> "Samples":
        """Repeatably random points, most of them near edges, where the information is."""
        step = torch.stack(torch.gradient(scan.values, spacing=scan.grid.spacing[::-1].tolist())).square().sum(0).sqrt()
        odds = (step.clamp(max=0.15) + 0.01 * (scan.values > 0.5) + 0.002) * scan.covered
        cumulative = (odds if emphasis is None else odds * emphasis).flatten().double().cumsum(0)
        rng = np.random.default_rng(0)
        chosen = torch.searchsorted(cumulative, cumulative[-1] * torch.from_numpy(np.sort(rng.random(count))))
        # Off the voxel centres, or interpolation would favour poses in which the two grids coincide.
        indices = np.column_stack(np.unravel_index(chosen.numpy(), odds.shape)) + rng.uniform(-0.5, 0.5, (count, 3))
        points = torch.from_numpy(moved(indices[:, ::-1], scan.grid.index_to_lps)).float()[None]
        return cls(points, _bin_position(scan.at(points)[0]).round().long())

    def seen_by(self, moving: Scan, fixed_to_moving: Matrix) -> "Samples":
        _, inside = moving.at(torch.from_numpy(moved(self.points.numpy(), fixed_to_moving)).float())
        count = int(inside.sum()) // LANES * LANES
        return Samples(self.points[inside][None, :count], self.bins[inside][None, :count])


@dataclass(frozen=True)
class Fits:
    fixed_to_moving: np.ndarray
    information: np.ndarray  # Nats for each sample, counting those outside the moving scan as none.
    overlap: np.ndarray

    def best(self, count: int) -> np.ndarray:
        return self.fixed_to_moving[np.argsort(-self.information)[:count]]


def climb(samples: Samples, moving: Scan, starts: np.ndarray, steps: int, *, scaling: bool = False) -> Fits:
    """Fisher scoring on the likelihood of the fixed greys given the moving ones, whose mean log is the information.

    Each step is a rotation and a shift, with an even `scaling` if asked, so a fit never mirrors its start.
    """
    matrices = torch.from_numpy(starts).double()
    gain = torch.ones(len(starts), 1)
    previous = torch.zeros(len(starts), 6 + scaling)
    still = 0
    for remaining in range(steps, -1, -1):
        points = samples.points @ matrices[:, :3, :3].float().mT + matrices[:, None, :3, 3].float()
        with torch.enable_grad():
            values, inside = moving.at(points.requires_grad_())
        information, pull, stiffness = _histogram_terms(samples.bins, values.detach(), inside)
        if not remaining or still == 2:
            break
        (slopes,) = torch.autograd.grad(values, points, torch.ones_like(values))
        points = points.detach()
        centre = points.mean(1, keepdim=True)
        arms = (points - centre) / _RADIUS_MM
        columns = [slopes, torch.linalg.cross(arms, slopes)] + scaling * [(arms * slopes).sum(-1, keepdim=True)]
        jacobian = torch.cat(columns, -1)
        gradient = (pull[:, None] @ jacobian)[:, 0]
        hessian = (jacobian * stiffness[..., None]).mT @ jacobian
        damping = 1e-3 * hessian.diagonal(dim1=1, dim2=2).mean(1) + 1e-6
        step = torch.linalg.solve(hessian + damping[:, None, None] * torch.eye(len(previous[0])), gradient)
        # Noise makes the Fisher matrix overstate the curvature, so steps grow for as long as they agree.
        gain = (gain * torch.where((gradient * previous).sum(1, keepdim=True) >= 0, 1.6, 0.4)).clamp(max=30)
        step = gain * step
        previous = step * (2 * moving.grid.spacing.max() / step.norm(dim=1, keepdim=True)).clamp(max=1)
        still = still + 1 if previous.norm(dim=1).max() < _STILL_VOXELS * moving.grid.spacing.max() else 0
        matrices = _stepped(matrices, previous.double(), centre[:, 0].double())
    return Fits(matrices.numpy(), information.numpy(), inside.float().mean(1).numpy())


def _bin_position(values: torch.Tensor) -> torch.Tensor:
    return (values * ((_BINS - 1) / _BRIGHTEST)).clamp(0, _BINS - 1.001)


def _histogram_terms(
    bins: torch.Tensor, values: torch.Tensor, inside: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The information, and each sample's first and expected second derivative of it by the moving grey."""
    position = _bin_position(values)
    below = position.long()
    cell, upper = bins * _BINS + below, (position - below) * inside
    joint = torch.zeros(len(values), _BINS**2).scatter_add_(1, cell, inside.float() - upper)
    joint = blur(joint.scatter_add_(1, cell + 1, upper).reshape(-1, _BINS, _BINS), [0, 0.7, 0.9]) + 0.02
    given_moving = joint / joint.sum(1, keepdim=True)
    log_ratio = (given_moving * joint.sum((1, 2), keepdim=True) / joint.sum(2, keepdim=True)).log()
    slope = log_ratio.diff(dim=2, append=log_ratio[..., -1:]) * ((_BINS - 1) / _BRIGHTEST)
    counted = inside & (values < _BRIGHTEST)
    return (
        (joint * log_ratio).sum((1, 2)) / values.shape[1],
        slope.flatten(1).gather(1, cell) * counted,
        (given_moving * slope**2).sum(1).gather(1, below) * counted,
    )


def _stepped(matrices: torch.Tensor, steps: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    identity = torch.eye(3, dtype=steps.dtype)
    linear = torch.linalg.matrix_exp(torch.linalg.cross(identity[None], steps[:, None, 3:6] / _RADIUS_MM))
    if steps.shape[1] > 6:
        size = matrices[:, :3, 0].norm(dim=1)
        linear = linear * ((size * (steps[:, 6] / _RADIUS_MM).exp()).clamp(*_SCALE_LIMITS) / size)[:, None, None]
    update = torch.eye(4, dtype=steps.dtype).repeat(len(steps), 1, 1)
    update[:, :3, :3] = linear
    update[:, :3, 3] = centres + steps[:, :3] - (linear @ centres[..., None])[..., 0]
    return update @ matrices
