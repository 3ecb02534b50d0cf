"""Fills a fine grid from a coarse one whose axes are parallel to its own, a slice at a time."""

from collections.abc import Iterator

import numpy as np

from synthceph.imaging.geometry import Grid


class Enlarger:
    """The coarse grid's axes may be in another order, or run the other way."""

    def __init__(self, coarse: Grid, fine: Grid) -> None:
        to_coarse = (coarse.lps_to_index @ fine.index_to_lps)[2::-1]
        steps, offsets = to_coarse[:, 2::-1], to_coarse[:, 3]
        self._order = np.abs(steps).argmax(0)
        self._lengths = np.take(coarse.shape, self._order)
        self._positions = [
            offsets[source] + steps[source, axis] * np.arange(count)
            for axis, (source, count) in enumerate(zip(self._order, fine.shape, strict=True))
        ]

    def smooth(self, voxels: np.ndarray) -> Iterator[np.ndarray]:
        """Cubic interpolation, as three matrix products. Beyond the coarse grid, its border goes on."""
        voxels = voxels.transpose(self._order)
        down, rows, columns = map(_cubic_weights, self._positions, self._lengths)
        # A coarse slice serves several fine ones, so the last four stay at hand.
        window = np.zeros((4, len(rows), len(columns)), np.float32)
        held = [-1] * 4
        for weights in down:
            mix = np.zeros(4, np.float32)
            for source in np.flatnonzero(weights).tolist():
                if held[source % 4] != source:
                    held[source % 4] = source
                    taller = rows @ np.ascontiguousarray(voxels[source])
                    np.matmul(taller, columns.T, out=window[source % 4])
                mix[source % 4] = weights[source]
            yield (mix @ window.reshape(4, -1)).reshape(window.shape[1:])

    def blocky(self, voxels: np.ndarray, beyond: int) -> Iterator[np.ndarray]:
        """The nearest voxel's value. One array may be yielded several times, so it must not be changed."""
        padded = np.pad(voxels.transpose(self._order), 1, constant_values=beyond)
        down, rows, columns = (
            np.clip(np.round(at).astype(int) + 1, 0, length + 1)
            for at, length in zip(self._positions, self._lengths, strict=True)
        )
        held = None
        for source in down:
            if source != held:
                held, plane = source, padded[source].take(columns, 1).take(rows, 0)
            yield plane


def _cubic_weights(positions: np.ndarray, length: int) -> np.ndarray:
    """Keys' kernel with a = -0.6, a little crisper than Catmull-Rom."""
    taps = np.floor(positions)[:, None] + np.arange(-1, 3)
    far, a = np.abs(taps - positions[:, None]), -0.6
    kernel = np.where(far < 1, ((a + 2) * far - (a + 3)) * far**2 + 1, a * (far - 1) * (far - 2) ** 2)
    weights = np.zeros((len(positions), length), np.float32)
    np.add.at(weights, (np.arange(len(positions))[:, None], taps.clip(0, length - 1).astype(int)), kernel)
    return weights
