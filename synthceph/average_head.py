"""Builds the head template from the public training heads and their mirror images. Give it the data folder."""

import json
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.interpolate import RBFInterpolator

from synthceph.alignment.frankfort import paired_frame
from synthceph.alignment.template import HEAD_FILE, POINTS_FILE
from synthceph.imaging.geometry import Grid, Matrix, moved
from synthceph.imaging.greys import AIR_HU, SOFT_HU
from synthceph.imaging.masks import main_pieces
from synthceph.imaging.resampling import shrunk
from synthceph.progress import Progress
from synthceph.public_data import DRAWN_HEAD, Labels, PublicData, head_labels
from synthceph.synthesis.teaching_heads import clean_head

_BOX = np.array([[-88.0, -36, -130], [88, 198, 106]])
_SAY = {
    "pcir": (2, 3, 1.5),
    "chapel_hill_8bit": (1, 0.5, 1),
    "visible_female": (1, 0, 0.7),
    "edentulous": (1, 0, 0),
    DRAWN_HEAD: (0, 1.5, 0),
}
"""Each head's weight in the face and neck, in the mouth, and in the vault, as far as it shows them well."""
_MIRROR = np.diag([-1.0, 1, 1, 1])
_ROUNDS = 3
_RAGGED_SLICES = 8  # At the bottom, where the scans end at different heights.


def write_template(data: PublicData, progress: Progress) -> None:
    labels = {name: {key: at for key, at in points.items() if at is not None} for name, points in _labels().items()}
    poses = {name: paired_frame(points) for name, points in labels.items()}
    shape = _mean_shape([{key: moved(at, poses[name]) for key, at in labels[name].items()} for name in labels])
    grid = Grid.covering(_BOX, 1.0)
    mouth = _mouth(grid, shape)
    vault = np.clip(grid.centres()[..., 2] / 30, 0, 1)
    heads: list[np.ndarray] = []
    weights = []
    for name, (in_face, in_mouth, in_vault) in _SAY.items():
        progress(f"Warping {name}", 0.3 * len(heads) / len(_SAY))
        head = clean_head(data.read_head(name), 0.8)
        warp = _thin_plate(grid, shape, labels[name], poses[name])
        heads.append(_warped(head, warp, grid))
        covered = ndimage.gaussian_filter(_warped(head * 0 + 1, warp, grid, outside=0), 2) > 0.98
        below = (in_face + (in_mouth - in_face) * mouth) * ndimage.gaussian_filter(covered * 1.0, 2) ** 4
        weights.append((below * (1 - vault) + in_vault * vault).astype(np.float32))

    aligned = heads
    for done in range(_ROUNDS):
        progress("Sharpening the average", 0.3 + 0.7 * done / _ROUNDS)
        mean = _average(aligned, weights)
        aligned = [_matched(head, mean, weight, grid) for head, weight in zip(heads, weights, strict=True)]
    HEAD_FILE.parent.mkdir(parents=True, exist_ok=True)
    template = grid.image(_crisp(_average(aligned, weights)))[:, :, _RAGGED_SLICES:]
    sitk.WriteImage(template, HEAD_FILE, useCompression=True, compressionLevel=9)
    rows = [f"  {json.dumps(name)}: {(at.round(1) + 0.0).tolist()}" for name, at in shape.items()]
    POINTS_FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")


def _labels() -> dict[str, Labels]:
    return {name: points for name, points in head_labels(held_out=False).items() if name in _SAY}


def _mean_shape(shapes: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Symmetric, and taken from the heads that have teeth, as a toothless face is collapsed."""
    toothed = [shape for shape in shapes if "Is" in shape]
    names = dict.fromkeys(name for shape in toothed for name in shape)
    mean = {name: np.mean([shape[name] for shape in toothed if name in shape], 0) for name in names}
    other_side = str.maketrans("LR", "RL")
    return {
        name: (at + moved(mean[name[:-1] + name[-1].translate(other_side) if " " in name else name], _MIRROR)) / 2
        for name, at in mean.items()
    }


def _mouth(grid: Grid, shape: dict[str, np.ndarray]) -> np.ndarray:
    points = grid.centres()
    centre = (shape["Is"] + shape["Pop L"] + shape["Pop R"]) / 3
    return np.clip(5 * (1.1 - np.linalg.norm((points - centre) / [40, 36, 27], axis=-1)), 0, 1)


def _thin_plate(
    grid: Grid, shape: dict[str, np.ndarray], points: dict[str, np.ndarray], pose: Matrix
) -> sitk.Transform:
    """From the template to one head. Far from the face, where no point lies, the warp is rigid."""
    names = [name for name in points if name in shape]
    anchors = np.array([[x, y, z] for x in (-90.0, 90) for y in (30, 200) for z in (-130, 100)])
    sources = np.vstack([[shape[name] for name in names], anchors])
    targets = np.vstack([[points[name] for name in names], moved(anchors, np.linalg.inv(pose))])
    coarse = Grid.covering(grid.corners(), 4.0)
    at = coarse.centres().reshape(-1, 3)
    shifts = RBFInterpolator(sources, targets, kernel="linear", degree=1, smoothing=1.0)(at) - at
    field = sitk.GetImageFromArray(shifts.reshape(*coarse.shape, 3), isVector=True)
    return sitk.DisplacementFieldTransform(coarse.place(field))


def _warped(image: sitk.Image, warp: sitk.Transform, grid: Grid, outside: float = AIR_HU) -> np.ndarray:
    like = grid.image(np.zeros(grid.shape, np.float32))
    return sitk.GetArrayFromImage(sitk.Resample(image, like, warp, sitk.sitkLinear, outside))


def _average(heads: list[np.ndarray], weights: list[np.ndarray]) -> np.ndarray:
    total = np.sum([head * weight for head, weight in zip(heads, weights, strict=True)], 0)
    weight = np.sum(weights, 0)
    return ((total + total[..., ::-1] + 1e-3 * AIR_HU) / (weight + weight[..., ::-1] + 1e-3)).astype(np.float32)


def _matched(head: np.ndarray, mean: np.ndarray, weight: np.ndarray, grid: Grid) -> np.ndarray:
    """Bends `head` onto `mean`, coarse to fine. Where the head has no say, the two are made alike."""
    alike = np.where(weight > 0.2, head, mean)
    field = None
    for spacing_mm, steps in ((6, 40), (3, 30), (2, 15)):
        fixed, moving = (shrunk(grid.image(part.clip(AIR_HU, 1200)), spacing_mm) for part in (mean, alike))
        demons = sitk.FastSymmetricForcesDemonsRegistrationFilter()
        demons.SetNumberOfIterations(steps)
        demons.SetStandardDeviations(1.2)
        field = demons.Execute(fixed, moving, *([sitk.Resample(field, fixed)] if field else []))
    return _warped(grid.image(head), sitk.DisplacementFieldTransform(field), grid)


def _crisp(hu: np.ndarray) -> np.ndarray:
    """Averaging blurs every edge, and a tone curve restores them. Its flat parts also keep the file small."""
    sharp = hu + 0.6 * (hu - ndimage.gaussian_filter(hu, 1.2))
    curve = [(-680, AIR_HU), (-250, SOFT_HU), (170, SOFT_HU), (900, 1150), (2200, 2500)]
    crisp = (np.interp(sharp, *np.transpose(curve)) / 20).round().astype(np.int16) * 20
    return np.where(main_pieces(crisp > AIR_HU), crisp, np.int16(AIR_HU))


if __name__ == "__main__":
    write_template(PublicData(Path(sys.argv[1])), lambda stage, fraction: print(stage))
