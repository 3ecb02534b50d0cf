"""Output folders that are never left half written."""

import hashlib
import itertools
import json
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from synthceph import __version__

RESULT_FILE = "result.json"
UNFINISHED: set[Path] = set()
"""The folders that a process must remove if it has to leave at once."""


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write in. Only if all goes well do its files move into `folder`, replacing namesakes."""
    folder = folder.resolve()
    # Inside a folder that exists, as the one above may be read-only. A killed run's leftovers have the same name.
    stage = folder / ".partial" if folder.exists() else folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    UNFINISHED.add(stage)
    try:
        yield stage
        if not folder.exists():
            stage.rename(folder)
            return
        # The result file goes last, as it says that the rest is there.
        for path in sorted(stage.iterdir(), key=lambda path: path.name == RESULT_FILE):
            if path.is_dir():
                shutil.rmtree(folder / path.name, ignore_errors=True)
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        UNFINISHED.remove(stage)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".partial-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.touch()  # Python names the cause of a failure here, which ITK would not.
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_result(folder: Path, result: dict[str, Any]) -> None:
    files = sorted(path.name for path in folder.iterdir() if path.name != RESULT_FILE)
    text = json.dumps(
        {"format_version": 1, "synthceph": __version__, **result, "files": files}, indent=2, ensure_ascii=False
    )
    (folder / RESULT_FILE).write_text(text + "\n", encoding="utf-8")


def read_result(folder: Path) -> dict[str, Any]:
    """Empty if the folder holds no result."""
    try:
        return dict(json.loads((folder / RESULT_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def own_folder(output: Path, name: str, identity: str, taken: Collection[str] = ()) -> Path:
    """Where a case goes. A folder that holds anything but this case's own result is passed over."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(". ") or "case"

    def is_free(folder: Path) -> bool:
        empty = not folder.exists() or (folder.is_dir() and all(path.name == ".partial" for path in folder.iterdir()))
        return folder.name.casefold() not in taken and (empty or read_result(folder).get("input_id") == identity)

    return next(filter(is_free, (output / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))))


def fingerprint(path: Path | None) -> str:
    """Changes when the file does, or any file in the folder."""
    files = [] if path is None else sorted(path.rglob("*")) if path.is_dir() else [path]
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()])


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
