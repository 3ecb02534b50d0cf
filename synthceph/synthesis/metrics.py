"""The synthesis paper's measures of likeness."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from synthceph.imaging.meshes import Mesh

DATA_RANGE_HU = 4000.0
_WINDOW = 7


def psnr(mean_square_error: float) -> float:
    return float(10 * np.log10(DATA_RANGE_HU**2 / mean_square_error)) if mean_square_error else np.inf


def ssim_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two slices, in 7 x 7 windows with sample variances."""
    pair = np.stack([first, second, first * first + second * second, first * second])
    mean_first, mean_second, squares, product = ndimage.uniform_filter(pair, (1, _WINDOW, _WINDOW))
    means, mean_product = mean_first**2 + mean_second**2, mean_first * mean_second
    unbiased = _WINDOW**2 / (_WINDOW**2 - 1)
    dim, flat = (0.01 * DATA_RANGE_HU) ** 2, (0.03 * DATA_RANGE_HU) ** 2
    structure = (2 * unbiased * (product - mean_product) + flat) / (unbiased * (squares - means) + flat)
    return (2 * mean_product + dim) / (means + dim) * structure


def signed_distances(points: np.ndarray, surface: Mesh) -> np.ndarray:
    """From each point to the surface, positive outside. The surface is taken as a small disc at each of its points."""
    _, nearest = KDTree(surface.points, balanced_tree=False).query(points, workers=-1)
    offsets = points - surface.points[nearest]
    along = np.einsum("ij,ij->i", offsets, surface.point_normals()[nearest])
    beside = np.sqrt(np.maximum(np.einsum("ij,ij->i", offsets, offsets) - along**2, 0))
    ends = surface.triangles[::50, :2]
    edges = np.diff(surface.points[ends], axis=1)
    radius = 0.7 * np.linalg.norm(edges, axis=-1).mean()
    distances = np.hypot(along, (beside - radius).clip(min=0))
    return np.copysign(distances, along)
