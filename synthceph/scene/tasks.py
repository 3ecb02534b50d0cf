"""What the worker can be asked to do. Each task takes a progress callback, and values that `exchange` can pass."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import synthceph
from synthceph.alignment.template import template_head
from synthceph.ceph.files import export_tracing
from synthceph.ceph.state import from_state, passed, patient_of
from synthceph.cohort import cases_in, run_cases
from synthceph.demo import demo_zte
from synthceph.errors import SynthCephError
from synthceph.folders import RESULT_FILE, own_folder, read_result, staged, write_result
from synthceph.imaging import dicom_export
from synthceph.imaging.geometry import Grid
from synthceph.imaging.itk_files import read_own, write_image
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.provenance import synthetic_mark, with_marks_of
from synthceph.imaging.reading import read_image, read_volume
from synthceph.jobs import synthesis_job, tracing_job
from synthceph.progress import Progress
from synthceph.synthesis.parts import write_segmentation
from synthceph.synthesis.surfaces import surfaces_of, write_surfaces

Scan = dict[str, Any]
"""A volume node: its `image`, and the `warp` that its parent transforms make, if they are not linear."""


def synthesize(progress: Progress, zte: Scan, reference: Scan | None, **options: Any) -> dict[str, Any]:
    result = synthceph.synthesize(_image(zte), reference and _image(reference), progress=progress, **options)
    return vars(result) | {"surfaces": _meshes(result.surfaces)}


def segment(progress: Progress, volume: Scan, threshold: float) -> dict[str, Any]:
    result = synthceph.segment(_image(volume), threshold=threshold, progress=progress)
    return {"segmentation": result.labels, "surfaces": _meshes(result.surfaces)}


def compare(progress: Progress, candidate: Scan, reference: Scan, **options: Any) -> dict[str, Any]:
    result = synthceph.compare(_image(candidate), _image(reference), progress=progress, **options)
    return vars(result) | {"surface": _meshes({"surface": result.surface})["surface"]}


def export_synthesis(
    progress: Progress,
    volume: Scan,
    labels: Scan,
    output: Path,
    marks: dict[str, Any],
    source: Path | None,
    dicom: bool,
) -> Path:
    image, segmentation = _image(volume), _image(labels)
    folder = own_folder(output, marks["case"], marks["input_id"])
    with staged(folder) as stage:
        progress("Making surfaces", 0.1)
        write_surfaces(surfaces_of(segmentation, image, marks["bone_threshold_hu"]), stage, synthetic_mark(image))
        progress("Writing files", 0.6)
        write_segmentation(with_marks_of(image, segmentation), stage / "segmentation.seg.nrrd")
        if synthetic_mark(image):
            write_image(image, stage / "sycbct.nrrd")
            if dicom:
                dicom_export.write_volume(image, stage / "dicom", source)
        write_result(stage, marks)
    return folder


def open_synthesis(progress: Progress, folder: Path) -> dict[str, Any]:
    facts = read_result(folder)
    if "sycbct.nrrd" not in facts.get("files", ()):
        raise SynthCephError(f"{folder} has no {RESULT_FILE} from SynthCBCT.")
    progress("Reading the case", 0)
    volume, labels = read_volume(folder / "sycbct.nrrd"), read_volume(folder / "segmentation.seg.nrrd")
    return {
        "volume": volume,
        "uncertainty": read_own(folder / "uncertainty.nrrd") if "uncertainty.nrrd" in facts["files"] else None,
        "segmentation": labels,
        "surfaces": _meshes(surfaces_of(labels, volume, facts["bone_threshold_hu"])),
        "output_to_zte": None,
        "output_to_head": None,
        "facts": facts,
    }


def trace(progress: Progress, volume: Scan, **options: Any) -> dict[str, Any]:
    return passed(synthceph.trace(_image(volume), progress=progress, **options))


def export_traced(
    progress: Progress, traced: dict[str, Any], output: Path, marks: dict[str, Any], source: Path | None, dicom: bool
) -> Path:
    progress("Writing the report", 0.2)
    tracing = from_state(traced["state"], traced["cbct_lc"], traced.get("mip_lc"), traced["present"])
    folder = own_folder(output, marks["case"], marks["input_id"])
    with staged(folder) as stage:
        if dicom and tracing.spatial:
            dicom_export.write_films(tracing.films, tracing.origin.synthetic, stage / "dicom", source)
        export_tracing(tracing, stage, **marks)
    return folder


def cohort(progress: Progress, job: str, cases: Path, output: Path, **options: Any) -> list[dict[str, str]]:
    chosen = synthesis_job(**options) if job == "synth" else tracing_job(patient_of(options.pop("patient")), **options)
    return [asdict(outcome) for outcome in run_cases(chosen, cases_in(cases), output, progress)]


def demo(progress: Progress, zte: bool) -> sitk.Image:
    progress("Making the demo head", 0)
    return demo_zte() if zte else template_head()


def _image(scan: Scan) -> sitk.Image:
    image, warp = scan["image"], scan.get("warp")
    if not warp:
        return image
    image = read_image(image)
    field = Grid(warp["shifts"].shape[2::-1], warp["field_to_lps"]).place(sitk.GetImageFromArray(warp["shifts"], True))
    world = Grid(tuple(warp["size"]), warp["index_to_lps"]).place(sitk.Image(warp["size"], image.GetPixelID()))
    outside = float(sitk.GetArrayViewFromImage(image).min())
    return with_marks_of(
        image, sitk.Resample(image, world, sitk.DisplacementFieldTransform(field), sitk.sitkLinear, outside)
    )


def _meshes(meshes: dict[str, Mesh]) -> dict[str, dict[str, np.ndarray]]:
    return {
        name: vars(mesh) | {"normals": mesh.point_normals().astype(np.float32)}
        for name, mesh in meshes.items()
        if name != "bone"
    }
