"""Writes the synthesis model's training pack."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.learning.pack import write_case
from synthceph.progress import Progress
from synthceph.public_data import PublicData
from synthceph.synthesis.teaching_heads import clean_head, drawn_head, sharpened_coarse_head

_SHARES = {"pcir": 0.33, "visible_female": 0.17, "edentulous": 0.2, "chapel_hill_8bit": 0.05}
_DRAWN_SHARE = 0.08
_COARSE_SHARE = 0.17
_CENTRES = 4000


def write_pack(data: PublicData, folder: Path, progress: Progress) -> None:
    packed = 0.0
    for name, head, share in _heads(data):
        progress(f"Packing {name}", packed)
        hu, spacing_mm = sitk.GetArrayFromImage(head), head.GetSpacing()[0]
        write_case(
            folder,
            name,
            hu=hu.round().astype(np.int16),
            spacing_mm=np.array(spacing_mm),
            weight=np.array(share),
            centres=_centres(hu, spacing_mm),
        )
        packed += share


def _heads(data: PublicData) -> Iterator[tuple[str, sitk.Image, float]]:
    for name, share in _SHARES.items():
        yield name, clean_head(sitk.ReadImage(data.head(name)), 0.75), share
    yield "drawn", drawn_head(sitk.ReadImage(data.dental_labels)), _DRAWN_SHARE
    coarse = data.coarse_heads(held_out=False)
    for path in coarse:
        yield path.name.split(".")[0], sharpened_coarse_head(sitk.ReadImage(path), 1.8), _COARSE_SHARE / len(coarse)


def _centres(hu: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Patches go mostly where the task is hard: to teeth, and to air with tissue all round it."""
    step = round(2 / spacing_mm)
    hu = hu[::step, ::step, ::step]
    enclosed = ndimage.gaussian_filter((hu > -500).astype(np.float32), 14 / (step * spacing_mm)) > 0.58
    kinds = [(hu > -500, 0.25), (hu > 300, 0.25), (hu > 1750, 0.2), ((hu < -500) & enclosed, 0.3)]
    rng = np.random.default_rng(0)
    chosen = [rng.choice(np.argwhere(mask), int(share * _CENTRES)) for mask, share in kinds if mask.any()]
    return (step * np.concatenate(chosen)).astype(np.int16)
