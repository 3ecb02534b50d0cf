"""Output folders that are never left half written."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from synthceph import __version__

RESULT_FILE = "result.json"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write in. Only if all goes well do its files move into `folder`, replacing namesakes."""
    stage = folder.with_name(f".synthceph-partial-{uuid.uuid4().hex[:8]}")
    stage.mkdir(parents=True)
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


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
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


def fingerprint(path: Path | None) -> str:
    """Changes when the file does, or any file in the folder."""
    files = [] if path is None else sorted(path.rglob("*")) if path.is_dir() else [path]
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()])


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
