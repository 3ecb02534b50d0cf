"""Long work as a generator of short steps. The console drives one to its end, and a panel from a timer."""

import time
from collections.abc import Callable, Generator, Iterable
from inspect import GEN_RUNNING, getgeneratorstate
from typing import Any, NamedTuple

import qt
import slicer
from slicer.i18n import tr as _

from synthceph.errors import CancelledError, SynthCephError
from synthceph.progress import Progress, silent

type Steps[Value] = Generator[tuple[str, float] | None, None, Value]
"""Yields a stage and fraction while it waits, or None to be called again at once. It adds nodes only as it ends."""

_POLL_MS = 20


def finished[Value](steps: Steps[Value], progress: Progress = silent) -> Value:
    try:
        while True:
            if report := next(steps):
                progress(*report)
                time.sleep(_POLL_MS / 1000)
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()


class _Run(NamedTuple):
    steps: Steps[Any]
    inputs: list[Any]
    on_end: Callable[[Any, Exception | None], None]
    closing_observer: int


class Runner:
    """Runs steps between Slicer's events. A run stops if the scene closes, or if one of its inputs is deleted."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._run: _Run | None = None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._step)

    @property
    def running(self) -> bool:
        return self._run is not None

    def start(self, steps: Steps[Any], inputs: Iterable[Any], on_end: Callable[[Any, Exception | None], None]) -> None:
        if self._run:
            raise SynthCephError(_("A run is in progress. Wait for it, or cancel it."))
        closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *event: self.cancel())
        self._run = _Run(steps, [node for node in inputs if node], on_end, closing)
        self._timer.start(0)

    def cancel(self) -> None:
        if self._run and getgeneratorstate(self._run.steps) != GEN_RUNNING:
            self._end(self._run, None, CancelledError(_("Cancelled.")))

    def _step(self) -> None:
        self._timer.stop()  # A step may open a dialog, which runs an event loop of its own.
        if not (run := self._run):
            return
        try:
            if not all(map(slicer.mrmlScene.IsNodePresent, run.inputs)):
                raise SynthCephError(_("The run stopped, as its input was deleted."))
            report = next(run.steps)
        except StopIteration as stop:
            self._end(run, stop.value, None)
        except Exception as error:
            self._end(run, None, error)
        else:
            if report:
                self._progress(*report)
            self._timer.start(_POLL_MS if report else 0)

    def _end(self, run: _Run, value: Any, error: Exception | None) -> None:
        self._run = None
        slicer.mrmlScene.RemoveObserver(run.closing_observer)
        run.steps.close()
        run.on_end(value, error)
