"""Finds rough poses with no start: for each of many rotations, one FFT scores every shift."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.spatial.transform import Rotation

from synthceph.alignment.scans import Scan
from synthceph.imaging.geometry import Grid, affine, moved

_CELL_MM = 10.0
_USUAL_DEGREES = 32
_NEAR_DEGREES = 58  # Thirty about each axis comes to 56.
_REWARD = 0.2
_CHUNK = 8


def rotation_rounds() -> Iterator[np.ndarray]:
    """For a caller who goes on until satisfied: the usual poses, those that a true header allows, then all the rest."""
    fine, wide = _even_rotations(2400), _even_rotations(1300)
    degrees = np.degrees(fine.magnitude())
    yield np.concatenate([np.eye(3)[None], fine[degrees < _USUAL_DEGREES].as_matrix()])
    yield fine[(degrees >= _USUAL_DEGREES) & (degrees < _NEAR_DEGREES)].as_matrix()
    yield wide[np.degrees(wide.magnitude()) >= _NEAR_DEGREES].as_matrix()


def rough_poses(fixed: Scan, moving: Scan, rotations: np.ndarray, count: int) -> np.ndarray:
    """The `count` best maps from fixed to moving points, for scans whose values are alike where they match.

    A pose pays the squared difference where both scans reach, and earns a little where both have tissue.
    """
    fixed, moving = (scan.coarser(_CELL_MM / 2).smoothed(_CELL_MM / 2.5) for scan in (fixed, moving))
    tissue = fixed.grid.positions((fixed.values > 0.4).numpy())
    centre = (tissue.min(0) + tissue.max(0)) / 2
    reach = int(np.percentile(np.linalg.norm(tissue - centre, axis=1), 99) / _CELL_MM) + 1
    offsets = _CELL_MM * (np.indices([2 * reach + 1] * 3).reshape(3, -1).T[:, ::-1] - reach)
    ball = np.flatnonzero(np.linalg.norm(offsets, axis=1) <= reach * _CELL_MM)

    board = Grid.covering(moving.grid.corners((moving.values > 0.4).numpy()), _CELL_MM)
    # The margin holds the air beside the head, and keeps the circular correlation from wrapping onto it.
    shape = [next_fast_len(max(side + reach + 2, 2 * reach + 1), real=True) for side in board.shape]
    first = (np.array(board.size) - shape[::-1]) // 2
    cells = moved(np.indices(shape).reshape(3, -1).T[:, ::-1] + first, board.index_to_lps)
    values, seen = (part.reshape(shape).float() for part in moving.at(torch.from_numpy(cells).float()))
    partners = torch.stack([-(values**2) * seen, (2 + _REWARD) * values * seen, -seen])
    spectra = torch.fft.rfftn(partners, dim=(1, 2, 3))

    ball_offsets = torch.from_numpy(offsets[ball]).float()
    slots = torch.from_numpy(np.ravel_multi_index((offsets[ball, ::-1].T / _CELL_MM).astype(int), shape, mode="wrap"))
    peaks = []
    for chunk in torch.from_numpy(rotations).float().split(_CHUNK):
        values, seen = fixed.at(ball_offsets @ chunk + torch.from_numpy(centre).float())
        terms = torch.zeros(len(chunk), 3, len(cells))
        terms[..., slots] = torch.stack([seen.float(), values * seen, values**2 * seen], 1)
        products = torch.fft.rfftn(terms.unflatten(2, shape), dim=(2, 3, 4)).conj() * spectra
        peaks.append(torch.fft.irfftn(products.sum(1), shape, dim=(1, 2, 3)).flatten(1).max(1))
    scores, places = (torch.cat(part).numpy() for part in zip(*peaks, strict=True))
    best = np.argsort(-scores)[:count]
    return np.array([affine(rotations[index], cells[places[index]] - rotations[index] @ centre) for index in best])


def _even_rotations(count: int) -> Rotation:
    """Quaternions on a spiral with two irrational periods, which spreads them evenly."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.5337511687552043
    return Rotation.from_quat(
        np.column_stack([inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)])
    )
