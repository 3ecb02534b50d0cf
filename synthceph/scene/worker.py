"""The one worker process, which both modules share, and which stays warm between runs."""

import json
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from synthceph.errors import SynthCephError
from synthceph.scene.exchange import receive, send
from synthceph.scene.installing import ensure_installed, missing_packages, private_packages
from synthceph.scene.processes import Child
from synthceph.scene.runs import Steps


class Worker:
    script = Path(__file__).with_name("worker_main.py")

    def __init__(self) -> None:
        self._child: Child | None = None
        self._scratch = Path()
        self._busy = False

    def warm_up(self) -> None:
        """Costs Slicer nothing, and torch has loaded by the time that the user clicks."""
        if self._busy or (self._child and self._child.exit_status is None) or missing_packages():
            return
        self.stop()
        self._scratch = Path(tempfile.mkdtemp(prefix="SynthCeph-", dir=slicer.app.temporaryPath))
        self._child = Child([self.script, self._scratch, private_packages()], self._scratch / "log")

    def stop(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None
            shutil.rmtree(self._scratch, ignore_errors=True)

    def job(self) -> Steps[AbstractContextManager[Path]]:
        """Installs and starts what is needed. Gives a folder for one job's patient data, which is always removed."""
        yield from ensure_installed()
        self.warm_up()
        return self._job_folder()

    @contextmanager
    def _job_folder(self) -> Iterator[Path]:
        if self._busy:
            raise SynthCephError(_("Another SynthCeph job is running. Wait for it, or cancel it."))
        folder = self._scratch / uuid.uuid4().hex
        folder.mkdir()
        self._busy = True
        try:
            yield folder
        finally:
            self._busy = False
            shutil.rmtree(folder, ignore_errors=True)

    def run(self, task: str, **arguments: Any) -> Steps[Any]:
        """A whole job, for a task that takes no volume node and gives no image."""
        with (yield from self.job()) as folder:
            return (yield from self.call(folder, task, **arguments))

    def call(self, folder: Path, task: str, /, **arguments: Any) -> Steps[Any]:
        """Runs one of `tasks`. Closing the steps early stops the process."""
        child, answer, log = self._child, folder / "answer.json", folder / "progress"
        assert child
        send([task, arguments], folder / "request.json")
        child.tell(folder.name)
        try:
            while not answer.exists():
                if child.exit_status is not None:
                    raise SynthCephError(_died(child))
                child.trim_log()
                lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
                yield tuple(json.loads(lines[-1])) if lines else (_("Starting"), 0)
        except BaseException:
            self.stop()
            raise
        result = receive(answer)
        if "error" in result:
            raise SynthCephError(result["error"])
        return result["value"]


@cache
def the_worker() -> Worker:
    worker = Worker()
    slicer.app.connect("aboutToQuit()", worker.stop)
    return worker


def _died(child: Child) -> str:
    if child.exit_status == 1 and child.last_words():
        return child.last_words()
    message = _("The worker process stopped with status {status}. The computer may have run out of memory. {words}")
    return message.format(status=child.exit_status, words=child.last_words()).strip()
