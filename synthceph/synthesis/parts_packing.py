"""Writes the parts model's training pack. Only one public head has labelled teeth, so most labels are partial."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.alignment.frankfort import paired_frame
from synthceph.imaging.drawing import drawn_head
from synthceph.imaging.geometry import Grid, box_around, moved
from synthceph.imaging.masks import main_pieces, without_specks
from synthceph.imaging.resampling import resampled, shrunk
from synthceph.learning.pack import Pack
from synthceph.progress import Progress
from synthceph.public_data import CREDITS, DRAWN_HEAD, PublicData, head_labels, mandible_mask
from synthceph.synthesis.parts_training import HEADS, MANDIBLE, OTHER, TASK, TEETH, TERRITORY_MM
from synthceph.synthesis.teaching_heads import clean_head

_SHARES = {"pcir": 0.13, "chapel_hill_8bit": 0.06, "visible_female": 0.07, "edentulous": 0.06}
_DRAWN_SHARE, _COARSE_SHARE = 0.16, 0.52
_CROWN_MM, _ROOT_MM = 7.5, 21


def pack_public(data: PublicData, pack: Pack, progress: Progress) -> None:
    labels = head_labels(held_out=False)
    for name, share in _SHARES.items():
        progress(f"Labelling {name}", 0)
        head = clean_head(data.read_head(name), 1.0)
        _add(
            pack,
            name,
            head,
            share,
            *_grown_from_points(head, {key: at for key, at in labels[name].items() if at is not None}),
        )

    painted = sitk.DICOMOrient(sitk.ReadImage(data.dental_labels), "LPS")
    head = shrunk(drawn_head(painted), 1.0)
    mandible, teeth = (
        resampled(
            Grid.of(painted).image(np.isin(sitk.GetArrayViewFromImage(painted), parts).astype(np.uint8)),
            Grid.of(head),
            0,
        )
        >= 0.5
        for parts in ((2, 5), (3, 4))
    )
    _add(pack, DRAWN_HEAD, head, _DRAWN_SHARE, mandible, teeth, np.zeros_like(teeth))

    coarse = data.coarse_heads(held_out=False)
    for done, path in enumerate(coarse):
        progress(f"Packing {path.name}", done / len(coarse))
        ct, mask = sitk.ReadImage(path), sitk.ReadImage(mandible_mask(path))
        box = Grid.of(mask).corners(sitk.GetArrayViewFromImage(mask) > 0)
        grid = Grid.covering(np.array([box.min(0) - [45, 35, 55], box.max(0) + [45, 120, 125]]), 1.8)
        head = grid.image(resampled(ct, grid, -1000, sitk.sitkBSpline))
        mandible = resampled(mask, grid, 0) > 0.47
        _add(pack, path.name.split(".")[0], head, _COARSE_SHARE / len(coarse), mandible, *_coarse_teeth(head, mandible))
    about = "With a mandible and crowns grown from model-labelled points: "
    pack.close(
        TASK, public=True, data=[CREDITS["coarse"], CREDITS[DRAWN_HEAD], *(about + CREDITS[name] for name in _SHARES)]
    )


def _grown_from_points(head: sitk.Image, points: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mandible by a watershed, the crowns as what is dense near the occlusal plane, and where roots may be."""
    grid, hu, pose = Grid.of(head), sitk.GetArrayFromImage(head), paired_frame(points)
    at = {name: moved(point, pose) for name, point in points.items()}
    x, y, z = np.moveaxis(moved(grid.centres(), pose).astype(np.float32), -1, 0)
    crowns = roots = np.zeros(hu.shape, bool)
    skull = (z > at["Or L"][2] + 3) | (y > at["Po L"][1] + 6) | ((abs(x) < 20) & (y > at["Go L"][1] - 5))
    skull |= (abs(x) < 28) & (z > at["ANS"][2] - 8) | (y < at["Or L"][1] + 12) & (z > at["ANS"][2] - 5)
    if "Ii" in at:
        front = (at["Ii"] + at.get("Is", at["Ii"])) / 2
        back = (at["Pop L"] + at["LMT"]) / 2 if "Pop L" in at else front + [0, 10, 0]
        above = z - front[2] - (y - front[1]) * (back[2] - front[2]) / (back[1] - front[1])
        arch = (y < back[1] + (22 if "Pop L" in at else 6)) & (abs(x) < 34)
        crowns = arch & (abs(above) < _CROWN_MM + (1.5 if "Pop L" in at else 3)) & (hu > 800)
        roots = arch & (abs(above) < _ROOT_MM) & (hu > 700) & (("Is" in at) | (above < 0))
        skull |= arch & (above > 0) & (abs(x) < 30)
    jaw = np.zeros(hu.shape, bool)
    for name in ("Me", "Pog", "Go L", "Go R"):
        jaw |= (x - at[name][0]) ** 2 + (y - at[name][1]) ** 2 + (z - at[name][2]) ** 2 < 7**2
    bone = (hu > 200) & ~crowns
    markers = grid.image(np.where(bone & jaw, 1, np.where(bone & skull, 2, 0)).astype(np.uint8))
    basins = sitk.MorphologicalWatershedFromMarkers(grid.image(-hu * bone), markers, markWatershedLine=False)
    mandible = main_pieces((sitk.GetArrayFromImage(basins) == 1) & bone)
    return without_specks(ndimage.binary_closing(mandible, iterations=3), 1, 20_000) & ~crowns, crowns, roots


def _coarse_teeth(head: sitk.Image, mandible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Crowns are the densest voxels just above the front of the mandible."""
    hu, step = sitk.GetArrayFromImage(head), head.GetSpacing()[0]
    z, y, _ = np.nonzero(mandible)
    front = mandible.copy()
    front[:, y.min() + round(45 / step) :] = False
    front[z.max() - round(20 / step) :] = False
    near = ndimage.distance_transform_edt(~front, step) < 22
    near[: z.min() + round(18 / step)] = False
    crowns = near & ~mandible & (hu > 1300)
    return crowns, (near & ~mandible | ndimage.maximum_filter(crowns, 2 * round(10 / step) + 1)) & (hu > 500)


def _territories(
    hu: np.ndarray, mandible: np.ndarray, teeth: np.ndarray, step_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each part with the soft tissue around it. A threshold draws the surface, and must not find a rind of skull."""
    box = box_around(mandible | teeth, 6)
    from_jaw, from_teeth = (
        ndimage.distance_transform_edt(~part[box], step_mm) if part.any() else np.inf for part in (mandible, teeth)
    )
    nearest = np.minimum(from_jaw, from_teeth)
    from_skull = ndimage.distance_transform_edt((hu[box] < 300) | (nearest < 2), step_mm)
    around = (nearest < TERRITORY_MM) & (nearest < from_skull - 1)
    grown = mandible.copy(), teeth.copy()
    grown[0][box] |= around & (from_jaw <= from_teeth)
    grown[1][box] |= around & (from_jaw > from_teeth)
    return grown


def _add(
    pack: Pack,
    name: str,
    head: sitk.Image,
    share: float,
    mandible: np.ndarray,
    teeth: np.ndarray,
    maybe_teeth: np.ndarray,
) -> None:
    hu = sitk.GetArrayFromImage(head)
    mandible, teeth = _territories(hu, mandible, teeth, head.GetSpacing()[0])
    allowed = np.where(teeth, 1 << TEETH, np.where(mandible, 1 << MANDIBLE, 1 << OTHER) | maybe_teeth << TEETH)
    rng = np.random.default_rng(0)
    centres = np.concatenate(
        [rng.choice(np.argwhere(mask), count) for mask, count in ((mandible | teeth, 700), (hu > 200, 300))]
    )
    arrays = {"hu": hu.astype(np.int16), "allowed": allowed.astype(np.uint8), "centres": centres.astype(np.int16)}
    pack.add(HEADS, name, spacing_mm=np.array(head.GetSpacing()[0]), weight=np.array(share), **arrays)
