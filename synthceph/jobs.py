"""The jobs that turn an input file into a case folder, for the command line and for cohorts in the panels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import synthceph
from synthceph.ceph.files import export_tracing, holds_corrections
from synthceph.ceph.norms import Patient
from synthceph.cohort import Job
from synthceph.folders import fingerprint, write_result
from synthceph.progress import Progress, within

_SHIPPED = Path(__file__).with_name("models")


def synthesis_job(reference: Path | None = None, *, dicom: bool = False, **options: Any) -> Job:
    """`options` are those of `synthceph.synthesize`."""

    def run(zte: Path, folder: Path, marks: dict[str, Any], progress: Progress) -> None:
        result = synthceph.synthesize(zte, reference, progress=within(progress, 0, 0.85), **options)
        progress("Writing files", 0.85)
        result.save(folder)
        if dicom:
            from synthceph.imaging.dicom_export import write_volume  # Spares other runs the import of pydicom.

            write_volume(result.volume, folder / "dicom", zte)
        summary = {"synthetic": result.facts["model"], **result.facts.get("registration", {})}
        write_result(folder, {**marks, **result.facts, "summary": summary})

    return Job("synth", repr((options, dicom, fingerprint(reference), _models(options))), run)


def tracing_job(patient: Patient = Patient(), *, dicom: bool = False, **options: Any) -> Job:
    """`options` are those of `synthceph.trace`."""

    def run(image: Path, folder: Path, marks: dict[str, Any], progress: Progress) -> None:
        tracing = replace(synthceph.trace(image, progress=within(progress, 0, 0.85), **options), patient=patient)
        progress("Writing the report", 0.85)
        if dicom and tracing.spatial:
            from synthceph.imaging.dicom_export import write_films

            write_films(tracing.films, tracing.origin.synthetic, folder / "dicom", image)
        export_tracing(tracing, folder, **marks)

    return Job("ceph", repr((options, dicom, patient, _models(options))), run, holds_corrections)


def _models(options: dict[str, Any]) -> str:
    return fingerprint(_SHIPPED) + fingerprint(Path(options["model"]) / "card.json" if options.get("model") else None)
