"""A tracing's folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from synthceph.ceph.state import GROUPS, from_state, to_state
from synthceph.ceph.tracing import Tracing
from synthceph.errors import SynthCephError
from synthceph.folders import RESULT_FILE, read_result, write_result
from synthceph.imaging.geometry import as_transform
from synthceph.imaging.itk_files import read_own, write_image
from synthceph.imaging.markups import read_markups, write_markups
from synthceph.imaging.provenance import marked
from synthceph.tables import write_csv

MARKUPS_FILES = dict(zip(GROUPS, ("landmarks.mrk.json", "further.mrk.json", "landmarks_3d.mrk.json"), strict=True))


def write_tracing(tracing: Tracing, folder: Path, **more: Any) -> None:
    """All that `read_tracing` needs. `more` goes into `result.json`."""
    note = "; from a SYNTHETIC volume" if tracing.origin.synthetic else ""
    for group, name in MARKUPS_FILES.items():
        if points := getattr(tracing, group):
            present = {label: point.position for label, point in points.items()}
            write_markups(folder / name, present, {label: point.status + note for label, point in points.items()})
    for name, film in tracing.films.items():
        write_image(marked(film, tracing.origin.synthetic), folder / f"{name}.nrrd")
    write_result(folder, to_state(tracing) | more)


def export_tracing(tracing: Tracing, folder: Path, case: str, **more: Any) -> None:
    """Also the pictures, the table and the report."""
    from synthceph.ceph.pictures import write_png  # Slicer's process reads tracings, and has no ReportLab.
    from synthceph.ceph.report import write_report

    for name, film in tracing.films.items():
        write_png(film, tracing, folder / f"{name}.png")
    sitk.WriteTransform(as_transform(np.linalg.inv(tracing.lps_to_head)), folder / "reorientation.tfm")
    measurements = tracing.measurements
    marks = {"case": case, "synthetic": tracing.origin.synthetic}
    write_csv(folder / "measurements.csv", [{**measurement.row(), **marks} for measurement in measurements])
    write_report(tracing, case, folder / "report.pdf")
    summary = {
        "placed": sum(point.position is not None for point in tracing.landmarks.values()),
        "orientation": tracing.origin.orientation,
        "synthetic": tracing.origin.synthetic,
        "flags": "; ".join(dict.fromkeys(one.flag for one in measurements if one.value is not None and one.flag)),
    }
    write_tracing(tracing, folder, case=case, summary=summary | {one.name: one.value for one in measurements}, **more)


def read_tracing(folder: Path) -> Tracing:
    """A point that was moved in one of the markups files comes back as corrected."""
    try:
        state = json.loads((folder / RESULT_FILE).read_bytes())
        present = {group: read_markups(folder / name) if state[group] else {} for group, name in MARKUPS_FILES.items()}
        mip_lc = read_own(folder / "mip_lc.nrrd") if state["spatial"] else None
        return from_state(state, read_own(folder / "cbct_lc.nrrd"), mip_lc, present)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise SynthCephError(f"{folder} does not hold a whole tracing.") from error


def result_beside(markups: Path) -> dict[str, Any]:
    """What a tracing knows that its own markups file cannot say. Empty for any other file."""
    return read_result(markups.parent) if markups.name in MARKUPS_FILES.values() else {}


def holds_corrections(folder: Path) -> bool:
    """Markups that cannot be checked may be someone's work, and so count as corrected."""
    try:
        tracing = read_tracing(folder)
    except SynthCephError:
        return any((folder / name).exists() for name in MARKUPS_FILES.values())
    return any(point.corrected for points in (tracing.points, tracing.spatial) for point in points.values())
