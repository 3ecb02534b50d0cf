"""Trains the synthesis network on ZTE that is simulated afresh for every patch."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from synthceph.learning.device import mixed_precision
from synthceph.learning.pack import Case
from synthceph.learning.training import BatchLoss
from synthceph.synthesis.network import HU_PER_UNIT
from synthceph.synthesis.patches import TeachingHead, random_pair

SPACING_MM = 0.9
ARCHITECTURE = {"widths": [32, 64, 96, 128], "depths": [1, 2, 2, 1]}
_PATCH = 64
_BATCH = 3


def patch_loss(cases: list[Case]) -> BatchLoss:
    heads = [TeachingHead.from_case(case) for case in cases]
    odds = np.array([float(case["weight"]) for case in cases])

    def batch_loss(network: nn.Module, rng: np.random.Generator) -> torch.Tensor:
        chosen = rng.choice(len(heads), _BATCH, p=odds / odds.sum())
        pairs = [random_pair(heads[index], _PATCH, SPACING_MM, rng) for index in chosen]
        device = next(network.parameters()).device
        zte, hu = (torch.stack(part)[:, None].to(device) for part in zip(*pairs, strict=True))
        with mixed_precision(device):
            answer = network(zte)
        greys, log_error = answer.float().chunk(2, 1)
        miss = functional.smooth_l1_loss(greys, hu / HU_PER_UNIT, reduction="none", beta=0.03)
        # A Poisson likelihood, whose optimum is the mean miss. Detached, so that doubt never excuses a miss.
        doubt = log_error.exp() - (greys.detach() - hu / HU_PER_UNIT).abs() * log_error
        # Bone is a tenth of a head, and the whole point of the result.
        return 10 * (miss * (1 + 0.5 * (hu > 200)) + 0.2 * doubt).mean()

    return batch_loss
