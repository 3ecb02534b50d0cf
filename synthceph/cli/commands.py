"""One function for each command. Each imports what it needs, so that `measure` and `train` load nothing more."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import synthceph
from synthceph.errors import SynthCephError, explained
from synthceph.folders import staged, staged_file
from synthceph.progress import Progress, silent
from synthceph.tables import Row, write_csv

if TYPE_CHECKING:
    from synthceph.ceph.norms import Patient
    from synthceph.cohort import Job


def complain(error: Exception | str) -> None:
    print(f"synthceph: {error if isinstance(error, str) else explained(error)}", file=sys.stderr)


def demo(options: Namespace) -> int:
    import SimpleITK as sitk

    from synthceph.alignment.template import HEAD_FILE
    from synthceph.demo import demo_zte
    from synthceph.jobs import synthesis_job, tracing_job

    inputs = options.output / "inputs"
    if not inputs.exists():
        with staged(inputs) as folder:
            sitk.WriteImage(demo_zte(), folder / "demo_zte.nrrd")
            (folder / "demo_head.nrrd").write_bytes(HEAD_FILE.read_bytes())
    failed = _run(synthesis_job(), [inputs / "demo_zte.nrrd"], options)
    return _run(tracing_job(), [inputs / "demo_head.nrrd"], options) or failed


def synth(options: Namespace) -> int:
    from synthceph.imaging.reading import read_transform
    from synthceph.jobs import synthesis_job

    inputs, given = _inputs(options), options.transform or options.start
    if given and not options.reference:
        raise SynthCephError("A transform needs the --reference that it leads from.")
    job = synthesis_job(
        options.reference,
        dicom=options.dicom,
        transform=given and read_transform(given),
        refine=not options.transform,
        standard_pose=options.standard_pose,
        threshold=options.threshold,
        model=options.model,
        force=options.force,
    )
    return _run(job, inputs, options)


def ceph(options: Namespace) -> int:
    from synthceph.alignment.frankfort import frankfort_frame
    from synthceph.imaging.markups import read_markups
    from synthceph.imaging.reading import read_transform
    from synthceph.jobs import tracing_job

    orientation = np.eye(4) if options.keep_orientation else None
    if options.orientation and options.orientation.suffix.lower() in (".json", ".fcsv"):
        orientation = frankfort_frame(read_markups(options.orientation))
    elif options.orientation:
        orientation = np.linalg.inv(read_transform(options.orientation))
    passed = {
        name: getattr(options, name)
        for name in ("dicom", "pixel_size", "side", "projections", "pixels_per_mm", "model")
    }
    return _run(tracing_job(_patient(options), orientation=orientation, **passed), _inputs(options), options)


def segment(options: Namespace) -> None:
    with staged(options.output) as folder:
        synthceph.segment(options.input, threshold=options.threshold, progress=_progress(options)).save(folder)


def register(options: Namespace) -> None:
    import SimpleITK as sitk

    from synthceph.imaging.reading import read_transform

    if options.output.suffix not in (".tfm", ".txt", ".h5", ".mat"):
        raise SynthCephError("The output is a transform file, such as fit.tfm.")
    start = options.start and read_transform(options.start)
    with staged_file(options.output) as path:
        fit = synthceph.register(options.moving, options.fixed, start=start, progress=_progress(options))
        sitk.WriteTransform(fit.transform, path)
    print(f"{options.output}: regions agree within {fit.disagreement_mm:.2f} mm, sharpness {fit.sharpness:.2f}")


def measure(options: Namespace) -> None:
    from synthceph.ceph.files import result_beside
    from synthceph.ceph.labelled_cases import read_landmarks

    known, points = result_beside(options.markups[0]), read_landmarks(*options.markups)
    measured = synthceph.measure(
        points, _patient(options), known.get("mm_per_unit", 1.0), None, known.get("teeth_meet")
    )
    _write(options.output, [{**one.row(), "synthetic": known.get("synthetic", "")} for one in measured])


def compare(options: Namespace) -> int:
    from synthceph.imaging.reading import case_name, paired_scans

    pairs = [(case_name(options.candidate), options.candidate, options.reference)]
    rows: list[Row] = []
    for case, *scans in pairs if options.reference else paired_scans(options.candidate, "sycbct", "cbct"):
        try:
            comparison = synthceph.compare(*scans, aligned=options.aligned, progress=_progress(options))
            rows.append({"case": case, "error": "", **comparison.figures})
        except SynthCephError as error:
            if options.reference:
                raise
            complain(f"{case}: {error}")
            rows.append({"case": case, "error": str(error)})
        _write(options.output, rows)
    return any(row["error"] for row in rows)


def pack(options: Namespace) -> None:
    from synthceph.learning.pack import Pack
    from synthceph.training_runs import write_pack

    write_pack(options.task, options.data, Pack(options.output), _progress(options), options.pixel_size)


def train(options: Namespace) -> None:
    from synthceph.training_runs import train_model

    passed = {name: getattr(options, name) for name in ("work", "start", "preset", "length", "pixel_size")}
    train_model(
        options.task,
        options.data,
        options.output,
        without=frozenset(options.without),
        progress=_progress(options),
        **passed,
    )


def evaluate(options: Namespace) -> None:
    from synthceph.ceph import evaluation

    tables = evaluation.evaluate(
        options.cases, options.second, _progress(options), model=options.model, pixel_size=options.pixel_size
    )
    for name, rows in tables.items():
        _write(options.output / f"{name}.csv", rows)


def _run(job: "Job", inputs: list[Path], options: Namespace) -> int:
    from synthceph.cohort import run_cases

    outcomes = run_cases(job, inputs, options.output, _progress(options))
    for outcome in outcomes:
        if outcome.error:
            complain(f"{outcome.case}: {outcome.error}")
        else:
            print(f"{options.output / outcome.case}: {outcome.status}")
    return any(outcome.error for outcome in outcomes)


def _inputs(options: Namespace) -> list[Path]:
    from synthceph.cohort import cases_in

    if not options.inputs and not options.cases:
        raise SynthCephError("Give at least one input, or --cases.")
    return [*options.inputs, *(cases_in(options.cases) if options.cases else ())]


def _patient(options: Namespace) -> "Patient":
    from synthceph.ceph.norms import Patient, read_norms

    return Patient(options.age, options.sex, read_norms(options.norms) if options.norms else ())


def _write(output: Path, rows: list[Row]) -> None:
    with staged_file(output) as path:
        write_csv(path, rows)


def _progress(options: Namespace) -> Progress:
    """Each stage once, on standard output, which leaves standard error for failures."""
    shown = ""

    def show(stage: str, fraction: float) -> None:
        nonlocal shown
        if stage != shown:
            shown = stage
            print(f"{fraction:4.0%} {stage}", flush=True)

    return silent if options.quiet else show
