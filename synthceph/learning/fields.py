"""Smoothing, random fields and warps, for 2D and 3D tensors with no batch or channel axis."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional


def blur(image: torch.Tensor, sigma: float | Sequence[float]) -> torch.Tensor:
    """Gaussian smoothing, with `sigma` in samples. The border is not darkened."""
    sigmas = sigma if isinstance(sigma, Sequence) else [sigma] * image.ndim
    for axis, width in enumerate(sigmas):
        if width > 0.2:
            image = _along(axis, _kernel(image.shape[axis], float(width)), image)
    return image


def _along(axis: int, matrix: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
    """On a CPU one dense matrix product beats a one-channel convolution or interpolation many times over."""
    if axis == image.ndim - 1:
        return image @ matrix.to(image).T
    return (matrix.to(image) @ image.flatten(axis + 1)).unflatten(-1, image.shape[axis + 1 :])


@lru_cache(32)
def _kernel(length: int, sigma: float) -> torch.Tensor:
    exponent = (np.arange(length, dtype=np.float32) / np.float32(sigma)) ** 2 / 2
    weights = np.where(exponent < 20, np.exp(-exponent.clip(max=20)), 0)  # Denormal weights would be slow.
    kernel = sliding_window_view(np.concatenate([weights[:0:-1], weights]), length)[::-1]
    return torch.from_numpy(kernel / kernel.sum(1, keepdims=True))


def resized(image: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    if image.shape == tuple(shape):
        return image
    mode = "bilinear" if image.ndim == 2 else "trilinear"
    return functional.interpolate(image[None, None], tuple(shape), mode=mode)[0, 0]


def smooth_noise(shape: Sequence[int], grain: float) -> torch.Tensor:
    """A random field of about unit variance, whose blobs are about `grain` samples wide."""
    spreaders = [_spreader(max(2, round(2 * size / grain)), size) for size in shape]
    field = torch.randn([spreader.shape[1] for spreader in spreaders])
    for axis in reversed(range(len(shape))):
        field = _along(axis, spreaders[axis], field)
    return field


@lru_cache(64)
def _spreader(knots: int, size: int) -> torch.Tensor:
    """Smooths white noise, drops its ends and enlarges it, in one matrix."""
    return resized(_kernel(knots + 4, 1.0)[2:-2], (size, knots + 4)) * (4 * torch.pi) ** 0.25


def centred_grid(shape: Sequence[int]) -> torch.Tensor:
    """Each sample's offset from the middle, along a last axis in the order of `shape`."""
    return torch.stack(torch.meshgrid([torch.arange(size) - (size - 1) / 2 for size in shape], indexing="ij"), -1)


def sample(image: torch.Tensor, indices: torch.Tensor, padding: str = "zeros") -> torch.Tensor:
    """Interpolates linearly at fractional `indices`, whose last axis is in the image's axis order."""
    grid = (2 * indices + 1) / indices.new_tensor(image.shape) - 1
    return functional.grid_sample(image[None, None], grid.flip(-1)[None], padding_mode=padding, align_corners=False)[
        0, 0
    ]


def warped(planes: torch.Tensor, steps: np.ndarray, middle: np.ndarray, shape: Sequence[int]) -> torch.Tensor:
    """Resamples a stack of 2D images, by cubics. The columns of `steps` are a step down and a step right in them."""
    scale = 2 / np.array(planes.shape[1:])
    down, right, centre = (
        torch.tensor(part[::-1].copy(), dtype=torch.float32)
        for part in (*(steps.T * scale), (middle + 0.5) * scale - 1)
    )
    rows, columns = (centred_grid([size]) for size in shape)
    grid = ((rows * down)[:, None] + (columns * right + centre)).expand(len(planes), -1, -1, -1)
    # As a batch, which is what torch shares out among its threads.
    return functional.grid_sample(planes[:, None], grid, "bicubic", align_corners=False)[:, 0]
