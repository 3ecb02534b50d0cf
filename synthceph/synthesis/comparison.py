"""`synthceph.compare`: a syCBCT against a real CBCT, inside the field of view that they share."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.alignment.head import Head
from synthceph.alignment.mandible import fit_mandible
from synthceph.alignment.rigid import fine_scan, register
from synthceph.errors import SynthCephError
from synthceph.imaging.enlarging import Enlarger
from synthceph.imaging.geometry import Grid, Matrix, box_around, moved
from synthceph.imaging.masks import without_specks
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.provenance import synthetic_mark
from synthceph.imaging.reading import Source, read_volume
from synthceph.imaging.resampling import resampled, shrunk
from synthceph.progress import Progress, silent
from synthceph.synthesis.metrics import psnr, signed_distances, ssim_map
from synthceph.synthesis.parts import BONE_THRESHOLD_HU, MANDIBLE
from synthceph.synthesis.segmentation import Parts
from synthceph.synthesis.surfaces import CAVITY_MM3, SKIN_HU, SPECK_MM3

Planes = dict[str, np.ndarray]
"""`axial` and `coronal`, each a point and a normal in LPS. The normals point up and forward."""

TISSUES = ("air", "soft tissue", "hard tissue")
# In the head's frame: through the bite, and between the mental and mandibular foramina.
_PLANES = {"axial": np.array([[0.0, 20, -75], [0, 0, 1]]), "coronal": np.array([[0.0, 38, -75], [0, -1, 0]])}
_BORDER_MM = 4


@dataclass(frozen=True)
class Comparison:
    figures: dict[str, float | str | None]
    surface: Mesh  # The candidate's bone, in the reference's space.
    deviation_mm: np.ndarray  # At its points. Positive where it lies outside the reference's bone.
    planes: Planes


def compare(
    candidate: Source,
    reference: Source,
    *,
    aligned: bool = False,
    planes: Planes | None = None,
    progress: Progress = silent,
) -> Comparison:
    """The candidate is registered to the reference first, unless the two are `aligned` already."""
    candidate, reference = read_volume(candidate), read_volume(reference)
    to_candidate = (
        np.eye(4) if aligned else register(candidate, reference, start=np.eye(4), progress=progress).fixed_to_moving
    )

    progress("Segmenting the reference", 0.2)
    parts, truth = Parts.of_scan(reference)
    own, grid = Head.of(candidate), parts.grid
    common = (truth.coarse.on(grid)[1] & own.coarse.on(grid.moved(to_candidate))[1]).numpy()
    if not (common & (parts.hu > BONE_THRESHOLD_HU)).any():
        raise SynthCephError("The two volumes have no bone in a common field of view.")
    figures: dict[str, float | str | None] = {
        "synthetic": synthetic_mark(candidate),
        "grey matching": f"candidate: {_matching(own)}; reference: {_matching(truth)}",
    }

    progress("Comparing grey values", 0.4)
    around_patient = resampled(truth.coarse.grid.image(truth.patient.astype(np.uint8)), grid, 0) > 0.5
    figures |= _grey_figures(own, truth, to_candidate, common & around_patient, grid)

    progress("Comparing surfaces", 0.7)
    small, inner = (
        shrunk(candidate, grid.spacing[0]),
        ndimage.minimum_filter(common, round(2 * _BORDER_MM / grid.spacing[0]), mode="constant"),
    )
    ours = bone_surface(
        own.hu_of(resampled(small, grid.moved(to_candidate), own.scale.air)), common & around_patient, grid
    )
    theirs = bone_surface(parts.hu, common, grid)
    outward, inward = signed_distances(ours.points, theirs), signed_distances(theirs.points, ours)
    points = np.vstack([ours.points, theirs.points])
    counted = _at(inner, grid, points)
    axes = truth.pose.lps_to_head[:3, :3]
    planes = {
        name: np.array([truth.pose.to_lps(point), normal @ axes]) for name, (point, normal) in _PLANES.items()
    } | (planes or {})
    above, ahead = ((points - planes[name][0]) @ planes[name][1] > 0 for name in _PLANES)
    regions = {"overall": counted, "maxilla": above, "mandible": ~above, "anterior": ahead, "posterior": ~ahead}
    distances = np.concatenate([outward, inward])
    figures |= {f"surface RMS {name} (mm)": _rms(distances[region & counted]) for name, region in regions.items()}

    if (mandible := (parts.labels == MANDIBLE.label) & inner).any():
        progress("Fitting the mandible", 0.9)
        jaw = fit_mandible(fine_scan(candidate), fine_scan(reference), parts.mask(MANDIBLE.label), to_candidate)
        on_jaw = theirs.points[_at(ndimage.maximum_filter(mandible, 3), grid, theirs.points)]
        refitted = signed_distances(moved(on_jaw, np.linalg.inv(to_candidate) @ jaw.fixed_to_moving), ours)
        figures |= {
            "jaw shift (mm)": jaw.shift_mm,
            "jaw turn (deg)": jaw.turn_degrees,
            "surface RMS mandible after its own fit (mm)": _rms(refitted),
        }
    # The faces that close the surface at the border of the field show no anatomy.
    shown = counted[ours.triangles].all(1)
    return Comparison(figures, Mesh(ours.points, ours.triangles[shown]), outward * counted[: len(outward)], planes)


def _matching(head: Head) -> str:
    if head.is_hu:
        return "HU as stored"
    air, soft, bone = vars(head.scale).values()
    return f"air {air:.0f}, soft tissue {soft:.0f} and dense bone {bone:.0f} mapped to -1000, 40 and 1400 HU"


def _grey_figures(
    own: Head, truth: Head, to_candidate: Matrix, region: np.ndarray, grid: Grid
) -> dict[str, float | None]:
    """On the reference's own slices, by the tissue that the reference shows."""
    fine = Grid.of(truth.image)
    sums = np.zeros((4, len(TISSUES)))
    slices = zip(sitk.GetArrayViewFromImage(truth.image), Enlarger(grid, fine).blocky(region, 0), strict=True)
    for index, (greys, counted) in enumerate(slices):
        if counted.any():
            box = box_around(counted[None], 3)[1:]
            plane = fine.part((slice(index, index + 1), *box)).moved(to_candidate)
            theirs, ours = (
                truth.hu_of(greys[box]).clip(max=3000),
                own.hu_of(resampled(own.image, plane, own.scale.air)[0]).clip(max=3000),
            )
            counted = counted[box]
            tissue, miss = np.digitize(theirs[counted], [SKIN_HU, BONE_THRESHOLD_HU]), (ours - theirs)[counted]
            terms = (None, abs(miss), miss**2, ssim_map(ours, theirs)[counted])
            sums += [np.bincount(tissue, term, len(TISSUES)) for term in terms]
    figures: dict[str, float | None] = {}
    for name, (count, misses, squares, likeness) in zip(
        (*TISSUES, "all"), np.vstack([sums.T, sums.sum(1)]), strict=True
    ):
        values = (misses / count, psnr(squares / count), likeness / count) if count else (None, None, None)
        figures |= dict(zip((f"MAE {name} (HU)", f"PSNR {name} (dB)", f"SSIM {name}"), values, strict=True))
    return figures


def bone_surface(hu: np.ndarray, region: np.ndarray, grid: Grid) -> Mesh:
    solid = without_specks(
        (hu > BONE_THRESHOLD_HU) & region, SPECK_MM3 / grid.spacing.prod(), CAVITY_MM3 / grid.spacing.prod()
    )
    if not solid.any():
        raise SynthCephError("The candidate shows no bone in the common field of view.")
    return Mesh.around(solid, hu - BONE_THRESHOLD_HU, grid)


def _at(mask: np.ndarray, grid: Grid, points: np.ndarray) -> np.ndarray:
    indices = np.round(moved(points, grid.lps_to_index)).astype(int).clip(0, np.array(grid.size) - 1)
    return mask[tuple(indices.T[::-1])]


def _rms(distances: np.ndarray) -> float | None:
    return float(np.sqrt(np.mean(distances**2))) if len(distances) else None
