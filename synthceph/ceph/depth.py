"""Looks into the volume for what a film cannot show: how far to the side a point lies, and what is really there.

Positions are in the head's frame, where x is 0 on the film.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from synthceph.alignment.head import Head
from synthceph.imaging.geometry import Matrix, moved
from synthceph.imaging.masks import main_pieces

FORWARD, UP = np.array([0.0, -1, 0]), np.array([0.0, 0, 1])
_LEFT = np.array([1.0, 0, 0])
_STEP_MM = 0.25
_DENSEST_HU = 2200
_MIN_EDGE_HU_PER_MM = 150
_AIR_EDGE_HU, _BONE_EDGE_HU = -500, 450
_CONTACT_HU, _CONTACT_MM2 = 900, 8


@dataclass(frozen=True)
class Probe:
    head: Head
    head_to_lps: Matrix

    def hu(self, points: np.ndarray) -> np.ndarray:
        return self.head.hu(moved(points, self.head_to_lps)).clip(0, _DENSEST_HU)

    def block(self, centre: np.ndarray, direction: np.ndarray, *offsets: np.ndarray) -> np.ndarray:
        """HU at offsets to the left, along `direction`, and across it within the film."""
        axes = np.array([_LEFT, direction, np.cross(_LEFT, direction)])
        return self.hu(centre + np.stack(np.meshgrid(*offsets, indexing="ij"), -1) @ axes)

    def middle(self, point: np.ndarray) -> float:
        """The x about which the bone around a point best mirrors itself, as a chin may lie well to one side."""
        reach, shift = 36, 18  # Steps of half a millimetre.
        around = np.arange(-6.0, 7, 1.5)
        bone = self.block(
            point - 3 * FORWARD, FORWARD, np.arange(-reach - shift, reach + shift + 1) / 2, around, around
        )
        windows = np.lib.stride_tricks.sliding_window_view(ndimage.gaussian_filter1d(bone, 2, 0), 2 * reach + 1, 0)
        misfit = ((windows - windows[..., ::-1]) ** 2).sum((1, 2, 3)) / ((windows**2).sum((1, 2, 3)) + 1)
        shifts = np.arange(-shift, shift + 1) / 2
        return _peak(shifts, -misfit - 0.0005 * shifts**2)

    def densest(self, point: np.ndarray, reach_mm: float) -> np.ndarray:
        """Slides a point sideways into the bone or tooth that it lies on."""
        xs, around = np.arange(-reach_mm, reach_mm + 0.1, 0.5), np.array([-1.0, 0, 1])
        density = ndimage.gaussian_filter1d(self.block(point, UP, xs, around, around).mean((1, 2)), 3)
        return point + _LEFT * _peak(xs, density * np.exp(-0.5 * (xs / reach_mm) ** 2))

    def hardness(self, point: np.ndarray, reach_mm: float) -> float:
        """The HU of the hardest spot of a tooth's size, within `reach_mm` to either side of a point."""
        around = np.arange(-2.0, 2.1)
        block = self.block(point, UP, np.arange(-reach_mm, reach_mm + 0.1), around, around)
        return float(ndimage.uniform_filter(block, 3).max())

    def teeth_meet(self, front: np.ndarray, back: np.ndarray) -> bool:
        """Whether tooth runs unbroken through the occlusal plane anywhere between two points on it."""
        length = float(np.linalg.norm(front - back))
        sideways, along, across = np.arange(-34.0, 34.1), np.arange(-10, length + 2), np.arange(-5, 5.1, 0.5)
        block = self.block(back, (front - back) / length, sideways, along, across)
        return bool((block.min(2) > _CONTACT_HU).sum() >= _CONTACT_MM2)

    def cut_length(self, point: np.ndarray) -> float:
        """How long a stretch of the bone near a point meets air or padding, in the plane of the film."""
        around = np.arange(-14, 14.1, 0.5)
        offsets = np.stack(np.meshgrid(around, around), -1)
        hu = self.head.hu(moved(point + offsets @ [FORWARD, UP], self.head_to_lps))
        cut = offsets[main_pieces(hu > _BONE_EDGE_HU) & ndimage.maximum_filter(hu < _AIR_EDGE_HU, 5)]
        return float(np.linalg.norm(np.ptp(cut, axis=0))) if len(cut) else 0.0

    def corner(self, point: np.ndarray, outward: np.ndarray) -> np.ndarray:
        """The part of the bone around a point that reaches farthest along `outward`."""
        along, across = np.arange(-8, 6.01, 0.5), np.arange(-10, 10.01, 0.5)
        shape = ndimage.gaussian_filter(self.block(point, outward, np.arange(-5.0, 5.1), along, across).max(0), 1)
        bone = main_pieces(shape > _BONE_EDGE_HU)
        edges = len(along) - 1 - bone[::-1].argmax(0)
        columns = np.flatnonzero(bone.any(0))
        if not len(columns) or edges[columns].max() == len(along) - 1:
            return point
        last, beyond = shape[edges[columns], columns], shape[edges[columns] + 1, columns]
        reach = along[edges[columns]] + 0.5 * (last - _BONE_EDGE_HU) / np.maximum(last - beyond, 1)
        # A rounded angle has no one farthest voxel, so all that come near count.
        middle = np.average(across[columns], weights=np.exp((reach - reach.max()) / 0.4))
        return point + np.interp(middle, across[columns], reach) * outward + middle * np.cross(_LEFT, outward)

    def snapped(self, point: np.ndarray, outward: np.ndarray, error_mm: float, *, tip: bool) -> np.ndarray:
        """Moves a point along `outward` onto the bone's edge in a thin slab, where nothing overlaps it.

        A `tip` may lie beside the slab, as an incisor's edge does, so the densest of a wider one counts.
        """
        along = np.arange(-5, 5.01, _STEP_MM)
        wide, across = (
            (np.arange(-6.0, 6.1), np.array([-1.0, 0, 1])) if tip else (np.array([-1.5, 0, 1.5]), np.zeros(1))
        )
        block = self.block(point, outward, wide, along, across)
        profile = block.max((0, 2)) if tip else block.mean((0, 2))
        fall = -ndimage.gaussian_filter1d(profile, 0.5 / _STEP_MM, order=1) / _STEP_MM
        shift = _peak(along, fall * np.exp(-0.5 * (along / (0.6 + 0.55 * error_mm)) ** 2))
        return point + shift * outward if np.interp(shift, along, fall) > _MIN_EDGE_HU_PER_MM else point


def _peak(positions: np.ndarray, scores: np.ndarray) -> float:
    """Between samples, by a parabola through the best three."""
    best = int(np.clip(scores.argmax(), 1, len(scores) - 2))
    before, at, after = scores[best - 1 : best + 2]
    bend = before - 2 * at + after
    offset = np.clip((before - after) / (2 * bend), -1, 1) if bend < 0 else 0
    return float(positions[best] + offset * (positions[1] - positions[0]))
