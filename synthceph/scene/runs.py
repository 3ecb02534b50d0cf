"""Long work as a generator of short steps. The console drives one to its end, and a panel from a timer."""

import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, Generic, TypeVar

import qt
import slicer

from synthceph.errors import CancelledError, SynthCephError
from synthceph.progress import Progress, silent

Value = TypeVar("Value")
Steps = Generator[tuple[str, float] | None, None, Value]
"""Yields a stage and fraction while it waits, or None to be called again at once. It adds nodes only as it ends."""

_POLL_MS = 20


def finished(steps: Steps[Value], progress: Progress = silent) -> Value:
    try:
        while True:
            if report := next(steps):
                progress(*report)
                time.sleep(_POLL_MS / 1000)
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()


class Run(Generic[Value]):
    """Runs between Slicer's events. It stops if the scene closes, or if one of its `inputs` is deleted."""

    def __init__(
        self,
        steps: Steps[Value],
        inputs: Iterable[Any],
        progress: Progress,
        on_end: Callable[[Value | None, Exception | None], None],
    ) -> None:
        self._steps, self._progress, self._on_end = steps, progress, on_end
        self._inputs = [node for node in inputs if node]
        self._closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.cancel())
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._step)
        self._timer.start(0)

    def cancel(self) -> None:
        if self._closing is not None and not self._steps.gi_running:  # type: ignore[attr-defined]
            self._end(None, CancelledError("Cancelled."))

    def _step(self) -> None:
        self._timer.stop()  # A step may open a dialog, which runs an event loop of its own.
        try:
            if not all(map(slicer.mrmlScene.IsNodePresent, self._inputs)):
                raise SynthCephError("The run stopped, as its input was deleted.")
            report = next(self._steps)
        except StopIteration as stop:
            self._end(stop.value, None)
        except Exception as error:
            self._end(None, error)
        else:
            if report:
                self._progress(*report)
            self._timer.start(_POLL_MS if report else 0)

    def _end(self, value: Value | None, error: Exception | None) -> None:
        self._timer.stop()
        self._timer.disconnect("timeout()", self._step)
        slicer.mrmlScene.RemoveObserver(self._closing)
        self._closing, self._inputs = None, []
        self._steps.close()
        self._on_end(value, error)
