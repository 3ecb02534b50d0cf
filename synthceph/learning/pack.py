"""A training pack: a folder with one safetensors file of arrays for each case."""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from safetensors.torch import load_file

from synthceph.errors import SynthCephError

Case = dict[str, torch.Tensor]


def write_case(folder: Path, name: str, **arrays: np.ndarray) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file({key: array.copy(order="C") for key, array in arrays.items()}, folder / f"{name}.safetensors")


def read_cases(folder: Path) -> list[Case]:
    files = sorted(folder.glob("*.safetensors"))
    if not files:
        raise SynthCephError(f"{folder} holds no training cases. Make them with `synthceph pack`.")
    return [load_file(file) for file in files]
