"""Voxel grids and 4 x 4 matrices."""

import ctypes
import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from synthceph.errors import SynthCephError

Matrix = np.ndarray
"""A 4 x 4 affine map of x, y, z positions."""

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def affine(linear: np.ndarray, offset: np.ndarray) -> Matrix:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, offset
    return matrix


def translation(offset: np.ndarray) -> Matrix:
    return affine(np.eye(3), offset)


def moved(points: np.ndarray, matrix: Matrix) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def nearest_rotation(linear: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(linear, full_matrices=False)
    return left @ right


def as_transform(matrix: Matrix) -> sitk.AffineTransform:
    return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())


def as_matrix(transform: sitk.Transform) -> Matrix:
    if not transform.IsLinear():
        raise SynthCephError("The transform is a warp, and a rigid one is needed.")
    origin, *tips = np.array([transform.TransformPoint(point) for point in np.eye(4, 3, -1).tolist()])
    return affine(np.transpose(tips - origin), origin)


def checked_rigid(matrix: Matrix) -> Matrix:
    linear = matrix[:3, :3]
    if not (np.allclose(linear.T @ linear, np.eye(3), atol=2e-3) and np.linalg.det(linear) > 0):
        raise SynthCephError("The transform stretches or mirrors the head, and a rigid one is needed.")
    return affine(nearest_rotation(linear), matrix[:3, 3])


def box_around(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    filled = [np.flatnonzero(mask.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(slice(max(0, indices[0] - margin), indices[-1] + margin + 1) for indices in filled)


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's voxels lie. `size` and indices are in x, y, z order."""

    size: tuple[int, ...]
    index_to_lps: Matrix

    @classmethod
    def of(cls, image: sitk.Image) -> "Grid":
        steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        return cls(image.GetSize(), affine(steps, np.array(image.GetOrigin())))

    @classmethod
    def covering(cls, points: np.ndarray, spacing: float | np.ndarray, axes: np.ndarray | None = None) -> "Grid":
        """The smallest grid whose voxels fill the box around `points`, along the columns of `axes`."""
        steps = (np.eye(3) if axes is None else axes) * spacing
        along = points @ np.linalg.inv(steps).T
        low, high = along.min(0), along.max(0)
        size = np.ceil(high - low - 1e-6).clip(min=1)
        return cls(tuple(int(count) for count in size), affine(steps, steps @ (low + high - size + 1) / 2))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def middle(self) -> np.ndarray:
        """As an index."""
        return (np.array(self.size) - 1) / 2

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.index_to_lps[:3, :3], axis=0)

    @property
    def axes(self) -> np.ndarray:
        return self.index_to_lps[:3, :3] / self.spacing

    @property
    def lps_to_index(self) -> Matrix:
        return np.linalg.inv(self.index_to_lps)

    def corners(self, mask: np.ndarray | None = None) -> np.ndarray:
        """The outer corners of the whole grid, or of the box around `mask`."""
        grid = self if mask is None else self.part(box_around(mask))
        return moved(
            np.array(list(itertools.product(*((-0.5, count - 0.5) for count in grid.size)))), grid.index_to_lps
        )

    def regridded(self, centres: np.ndarray, spacing: float, axes: np.ndarray) -> "Grid":
        """Another grid, which just covers this one's voxels at the given `centres`."""
        along = centres @ np.linalg.inv(axes).T
        extremes = centres[np.concatenate([along.argmin(0), along.argmax(0)])]
        to_corners = self.part((slice(1),) * 3).corners() - self.index_to_lps[:3, 3]
        return Grid.covering((extremes[:, None] + to_corners).reshape(-1, 3), spacing, axes)

    def part(self, box: tuple[slice, ...]) -> "Grid":
        """The grid of `voxels[box]`."""
        ranges = [range(count)[side] for count, side in zip(self.size, box[::-1], strict=True)]
        steps, starts = np.array([(along.step, along.start) for along in ranges]).T
        return Grid(tuple(map(len, ranges)), self.index_to_lps @ affine(np.diag(steps), starts))

    def holds(self, points: np.ndarray, margin_mm: float = 0) -> np.ndarray:
        from_middle = abs(moved(points, self.lps_to_index) - self.middle)
        return (from_middle <= np.array(self.size) / 2 + margin_mm / self.spacing).all(-1)

    def positions(self, mask: np.ndarray) -> np.ndarray:
        return moved(np.argwhere(mask)[:, ::-1], self.index_to_lps)

    def centres(self) -> np.ndarray:
        """The position of every voxel, shaped z, y, x, 3."""
        return moved(np.moveaxis(np.indices(self.shape)[::-1], 0, -1), self.index_to_lps)

    def moved(self, matrix: Matrix) -> "Grid":
        return Grid(self.size, matrix @ self.index_to_lps)

    def upright_axes(self, lps_to_head: Matrix) -> np.ndarray:
        """The grid's own axes, reordered and flipped to point as near as they can to the head's left, back and top."""
        turn = lps_to_head[:3, :3]
        orders = (self.axes[:, order] for order in itertools.permutations(range(3)))
        axes = max(orders, key=lambda candidate: np.abs((turn @ candidate).diagonal()).sum())
        return axes * np.where((turn @ axes).diagonal() < 0, -1, 1)

    def place(self, image: sitk.Image) -> sitk.Image:
        """Gives `image` this geometry, in place."""
        image.SetOrigin(self.index_to_lps[:3, 3].tolist())
        image.SetSpacing(self.spacing.tolist())
        image.SetDirection(self.axes.ravel().tolist())
        return image

    def image(self, voxels: np.ndarray) -> sitk.Image:
        return self.place(sitk.GetImageFromArray(voxels, isVector=False))

    def blank(self, pixel_type: int) -> tuple[sitk.Image, np.ndarray]:
        """A new image, with a view that fills it without a copy. The view is valid for as long as the image lives."""
        image = self.place(sitk.Image(self.size, pixel_type))
        view = sitk.GetArrayViewFromImage(image)
        memory = (ctypes.c_byte * view.nbytes).from_address(view.ctypes.data)
        return image, np.frombuffer(memory, view.dtype).reshape(view.shape)
