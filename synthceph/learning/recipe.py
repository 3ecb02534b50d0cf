"""What the caller of a training run chooses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from synthceph.learning.device import choose_device
from synthceph.learning.pack import Pack


@dataclass(frozen=True)
class Recipe:
    pack: Pack
    checkpoints: Path
    name: str
    start: Path | None = None  # A model to fine-tune.
    length: float = 1.0  # Scales the number of steps.
    preset: str = "default"
    without: frozenset[str] = frozenset()  # Parts of the preset to leave out, for an ablation.

    def steps(self, usual: int) -> int:
        return max(1, round(usual * self.length))

    def checkpoint(self, phase: str) -> Path:
        return self.checkpoints / f"{phase}.safetensors"

    def record(self, seconds: float, steps: dict[str, int], **more: Any) -> dict[str, Any]:
        """For the model's card."""
        device = f"{choose_device().description}, {torch.get_num_threads()} thread(s)"
        choices = {"preset": self.preset, "without": sorted(self.without)}
        return (
            {"data": self.pack.about["data"], "minutes": round(seconds / 60, 1), "device": device, "steps": steps}
            | choices
            | more
        )
