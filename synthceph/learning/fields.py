"""Smoothing, random fields and warps, for 2D and 3D tensors with no batch or channel axis."""

from collections.abc import Sequence

import torch
from torch.nn import functional


def blur(image: torch.Tensor, sigma: float | Sequence[float]) -> torch.Tensor:
    """Gaussian smoothing, with `sigma` in samples. The border is not darkened."""
    sigmas = sigma if isinstance(sigma, Sequence) else [sigma] * image.ndim
    for axis, width in enumerate(sigmas):
        if width > 0.2:
            # On a CPU one dense matrix product beats a one-channel convolution many times over.
            at = torch.arange(image.shape[axis], dtype=image.dtype, device=image.device)
            exponent = ((at[:, None] - at) / width) ** 2 / 2
            kernel = torch.exp(-exponent.clamp(max=20)) * (exponent < 20)  # Denormal weights would be slow.
            image = (image.movedim(axis, -1) @ (kernel / kernel.sum(0))).movedim(-1, axis)
    return image


def resized(image: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    if image.shape == tuple(shape):
        return image
    mode = "bilinear" if image.ndim == 2 else "trilinear"
    return functional.interpolate(image[None, None], tuple(shape), mode=mode)[0, 0]


def smooth_noise(shape: Sequence[int], grain: float) -> torch.Tensor:
    """A random field of about unit variance, whose blobs are about `grain` samples wide."""
    coarse = [max(2, round(2 * size / grain)) for size in shape]
    field = blur(torch.randn([size + 4 for size in coarse]), 1.0)[(slice(2, -2),) * len(shape)]
    return resized(field * (4 * torch.pi) ** (len(shape) / 4), shape)


def centred_grid(shape: Sequence[int]) -> torch.Tensor:
    """Each sample's offset from the middle, along a last axis in the order of `shape`."""
    return torch.stack(torch.meshgrid([torch.arange(size) - (size - 1) / 2 for size in shape], indexing="ij"), -1)


def sample(image: torch.Tensor, indices: torch.Tensor, padding: str = "zeros") -> torch.Tensor:
    """Interpolates linearly at fractional `indices`, whose last axis is in the image's axis order."""
    grid = (2 * indices + 1) / indices.new_tensor(image.shape) - 1
    return functional.grid_sample(image[None, None], grid.flip(-1)[None], padding_mode=padding, align_corners=False)[
        0, 0
    ]
