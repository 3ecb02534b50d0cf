"""Connected pieces of a mask."""

import numpy as np
from scipy import ndimage


def pieces_of_at_least(mask: np.ndarray, voxels: float) -> np.ndarray:
    labels, sizes = _pieces(mask)
    return (sizes >= max(voxels, 1))[labels]


def main_pieces(mask: np.ndarray, share: float = 1.0) -> np.ndarray:
    """The largest piece, with any that has at least `share` of its size."""
    labels, sizes = _pieces(mask)
    return (sizes >= max(share * sizes.max(), 1))[labels]


def pieces_lacking(mask: np.ndarray, scores: np.ndarray, mean: float) -> np.ndarray:
    """The pieces whose mean score is no more than `mean`. There is one score for each voxel of the mask."""
    labels, sizes = _pieces(mask)
    lacking = np.bincount(labels[mask], scores, len(sizes)) <= mean * sizes
    return lacking[labels] & mask


def body(tissue: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The patient without a couch, pillow or chin rest, and with a margin that keeps the skin's soft edge."""
    thin, gap, margin = (tuple(2 * np.ceil(mm / spacing[::-1] - 0.25).astype(int) + 1) for mm in (2.0, 24.0, 8.0))
    thick = ndimage.minimum_filter(tissue, thin)
    labels, sizes = _pieces(thick)
    main = (sizes >= max(0.5 * sizes.max(), 1))[labels]
    # The tip of the nose hangs on walls as thin as a couch, so pieces that lie mostly near the main one count too.
    near = np.bincount(labels[thick & ndimage.maximum_filter(main, gap)], minlength=len(sizes)) > 0.5 * sizes
    bulk = ndimage.maximum_filter(near[labels], margin)
    return bulk | enclosed(bulk)


def enclosed(mask: np.ndarray) -> np.ndarray:
    """Voxels with the mask on both sides of them along at least two axes, as in a sinus or the airway."""
    sides = np.zeros(mask.shape, np.uint8)
    for axis in range(3):
        ahead = np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
        sides += np.logical_or.accumulate(mask, axis) & ahead
    return sides >= 2


def without_specks(mask: np.ndarray, speck: float, cavity: float) -> np.ndarray:
    """Drops the pieces smaller than `speck` voxels, and fills the closed cavities smaller than `cavity`."""
    solid = np.pad(pieces_of_at_least(mask, speck), 1)
    return ~pieces_of_at_least(~solid, min(cavity, solid.size - mask.size))[1:-1, 1:-1, 1:-1]


def _pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, count = ndimage.label(mask)
    return labels, np.bincount(labels[mask], minlength=count + 1)
