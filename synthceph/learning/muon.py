"""Muon (Jordan et al., 2024) for convolutions. Torch's own takes only matrices, and only from version 2.9."""

from typing import Any

import torch

_MOMENTUM = 0.95
_MIN_SIDE = 16
_ADAM_STEP = 0.2  # The RMS of a typical AdamW update. Matching it lets one rate serve every parameter.


class Muon(torch.optim.AdamW):
    """Steps each kernel equally far in all the directions of its momentum. Other parameters are left to AdamW."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group["params"]:
            if kernel.grad is None or kernel.ndim < 2 or min(kernel.flatten(1).shape) < _MIN_SIDE:
                continue
            state = self.state[kernel]
            if not state:  # Under AdamW's names, as it loads checkpoints.
                state.update(step=torch.tensor(0.0), exp_avg=torch.zeros_like(kernel))
            ahead = kernel.grad.lerp(state["exp_avg"].lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(orthogonalised(ahead).view_as(kernel), alpha=group["lr"] * _ADAM_STEP * max(ahead.shape) ** 0.5)
            kernel.grad = None
        return super().step(closure)


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Brings the singular values near to 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
