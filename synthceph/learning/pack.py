"""A training pack: groups of cases, each a safetensors file of arrays, and a `pack.json` that says what they are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file

Case = dict[str, torch.Tensor]
HELD_OUT = "held_out"


@dataclass(frozen=True)
class Pack:
    folder: Path

    @property
    def is_whole(self) -> bool:
        return (self.folder / "pack.json").exists()

    @property
    def about(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "pack.json").read_bytes()))

    def add(self, group: str, name: str, **arrays: np.ndarray) -> None:
        (self.folder / group).mkdir(parents=True, exist_ok=True)
        save_file(
            {key: array.copy(order="C") for key, array in arrays.items()}, self.folder / group / f"{name}.safetensors"
        )

    def close(self, task: str, *, public: bool, data: list[str]) -> None:
        """`data` describes and credits the cases, for the model's card."""
        about = {"task": task, "public": public, "data": data}
        (self.folder / "pack.json").write_text(json.dumps(about, indent=2), encoding="utf-8")

    def cases(self, group: str) -> list[Case]:
        return [load_file(file) for file in sorted((self.folder / group).glob("*.safetensors"))]


def is_held_out(index: int) -> bool:
    """One patient in five, and always one of the first two."""
    return index % 5 == 1
