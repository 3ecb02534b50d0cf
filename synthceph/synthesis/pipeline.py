"""`synthceph.synthesize`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch

from synthceph.alignment.pose import Pose, template_pose
from synthceph.alignment.rigid import register
from synthceph.errors import SynthCephError
from synthceph.imaging.enlarging import Enlarger
from synthceph.imaging.geometry import Grid, Matrix, as_transform, checked_rigid, moved, nearest_rotation
from synthceph.imaging.greys import AIR_HU, UNSCANNED_HU
from synthceph.imaging.itk_files import decimal_points, write_image
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.provenance import marked
from synthceph.imaging.reading import Source, read_volume
from synthceph.learning.model_files import ready_model
from synthceph.progress import Progress, silent, within
from synthceph.synthesis.false_bone import clear_border, clear_doubtful_islands
from synthceph.synthesis.inference import linear_hu, network_hu
from synthceph.synthesis.parts import BONE_THRESHOLD_HU
from synthceph.synthesis.segmentation import Parts, Segmentation
from synthceph.synthesis.surfaces import SKIN_HU
from synthceph.synthesis.training import NETWORKS, SPACING_MM, TASK
from synthceph.synthesis.zte import Zte

LINEAR = "linear"
OUTPUT_MM = 0.3
_CONTEXT_MM = 15


@dataclass(frozen=True)
class Synthesis:
    volume: sitk.Image  # HU. Air is -1000, and what the MRI did not cover is -1024.
    uncertainty: sitk.Image | None  # The expected error in HU, on a coarser grid.
    segmentation: sitk.Image
    surfaces: dict[str, Mesh]
    output_to_zte: Matrix
    output_to_head: Matrix | None  # To the standard pose, if the head's pose was found.
    facts: dict[str, Any]

    @property
    def transform(self) -> sitk.AffineTransform:
        """From points of the result to points of the ZTE, as `sitk.Resample` takes it."""
        return as_transform(self.output_to_zte)

    @decimal_points()
    def save(self, folder: Path) -> None:
        with ThreadPoolExecutor(1) as pool:
            segmented = pool.submit(Segmentation(self.segmentation, self.surfaces).save, folder)
            write_image(self.volume, folder / "sycbct.nrrd")
            if self.uncertainty is not None:
                write_image(self.uncertainty, folder / "uncertainty.nrrd")
            sitk.WriteTransform(self.transform, folder / "zte_to_result.tfm")
            if self.output_to_head is not None:
                sitk.WriteTransform(as_transform(np.linalg.inv(self.output_to_head)), folder / "standard_pose.tfm")
            segmented.result()


def synthesize(
    zte: Source,
    reference: Source | None = None,
    *,
    transform: Matrix | None = None,
    refine: bool = True,
    standard_pose: bool = False,
    threshold: float = BONE_THRESHOLD_HU,
    model: Path | str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Synthesis:
    """Makes a synthetic CBCT of a ZTE MRI, with its segmentation and surfaces.

    The result overlays the ZTE. With a `reference` CBCT it is registered to that, and lies on its grid: `transform`,
    from reference to ZTE points, is then a start, or the finished fit if `refine` is off. With `standard_pose` the
    head stands upright instead. `model` is a model folder, or "linear" for the classical mapping. `force` accepts a
    volume that does not look like a ZTE.
    """
    if reference is not None and standard_pose:
        raise SynthCephError("The result lies either on the reference or in the standard pose. Choose one.")
    progress("Correcting the bias field", 0)
    network, card = (None, None) if model == LINEAR else ready_model(model, TASK, NETWORKS)
    spacing_mm = card.preprocessing["spacing_mm"] if card else SPACING_MM
    stored = read_volume(zte)
    scan = Zte.of(stored, spacing_mm)
    if (objection := scan.objection()) and not force:
        raise SynthCephError(f"The volume does not look like a ZTE MRI: {objection}. If it is one, force the run.")
    pose = _pose(scan, needed=standard_pose)
    facts: dict[str, Any] = {
        "synthetic": True,
        "model": card.identity if card else "linear mapping",
        "trained_on_simulated_zte": bool(card and card.training.get("simulated")),
        "forced_past": objection,
        "bone_threshold_hu": threshold,
    }

    output_to_zte = np.linalg.inv(pose.lps_to_head) if pose and standard_pose else np.eye(4)
    target = None if reference is None else read_volume(reference)
    if target is not None and transform is not None and not refine:
        output_to_zte = checked_rigid(np.asarray(transform, float))
    elif target is not None:
        fit = register(stored, target, start=transform, progress=within(progress, 0.1, 0.3))
        output_to_zte = fit.fixed_to_moving
        facts["registration"] = {"disagreement_mm": fit.disagreement_mm, "sharpness": fit.sharpness}
    fine, working = grids(
        scan, pose, output_to_zte, None if target is None else Grid.of(target), spacing_mm, upright=standard_pose
    )
    signal, covered, head = scan.on(working.moved(output_to_zte))

    tensors, error = (torch.from_numpy(signal), torch.from_numpy(head)), None
    if network and card:
        hu, error, plan = network_hu(network, card.preprocessing, *tensors, within(progress, 0.3, 0.6))
        facts["device"] = plan.device.description
    else:
        hu = linear_hu(*tensors)
    clear_border(hu.numpy(), covered)
    if error is not None:
        clear_doubtful_islands(hu.numpy(), error.numpy(), covered)

    progress("Segmenting", 0.6)
    with ThreadPoolExecutor(1) as pool:
        enlarging = pool.submit(_enlarged, hu.numpy(), covered, working, fine)
        parts = Parts.of(hu.numpy(), working, threshold)
        volume = marked(enlarging.result(), facts["model"])
        progress("Making surfaces", 0.8)
        labelling = pool.submit(parts.labels_on, volume, threshold, SKIN_HU)
        surfaces = parts.surfaces()
    uncertainty = (
        None if error is None else marked(working.image(error.clamp(max=2000).round().short().numpy()), facts["model"])
    )
    output_to_head = pose.lps_to_head @ output_to_zte if pose else None
    return Synthesis(volume, uncertainty, labelling.result(), surfaces, output_to_zte, output_to_head, facts)


def grids(
    scan: Zte,
    pose: Pose | None,
    output_to_zte: Matrix,
    reference: Grid | None,
    spacing_mm: float,
    *,
    upright: bool = False,
) -> tuple[Grid, Grid]:
    """The result's grid, and the network's, whose axes are parallel to it but ordered as an upright head's."""
    zte_to_output = np.linalg.inv(output_to_zte)
    output_to_head = (pose.lps_to_head if pose else np.eye(4)) @ output_to_zte
    along = reference or Grid.of(scan.image).moved(zte_to_output)
    axes = np.eye(3) if upright else along.upright_axes(output_to_head)
    axes = axes if reference else nearest_rotation(axes)

    inside = scan.coarse.grid.positions(scan.head)
    if pose:
        inside = pose.above_shoulders(inside)
    inside = moved(inside, zte_to_output)
    if reference:
        inside = inside[reference.holds(inside, _CONTEXT_MM)]
    if not len(inside):
        raise SynthCephError("Under this transform the head lies outside the reference.")
    working = scan.coarse.grid.moved(zte_to_output).regridded(inside, spacing_mm, axes)
    return reference or Grid.covering(working.corners(), OUTPUT_MM, axes), working


def _pose(scan: Zte, *, needed: bool) -> Pose | None:
    """A scan of a small part of the head may have no pose that can be found. Its header then says which way is up."""
    try:
        return template_pose(scan.coarse, shows_bone=False)
    except SynthCephError:
        if needed:
            raise SynthCephError("The standard pose was not found: the MRI shows too little of a head.") from None
        return None


def _enlarged(hu: np.ndarray, covered: np.ndarray, working: Grid, fine: Grid) -> sitk.Image:
    volume, voxels = fine.blank(sitk.sitkInt16)
    enlarger = Enlarger(working, fine)
    ceilings = enlarger.blocky(np.where(covered, np.int16(3071), np.int16(UNSCANNED_HU)), UNSCANNED_HU)
    # The offset makes the cast, which truncates, round instead.
    for plane, greys, ceiling in zip(voxels, enlarger.smooth(hu + np.float32(0.5 - AIR_HU)), ceilings, strict=True):
        plane[:] = greys.clip(0, 5000, out=greys)
        plane += AIR_HU
        np.minimum(plane, ceiling, out=plane)
    return volume
