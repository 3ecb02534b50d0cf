"""What both panels share: settings that are saved with the scene, and one cancellable run at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from synthceph.errors import CancelledError, SynthCephError, explained
from synthceph.scene.forms import Field, Form, ask_folder, say
from synthceph.scene.frames import Node
from synthceph.scene.installing import missing_packages
from synthceph.scene.runs import Runner, Steps
from synthceph.scene.worker import the_worker


class Panel(ScriptedLoadableModuleWidget):
    logic: Any

    def setup(self) -> None:
        super().setup()
        self._settings: dict[str, Field] = {}
        self._runner = Runner(self._show_progress)
        self._loading = False
        self.build()
        self.layout.addStretch(1)
        scene = slicer.mrmlScene
        self._observers = [
            scene.AddObserver(event, self._load) for event in (scene.EndImportEvent, scene.EndCloseEvent)
        ]
        self._observers.append(scene.AddObserver(scene.NodeRemovedEvent, self._on_node_removed))
        self._load()

    def enter(self) -> None:
        with self.reporting():
            the_worker().warm_up()
            self.refresh()

    def cleanup(self) -> None:
        self.cancel()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def build(self) -> None:
        """Adds the controls, among them `add_run_controls`."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Brings the controls up to date with the scene."""
        raise NotImplementedError

    def setting(self, field: Field) -> Field:
        self._settings[field.widget.objectName] = field
        return field.on_change(self._save)

    def add_run_controls(self, apply: Callable[[], None], demo: Callable[[], None]) -> None:
        form = Form(self.layout)
        self._apply, self._cancel = form.buttons(
            applyButton=(_("Apply"), "", apply),
            cancelButton=(_("Cancel"), _("Stop, and leave the scene as it was."), self.cancel),
        )
        (self._demo,) = form.buttons(
            demoButton=(_("Load the demo head"), _("An average of public heads, built in."), demo)
        )
        self._progress = form.add("progressBar", "", "", qt.QProgressBar())
        self._hint, self._status = form.note("hintLabel"), form.note("statusLabel")
        self._progress.visible = self._status.visible = False

    def add_cohort_section(
        self, steps: Callable[..., Steps[list[dict[str, str]]]], open_case: Callable[..., None]
    ) -> None:
        def run() -> None:
            if (cases := ask_folder(_("The folder of cases"))) and (output := ask_folder(_("The folder for results"))):
                self.start(lambda: steps(cases, output), (), report)

        def report(outcomes: list[dict[str, str]]) -> None:
            failures = [f"{outcome['case']}: {outcome['error']}" for outcome in outcomes if outcome["error"]]
            done = _("{done} of {count} cases are done.").format(
                done=len(outcomes) - len(failures), count=len(outcomes)
            )
            self.tell(" ".join([done, *failures]), alarm=bool(failures))

        def reopen() -> None:
            if folder := ask_folder(_("A finished case's folder")):
                open_case(folder)

        Form(self.layout, _("Many cases"), collapsed=True).buttons(
            cohortButton=(
                _("Run a folder…"),
                _("Every image and DICOM folder in it. Finished cases are skipped."),
                run,
            ),
            openButton=(_("Open a finished case…"), _("Load one result folder for review."), reopen),
        )

    def allow_apply(self, obstacle: str, *, offer_demo: bool) -> None:
        """`obstacle` says why Apply is disabled, if it is."""
        running = self._runner.running
        self._apply.enabled, self._cancel.enabled = not (obstacle or running), running
        self._apply.toolTip = _("A run is in progress.") if running else obstacle or _("Run with these settings.")
        self._demo.visible = offer_demo and not running
        first_use = (
            _("Apply will first ask to install {names}.").format(names=", ".join(missing))
            if (missing := missing_packages())
            else ""
        )
        say(self._hint, obstacle or first_use)

    def start(self, steps: Callable[[], Steps[Any]], inputs: Iterable[Node], on_done: Callable[[Any], None]) -> None:
        def on_end(value: Any, error: Exception | None) -> None:
            self._progress.visible = False
            self.tell(
                explained(error) if error else _("Done."), alarm=bool(error) and not isinstance(error, CancelledError)
            )
            with self.reporting():
                if not error:
                    on_done(value)
                self.refresh()
            if error and not isinstance(error, SynthCephError | OSError | MemoryError):
                raise error  # A fault of this program's, whose traceback belongs in the log.

        with self.reporting():
            self._runner.start(steps(), inputs, on_end)
            self._show_progress(_("Starting"), 0)
            self.refresh()

    def cancel(self) -> None:
        self._runner.cancel()

    def tell(self, text: str, *, alarm: bool = False) -> None:
        """In the panel, and not in Slicer's log, as a message may name a patient's file."""
        say(self._status, text, alarm=alarm)

    def tell_saved(self, path: Path) -> None:
        self.tell(_("Saved in {path}").format(path=path))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (SynthCephError, OSError) as error:
            self.tell(explained(error), alarm=True)

    def _show_progress(self, stage: str, fraction: float) -> None:
        self._progress.visible, self._progress.value = True, round(100 * fraction)
        self.tell(stage)

    def _scene_is_changing(self) -> bool:
        return bool(self._loading or slicer.mrmlScene.IsBatchProcessing())

    def _on_node_removed(self, *event: Any) -> None:
        if not self._scene_is_changing() and not self._runner.running:
            with self.reporting():
                self.refresh()

    def _save(self) -> None:
        if self._scene_is_changing():
            return
        node = self.logic.getParameterNode()
        for name, field in self._settings.items():
            if field.holds_node:
                node.SetNodeReferenceID(name, field.get() and field.get().GetID())
            else:
                node.SetParameter(name, json.dumps(field.get()))
        with self.reporting():
            self.refresh()

    def _load(self, *event: Any) -> None:
        node, self._loading = self.logic.getParameterNode(), True
        for name, field in self._settings.items():
            if not field.holds_node:
                field.set(json.loads(node.GetParameter(name)) if node.GetParameter(name) else field.default)
            elif node.GetNodeReference(name) or field.widget.noneEnabled:
                field.set(node.GetNodeReference(name))
        self._loading = False
        self.tell("")
        with self.reporting():
            self.refresh()
