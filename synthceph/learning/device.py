"""Chooses where networks run."""

from dataclasses import dataclass
from functools import cache

import torch
from torch.nn import functional


@dataclass(frozen=True)
class Device:
    name: str  # As torch knows it.
    description: str  # As the user is told.

    @property
    def dtype(self) -> torch.dtype:
        return torch.float16 if self.name == "cuda" else torch.float32


CPU = Device("cpu", "CPU")


@cache
def choose_device() -> Device:
    """A GPU counts only once it has computed something: torch also reports those it has no kernels for."""
    try:
        if torch.cuda.is_available():
            return _proven(Device("cuda", f"{torch.cuda.get_device_name()} (CUDA, half precision)"))
        if torch.backends.mps.is_available():
            return _proven(Device("mps", "Apple GPU (MPS, untested)"))
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        return Device("cpu", f"CPU, as the GPU failed a test: {reason}")
    return CPU


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training: bfloat16 where the hardware has it, as emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled=native)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has an exception class of its own."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)


def _proven(device: Device) -> Device:
    ones = torch.ones(1, 1, 2, 2, 2, device=device.name, dtype=device.dtype)
    total = functional.conv_transpose3d(functional.conv3d(ones, ones), ones).sum().item()
    if total != 64:
        raise RuntimeError(f"a convolution gave {total}, not 64")
    return device
