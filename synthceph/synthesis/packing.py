"""Writes the synthesis model's training pack, from the public CTs or from a clinic's own pairs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.alignment.mandible import fit_mandible
from synthceph.alignment.rigid import fine_scan, register
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid
from synthceph.imaging.greys import AIR_HU
from synthceph.imaging.masks import enclosed
from synthceph.imaging.reading import case_name, paired_scans, read_volume
from synthceph.imaging.resampling import resampled
from synthceph.learning.pack import HELD_OUT, Pack, is_held_out
from synthceph.progress import Progress
from synthceph.public_data import CREDITS, DRAWN_HEAD, HELD_OUT_HEAD, PublicData
from synthceph.synthesis.parts import MANDIBLE
from synthceph.synthesis.segmentation import Parts
from synthceph.synthesis.simulated_scan import simulated_scan
from synthceph.synthesis.teaching_heads import clean_head, sharpened_coarse_head
from synthceph.synthesis.training import HEADS, PAIRS, SPACING_MM, TASK
from synthceph.synthesis.zte import Zte

_SHARES = {"pcir": 0.33, "visible_female": 0.17, "edentulous": 0.2, "chapel_hill_8bit": 0.05}
_DRAWN_SHARE = 0.08
_COARSE_SHARE = 0.17
_CENTRES = 4000
_SAME_POSTURE_MM = 0.7


def pack_public(data: PublicData, pack: Pack, progress: Progress) -> None:
    packed = 0.0
    for name, head, share in _heads(data):
        progress(f"Packing {name}", packed)
        _add(pack, HEADS, name, sitk.GetArrayFromImage(head), head.GetSpacing()[0], share)
        packed += share
    head = clean_head(data.read_head(HELD_OUT_HEAD), SPACING_MM)
    signal, covered, _ = Zte.of(simulated_scan(head), SPACING_MM).on(Grid.of(head))
    _add_pair(pack, HELD_OUT, HELD_OUT_HEAD, signal, sitk.GetArrayFromImage(head), covered)
    pack.close(
        TASK, public=True, data=["ZTE simulated from: " + CREDITS[name] for name in (*_SHARES, DRAWN_HEAD, "coarse")]
    )


def pack_clinic(folder: Path, pack: Pack, progress: Progress) -> None:
    """A pair that does not register is left out, and the pack says so."""
    patients = paired_scans(folder, "zte", "cbct")
    packed, notes = 0, []
    for number, (name, zte, cbct) in enumerate(patients):
        progress(f"Registering pair {number + 1} of {len(patients)}", number / len(patients))
        try:
            pair = _registered(read_volume(zte), read_volume(cbct))
        except SynthCephError as error:
            progress(f"Left out {name}: {error}", number / len(patients))
            notes.append(f"Pair {number + 1} was left out, as it could not be read or registered")
            continue
        _add_pair(pack, HELD_OUT if is_held_out(packed) else PAIRS, str(number), *pair)
        packed += 1
    if packed < 2:
        raise SynthCephError(
            f"Training needs at least two pairs that register, as one is held out. There are {packed}."
        )
    pack.close(TASK, public=False, data=[f"{packed} of a clinic's own pairs, of which one in five is held out", *notes])


def _heads(data: PublicData) -> Iterator[tuple[str, sitk.Image, float]]:
    for name, share in _SHARES.items():
        yield name, clean_head(data.read_head(name), 0.75), share
    yield DRAWN_HEAD, data.read_head(DRAWN_HEAD), _DRAWN_SHARE
    coarse = data.coarse_heads(held_out=False)
    for path in coarse:
        yield case_name(path), sharpened_coarse_head(sitk.ReadImage(path), 1.8), _COARSE_SHARE / len(coarse)


def _registered(zte: sitk.Image, cbct: sitk.Image) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corrected ZTE and the CBCT's HU on one grid, and where the two can be trusted to show the same tissue."""
    cbct_to_zte = register(zte, cbct).fixed_to_moving
    parts, head = Parts.of_scan(cbct)
    grid, hu = parts.grid, parts.hu
    signal, covered, _ = Zte.of(zte, SPACING_MM).on(grid.moved(cbct_to_zte))
    trusted = covered & head.coarse.on(grid)[1].numpy()
    mandible = parts.labels == MANDIBLE.label
    if mandible.any():
        jaw = fit_mandible(fine_scan(zte), fine_scan(cbct), parts.mask(MANDIBLE.label), cbct_to_zte)
        if jaw.shift_mm > _SAME_POSTURE_MM:
            # The jaw takes its own fit. The lips, tongue and lower teeth around it follow neither fit surely.
            with_jaw = grid.moved(np.linalg.inv(jaw.fixed_to_moving) @ cbct_to_zte)
            from_jaw = resampled(parts.mask(MANDIBLE.label), with_jaw, 0)
            reach_mm = ndimage.distance_transform_edt(from_jaw < 0.5, SPACING_MM)
            hu = np.where(reach_mm < 3, resampled(grid.image(hu), with_jaw, AIR_HU), hu)
            trusted &= (reach_mm < 3) | (reach_mm > 15 + jaw.shift_mm)
    return signal, hu, trusted & ~_posture_differs(signal, hu)


def _posture_differs(signal: np.ndarray, hu: np.ndarray) -> np.ndarray:
    """Around any lump of tissue in one scan that is air in the other, as where the neck or the tongue lay elsewhere."""
    clash = ((signal > 0.8) & (hu < -700)) | ((signal < 0.3) & (abs(hu) < 150))
    return ndimage.maximum_filter(ndimage.minimum_filter(clash, 3), 13)


def _add_pair(pack: Pack, group: str, name: str, signal: np.ndarray, hu: np.ndarray, trusted: np.ndarray) -> None:
    tissue = hu > AIR_HU / 2
    scored = trusted & (tissue | enclosed(tissue))
    _add(pack, group, name, hu, SPACING_MM, 1.0, zte=signal.astype(np.float16), trusted=trusted, scored=scored)


def _add(
    pack: Pack, group: str, name: str, hu: np.ndarray, spacing_mm: float, weight: float, **more: np.ndarray
) -> None:
    arrays = {"hu": hu.round().astype(np.int16), "centres": _centres(hu, spacing_mm)}
    pack.add(group, name, spacing_mm=np.array(spacing_mm), weight=np.array(weight), **arrays, **more)


def _centres(hu: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Patches go mostly where the task is hard: to teeth, and to air with tissue all round it."""
    step = round(2 / spacing_mm)
    hu = hu[::step, ::step, ::step]
    surrounded = ndimage.gaussian_filter((hu > -500).astype(np.float32), 14 / (step * spacing_mm)) > 0.58
    kinds = [(hu > -500, 0.25), (hu > 300, 0.25), (hu > 1750, 0.2), ((hu < -500) & surrounded, 0.3)]
    rng = np.random.default_rng(0)
    chosen = [rng.choice(np.argwhere(mask), int(share * _CENTRES)) for mask, share in kinds if mask.any()]
    return (step * np.concatenate(chosen)).astype(np.int16)
