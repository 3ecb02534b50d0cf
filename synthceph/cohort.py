"""Runs a job on many cases, each into a folder of its own. A run that was killed goes on where it stopped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synthceph import __version__
from synthceph.errors import SynthCephError, explained
from synthceph.folders import digest, fingerprint, own_folder, read_result, staged, staged_file
from synthceph.imaging.reading import case_name, is_picture
from synthceph.progress import Progress, within
from synthceph.tables import write_csv

SUMMARY_FILE = "summary.csv"
_IMAGE_SUFFIXES = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd", ".dcm")


@dataclass(frozen=True)
class Job:
    name: str
    settings: str  # All that changes the result, besides the input.
    run: Callable[[Path, Path, dict[str, Any], Progress], None]
    """Takes the input, an empty folder, and fields to put in its `result.json`."""
    is_protected: Callable[[Path], bool] = lambda folder: False


@dataclass(frozen=True)
class Outcome:
    case: str
    status: str
    error: str = ""


def cases_in(folder: Path) -> list[Path]:
    """Every image file, and every subfolder that is not a result."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    cases = [
        path
        for path in visible
        if (
            not read_result(path) and not (path / SUMMARY_FILE).exists()
            if path.is_dir()
            else is_picture(path) or path.name.lower().endswith(_IMAGE_SUFFIXES)
        )
    ]
    if not cases:
        raise SynthCephError(f"{folder} holds no images and no subfolders.")
    return sorted(cases)


def run_cases(job: Job, inputs: Sequence[Path], output: Path, progress: Progress) -> list[Outcome]:
    """A failure is listed, and the rest go on. Several cases also get `summary.csv`, with a row for each."""
    inputs = list(dict.fromkeys(path.absolute() for path in inputs))
    outcomes: list[Outcome] = []
    rows = []
    for number, source in enumerate(inputs):
        identity = digest(job.name, source.resolve())
        folder = own_folder(output, case_name(source), identity, {outcome.case.casefold() for outcome in outcomes})
        label = f"Case {number + 1} of {len(inputs)}: " if len(inputs) > 1 else ""
        step = within(progress, number / len(inputs), (number + 1) / len(inputs), label)
        try:
            outcome = Outcome(folder.name, _run_case(job, source, identity, folder, step))
        except Exception as error:  # Whatever one case does, the others still run.
            outcome = Outcome(folder.name, "failed", explained(error))
        outcomes.append(outcome)
        rows.append(
            vars(outcome) | {"input": source.name} | ({} if outcome.error else read_result(folder).get("summary", {}))
        )
        if len(inputs) > 1:
            with staged_file(output / SUMMARY_FILE) as path:
                write_csv(path, rows)
    return outcomes


def _run_case(job: Job, source: Path, identity: str, folder: Path, progress: Progress) -> str:
    marks = {
        "case": folder.name,
        "input_id": identity,
        "run_id": digest(__version__, job.settings, fingerprint(source)),
    }
    earlier = read_result(folder)
    if job.is_protected(folder):
        return "kept, as it has corrections"
    if earlier.get("run_id") == marks["run_id"] and all((folder / name).exists() for name in earlier["files"]):
        return "done before"
    with staged(folder) as stage:
        job.run(source, stage, marks, progress)
    for name in set(earlier.get("files", ())) - set(read_result(folder)["files"]):
        if (stale := folder / Path(name).name).is_file():
            stale.unlink()
    return "done"
