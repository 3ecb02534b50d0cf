"""The SynthCBCT panel."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from SynthCBCTLib.logic import SynthCBCTLogic
from SynthCBCTLib.scene_synthesis import GRADES, SceneSynthesis
from synthceph.scene import views
from synthceph.scene.demo_nodes import loading_demo
from synthceph.scene.forms import Form, ask_csv, ask_folder, fill_table, say, table
from synthceph.scene.panel import Panel
from synthceph.synthesis.parts import BONE_THRESHOLD_HU
from synthceph.tables import as_text

_VOLUME = "vtkMRMLScalarVolumeNode"


class SynthCBCTWidget(Panel):
    def build(self) -> None:
        self.logic = SynthCBCTLogic()
        self._viewed: SceneSynthesis | None = None
        self._filling = False
        form = Form(self.layout)
        self.input = self.setting(
            form.node("inputSelector", _("ZTE MRI:"), _("A ZTE or PETRA volume of the head."), _VOLUME)
        )
        tip = _("The same patient's CBCT, if there is one. The result is registered to it.")
        self._reference = self.setting(form.node("referenceSelector", _("Reference CBCT:"), tip, _VOLUME, _("None")))
        self._caveat = form.note("caveatLabel")
        self.add_run_controls(self.apply, lambda: self.start(lambda: loading_demo(zte=True), (), self.input.set))
        self._build_result()
        self._build_comparison()
        self._build_advanced()
        self.add_cohort_section(self._cohort, self._open)

    def apply(self) -> None:
        zte, reference, earlier = self.input.get(), self._reference.get(), self._current()
        transform = self._transform.get() if reference else None
        options = self._options() | {
            "refine": self._refine.get(),
            "standard_pose": self._upright.get() and not reference,
        }

        def on_done(result: SceneSynthesis) -> None:
            if earlier and earlier.volume and earlier.zte is zte and earlier.is_untouched():
                earlier.remove()

        self.start(lambda: self.logic.synthesizing(zte, reference, transform, **options), [zte, reference], on_done)

    def refresh(self) -> None:
        zte, reference, result = self.input.get(), self._reference.get(), self._current()
        obstacle = (
            _("Load a ZTE MRI first.")
            if not zte
            else _("The MRI and the reference are the same volume.")
            if zte is reference
            else ""
        )
        self.allow_apply(obstacle, offer_demo=not zte)
        self._transform.widget.enabled = self._refine.widget.enabled = bool(reference)
        self._upright.widget.enabled = not reference
        is_shipped = self._method.get() == "network" and not self._model.get().strip()
        say(
            self._caveat,
            _("The built-in model was trained on simulated ZTE, and has not been tested on real ZTE volumes.")
            * is_shipped,
        )
        self._result_form.box.visible = self._comparison_form.box.visible = bool(result)
        if not result:
            return
        if result != self._viewed:
            self._viewed, self._filling = result, True
            self.logic.show(result)
            self._threshold.set(result.threshold)
            for name, field in self._grades.items():
                field.set(result.grades[name])
            self._filling = False
            self._show_layers()
        synthetic = result.stored("synthetic")
        say(
            self._about,
            synthetic and _("SYNTHETIC: computed from an MRI by {model}.").format(model=synthetic),
            alarm=True,
        )
        device = result.stored("facts").get("device", "")
        say(self._device, device and _("The network ran on: {device}.").format(device=device))
        self._uncertain.widget.enabled = bool(result.uncertainty)
        self._compare_button.enabled = bool(reference)
        self._compare_button.toolTip = (
            _("Compare with the reference.") if reference else _("Choose a reference CBCT first.")
        )
        figures = result.stored("figures") or {}
        self._figures.visible = self._deviation.widget.enabled = bool(figures)
        say(self._matching, figures.pop("grey matching", ""))
        fill_table(
            self._figures, [[name, as_text(value)] for name, value in figures.items() if name != "synthetic"], []
        )

    def _build_result(self) -> None:
        self._result_form = form = Form(self.layout, _("Result"))
        self._about, self._device = form.note("aboutLabel"), form.note("deviceLabel")
        pairs = {
            "volume moved_zte": _("syCBCT to ZTE"),
            "reference moved_zte": _("Reference to ZTE"),
            "volume reference": _("syCBCT to reference"),
        }
        self._pair = form.choice(
            "fadeChoice", _("Fade from:"), _("Fade the reference to the ZTE to check the registration."), pairs
        )
        self._fade = form.slider("fadeSlider", _("Fade:"), _("Drag to blend the two."))
        self._uncertain = form.check(
            "uncertaintyCheck", _("Show the uncertainty"), _("Yellow: an expected error of 250 HU. Red: 600 HU.")
        )
        self._bones = form.check("bonesCheck", _("Show the bones in 3D"), _("Skull, mandible and teeth."), True)
        tip = _("Lower keeps thin bone, and higher drops noise.")
        self._threshold = form.number(
            "thresholdBox", _("Bone threshold:"), tip, (100, 1500), BONE_THRESHOLD_HU, unit=" HU"
        )
        self._dicom = self.setting(form.check("dicomCheck", _("Export DICOM too"), _("Marked as synthetic.")))
        form.buttons(
            segmentButton=(
                _("Segment again"),
                _("With this threshold. An edited segmentation is kept."),
                self._segment_again,
            ),
            exportButton=(_("Export STL…"), _("The STL files, the volume and the segmentation."), self._export),
            traceButton=(_("Trace landmarks"), _("A cephalometric analysis of this volume."), self._trace),
        )

    def _build_comparison(self) -> None:
        self._comparison_form = form = Form(self.layout, _("Comparison and reader chart"), collapsed=True)
        self._compare_button, _save = form.buttons(
            compareButton=(_("Compare"), "", self._compare),
            saveButton=(
                _("Save CSV…"),
                _("A row for each case in the scene that is compared or graded."),
                self._save_csv,
            ),
        )
        tip = _("Move the two planes, and compare again, to change the regions.")
        self._deviation = form.check("deviationCheck", _("Show the surface deviation"), tip)
        self._figures = form.add(
            "figuresTable", "", _("Inside the common field of view."), table([_("Measure"), _("Value")], 0, 220)
        )
        self._matching = form.note("matchingLabel")
        self._grades = {
            name: form.choice(
                f"{name}Choice",
                _(name.capitalize()) + ":",
                _("Your own grade of the syCBCT."),
                {"": _("not graded")} | {grade: _(grade) for grade in grades},
            )
            for name, grades in GRADES.items()
        }
        for field in self._grades.values():
            field.on_change(self._grade)
        for field in (self._pair, self._fade, self._uncertain, self._bones, self._deviation):
            self.setting(field).on_change(self._show_layers)

    def _build_advanced(self) -> None:
        form = Form(self.layout, _("Advanced"), collapsed=True)
        methods = {"network": _("Network"), "linear": _("Classical linear mapping")}
        self._method = self.setting(
            form.choice("methodChoice", _("Method:"), _("The mapping cannot tell air from bone."), methods)
        )
        self._model = self.setting(
            form.text("modelEdit", _("Model folder:"), _("From synthceph train."), _("built in"))
        )
        tip = _("Takes the ZTE onto the reference. None is needed.")
        self._transform = self.setting(
            form.node("transformSelector", _("Start from:"), tip, "vtkMRMLTransformNode", _("Any pose"))
        )
        self._refine = self.setting(
            form.check("refineCheck", _("Refine that transform"), _("Off uses it as the finished fit."), True)
        )
        self._upright = self.setting(
            form.check("uprightCheck", _("Result in the standard pose"), _("Off overlays the MRI."))
        )
        self._force = self.setting(
            form.check(
                "forceCheck", _("Force a volume that does not look like ZTE"), _("The result may be badly wrong.")
            )
        )
        form.buttons(
            realButton=(
                _("Segment the reference"),
                _("The same segments and STL files, of a real CBCT."),
                self._segment_reference,
            )
        )

    def _options(self) -> dict[str, Any]:
        model = "linear" if self._method.get() == "linear" else self._model.get().strip() or None
        return {"model": model, "force": self._force.get(), "threshold": self._threshold.get()}

    def _current(self) -> SceneSynthesis | None:
        return SceneSynthesis.of(self.input.get() or self._reference.get())

    def _show_layers(self) -> None:
        if self._filling or not (result := self._current()):
            return
        nodes = {"volume": result.volume, "reference": result.reference, "moved_zte": result.moved_zte or result.zte}
        below, above = (nodes[role] for role in self._pair.get().split())
        if self._uncertain.get() and result.uncertainty:
            views.show_layers(views.SLICE_VIEWS, result.volume, result.uncertainty, 0.6)
        else:
            views.show_layers(views.SLICE_VIEWS, below or result.volume, above, self._fade.get() / 100)
        comparing = bool(self._deviation.get() and result.deviation)
        shown = [(result.segmentation, self._bones.get() and not comparing)]
        for node, visible in shown + [(node, comparing) for node in (result.deviation, result.axial, result.coronal)]:
            if node:
                node.SetDisplayVisibility(visible)

    def _segment_again(self) -> None:
        if result := self._current():
            self.start(
                lambda: self.logic.segmenting(result.volume, self._threshold.get()),
                [result.volume],
                lambda _: self._show_layers(),
            )

    def _segment_reference(self) -> None:
        if not (volume := self._reference.get()):
            self.tell(_("Choose the CBCT as the reference first."), alarm=True)
            return
        self.start(
            lambda: self.logic.segmenting(volume, self._threshold.get()), [volume], lambda _: self.input.set(volume)
        )

    def _export(self) -> None:
        if (result := self._current()) and (folder := ask_folder(_("Export into"))):
            self.start(
                lambda: self.logic.exporting(result, folder, dicom=self._dicom.get()), [result.volume], self.tell_saved
            )

    def _trace(self) -> None:
        if result := self._current():
            slicer.util.selectModule("CephLandmarks")
            slicer.util.getModuleWidget("CephLandmarks").trace(result.volume)

    def _compare(self) -> None:
        def on_done(figures: dict[str, Any]) -> None:
            self._deviation.set(True)
            self._show_layers()

        if (result := self._current()) and (reference := self._reference.get()):
            self.start(lambda: self.logic.comparing(result, reference), [result.volume, reference], on_done)

    def _grade(self) -> None:
        if not self._filling and (result := self._current()):
            result.grade(**{name: field.get() for name, field in self._grades.items()})

    def _save_csv(self) -> None:
        if not (results := [result for result in SceneSynthesis.in_scene()[::-1] if result.comparison]):
            self.tell(_("Compare or grade a case first."), alarm=True)
        elif path := ask_csv(_("Save the comparison"), saving=True):
            with self.reporting():
                self.logic.save_comparison(results, path)
                self.tell_saved(path)

    def _cohort(self, cases: Path, output: Path) -> Any:
        return self.logic.running_cohort(
            cases, output, dicom=self._dicom.get(), standard_pose=self._upright.get(), **self._options()
        )

    def _open(self, folder: Path) -> None:
        self.start(lambda: self.logic.opening(folder), (), lambda result: self.input.set(result.volume))
