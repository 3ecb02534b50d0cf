"""Child processes of Slicer's own Python."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from synthceph.errors import SynthCephError

_LOG_LIMIT = 1 << 20
_LEAVING_SECONDS = 0.7


class Child:
    """Its output goes to a file, which cannot fill up and block it as a pipe can."""

    def __init__(self, arguments: list[str | Path], log: Path) -> None:
        python = shutil.which("PythonSlicer")
        if not python:
            raise SynthCephError("PythonSlicer, the Python that comes with Slicer, was not found.")
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [python, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # A child that has died says why in its log.
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def last_words(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 2000))
            lines = log.read(2000).decode(errors="replace").strip().splitlines()
        return lines[-1][-500:] if lines else ""

    def trim_log(self) -> None:
        if self._log.stat().st_size > _LOG_LIMIT:
            with contextlib.suppress(OSError):
                self._log.write_bytes(b"")

    def stop(self) -> None:
        """PythonSlicer only launches the real interpreter, which a kill would miss. A closed input reaches it."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_LEAVING_SECONDS)
        self._process.kill()
        self._process.wait()
