"""Chooses where networks run, and in what precision."""

from dataclasses import dataclass
from functools import cache

import torch
from torch.nn import functional


@dataclass(frozen=True)
class Device:
    name: str  # As torch knows it.
    description: str  # As the user is told.
    dtype: torch.dtype = torch.float32

    def autocast(self) -> torch.autocast:
        reduced = self.dtype != torch.float32
        return torch.autocast("cuda" if self.name == "cuda" else "cpu", self.dtype if reduced else None, reduced)


CPU = Device("cpu", "CPU")


@cache
def choose_device() -> Device:
    """A GPU counts only once it has computed something: torch also reports those it has no kernels for."""
    try:
        if torch.cuda.is_available():
            return _proven(Device("cuda", f"{torch.cuda.get_device_name()} (CUDA, half precision)", torch.float16))
        if torch.backends.mps.is_available():
            return _proven(Device("mps", "Apple GPU (MPS, untested)"))
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return Device("cpu", f"CPU, as the GPU failed a test: {reason}")
    return Device("cpu", "CPU (bfloat16)", torch.bfloat16) if _has_bfloat16(torch.device("cpu")) else CPU


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training, where bfloat16 needs no loss scaling."""
    return Device(device.type, "", torch.bfloat16 if _has_bfloat16(device) else torch.float32).autocast()


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, that is: emulating it is slower than float32. Old versions of torch cannot tell for a CPU."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def _proven(device: Device) -> Device:
    ones = torch.ones(1, 1, 2, 2, 2, device=device.name, dtype=device.dtype)
    total = functional.conv_transpose3d(functional.conv3d(ones, ones), ones).sum().item()
    if total != 64:
        raise RuntimeError(f"a convolution gave {total}, not 64")
    return device
