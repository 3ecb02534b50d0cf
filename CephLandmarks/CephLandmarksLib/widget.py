"""The CephLandmarks panel."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from CephLandmarksLib import scene_tracing
from CephLandmarksLib.logic import KEEP, CephLandmarksLogic
from CephLandmarksLib.review import Review
from CephLandmarksLib.scene_tracing import SceneTracing
from synthceph.alignment.frankfort import DEFINING_POINTS
from synthceph.ceph.norms import read_norms
from synthceph.ceph.tracing import positions
from synthceph.scene.demo_nodes import loading_demo
from synthceph.scene.forms import Form, ask_csv, ask_folder, say
from synthceph.scene.frames import Node
from synthceph.scene.nodes import start_placing, write_points
from synthceph.scene.panel import Panel


class CephLandmarksWidget(Panel):
    def build(self) -> None:
        self.logic = CephLandmarksLogic()
        self._viewed: Any = None
        self._filling = False
        tip = _("A CBCT, a CT, a syCBCT or a lateral radiograph.")
        self.input = self.setting(Form(self.layout).node("inputSelector", _("Image:"), tip, "vtkMRMLScalarVolumeNode"))
        self.add_run_controls(self.apply, lambda: self.start(lambda: loading_demo(zte=False), (), self.input.set))
        self._build_results()
        self._build_advanced()
        self.add_cohort_section(self._cohort, self._open)
        scene_tracing.listeners.append(self._on_tracing_changed)

    def cleanup(self) -> None:
        scene_tracing.listeners.remove(self._on_tracing_changed)
        super().cleanup()

    def apply(self) -> None:
        volume, mode = self.input.get(), self._orientation.get()
        orientation = {
            "automatic": None,
            "keep": KEEP,
            "transform": self._transform.get(),
            "points": self._defining.get(),
        }[mode]
        self.start(lambda: self.logic.tracing(volume, orientation, **self._options()), [volume], self._on_traced)

    def refresh(self) -> None:
        mode, volume = self._orientation.get(), self.input.get()
        self._transform.widget.enabled, self._defining.widget.enabled = mode == "transform", mode == "points"
        obstacle = "" if volume else _("Load a CBCT or a lateral radiograph first.")
        if {"transform": not self._transform.get(), "points": not self._defining.get()}.get(mode):
            obstacle = _("Under Advanced, choose the node that gives the orientation.")
        self.allow_apply(obstacle, offer_demo=not volume)
        traced = self._current()
        for form in self._result_forms:
            form.box.visible = bool(traced)
        self._scale_form.box.visible = bool(traced and not traced.tracing.spatial)
        if not traced:
            return
        if (view := (traced, self._film.get(), self._slices.get())) != self._viewed:
            if self._viewed and view[::2] == self._viewed[::2]:
                self.logic.show_film(traced, view[1])
            else:
                self.logic.show(traced, view[1], slices=view[2])
            self._viewed = view
        self._film.widget.enabled = self._slices.widget.enabled = bool(traced.tracing.spatial)
        self._on_tracing_changed()

    def _build_results(self) -> None:
        points, values = Form(self.layout, _("Review")), Form(self.layout, _("Analysis"))
        self._about = points.note("aboutLabel")
        films = {"cbct_lc": _("CBCT-LC (ray sum)"), "mip_lc": _("MIP-LC (maximum intensity)")}
        self._film = self.setting(points.choice("filmChoice", _("Film:"), _("The cephalogram to show."), films))
        tip = _("Moving a point on the slices moves it on the cephalogram too.")
        self._slices = self.setting(points.check("slicesCheck", _("Show the slices and 3D points"), tip))
        self._age = values.number("ageBox", _("Age:"), _("Chooses the norms."), (0, 120), 0, unset=_("adult"))
        self._sex = values.choice(
            "sexChoice", _("Sex:"), _("Chooses the norms."), {"": _("not given"), "F": _("female"), "M": _("male")}
        )
        for field in (self._age, self._sex):
            field.on_change(lambda: self._set_patient(age=self._age.get() or None, sex=self._sex.get()))
        self._review = Review(points, values, self._current)
        values.buttons(
            normsButton=(_("Load norms…"), _("A CSV file with your own population's norms."), self._load_norms),
            builtInNormsButton=(
                _("Built-in norms"),
                _("Go back to the built-in table."),
                lambda: self._set_patient(norms=()),
            ),
        )

        self._scale_form = scale = Form(self.layout, _("Scale"))
        self._length = scale.number(
            "lengthBox", _("Ruler length:"), _("Between the line's ends."), (1, 300), 40, decimals=1, unit=" mm"
        )
        scale.buttons(
            rulerButton=(_("Draw on the ruler"), _("Click two marks on the radiograph's ruler."), self._draw_ruler),
            calibrateButton=(_("Calibrate"), _("Scale every length by that line."), self._calibrate),
        )
        export = Form(self.layout)
        self._dicom = self.setting(export.check("dicomCheck", _("Export DICOM too"), _("A volume's two cephalograms.")))
        export.buttons(exportButton=(_("Export…"), _("The PDF report, CSV, markups and pictures."), self._export))
        self._result_forms = (points, values, export)

    def _build_advanced(self) -> None:
        form = Form(self.layout, _("Advanced"), collapsed=True)
        modes = {
            "automatic": _("Automatic"),
            "keep": _("As the volume lies"),
            "transform": _("From a transform"),
            "points": _("From points"),
        }
        self._orientation = self.setting(
            form.choice("orientationChoice", _("Orientation:"), _("The voxels never change."), modes)
        )
        tip = _("Stands the head upright. A run's own can be adjusted in the Transforms module.")
        self._transform = self.setting(
            form.node("transformSelector", _("Transform:"), tip, "vtkMRMLTransformNode", _("None"))
        )
        tip = _("A list with {names}.").format(names=", ".join(DEFINING_POINTS))
        self._defining = self.setting(
            form.node("pointsSelector", _("Points:"), tip, "vtkMRMLMarkupsFiducialNode", _("None"))
        )
        form.buttons(
            definingButton=(
                _("Place the defining points"),
                _("FZ is the frontozygomatic suture."),
                self._place_defining,
            )
        )
        sides = {"both": _("Both sides"), "left": _("Left half"), "right": _("Right half")}
        self._side = self.setting(form.choice("sideChoice", _("Project:"), _("One half shows one ramus alone."), sides))
        films = {"both": _("Both films, fused"), "cbct_lc": _("CBCT-LC alone"), "mip_lc": _("MIP-LC alone")}
        self._read = self.setting(
            form.choice("projectionsChoice", _("Detect on:"), _("What the networks read."), films)
        )
        self._density = self.setting(
            form.number("densityBox", _("Pixels per mm:"), _("Of the cephalograms."), (1, 10), 5)
        )
        self._model = self.setting(
            form.text("modelEdit", _("Model folder:"), _("From synthceph train."), _("built in"))
        )

    def _options(self) -> dict[str, Any]:
        model = self._model.get().strip() or None
        return {
            "side": self._side.get(),
            "projections": self._read.get(),
            "pixels_per_mm": self._density.get(),
            "model": model,
        }

    def _current(self) -> SceneTracing | None:
        traced = SceneTracing.of(self.input.get())
        return traced if traced and traced.cbct_lc else None

    def _on_traced(self, traced: SceneTracing) -> None:
        self._viewed = None
        if self._orientation.get() != "transform":
            self._transform.set(traced.transform)

    def _on_tracing_changed(self) -> None:
        if not (traced := self._current()):
            return
        tracing = traced.tracing
        self._review.refresh(traced)
        self._filling = True
        self._age.set(tracing.patient.age or 0)
        self._sex.set(tracing.patient.sex)
        self._filling = False
        remarks = {
            _("SYNTHETIC: computed from an MRI by {model}.").format(
                model=tracing.origin.synthetic
            ): tracing.origin.synthetic,
            _("The scan lacks N, Or or Po, so its orientation is estimated."): tracing.origin.orientation
            == "estimated",
            _("The scale is not known, so there are angles alone. Calibrate it below."): not tracing.mm_per_unit,
        }
        say(self._about, " ".join(remark for remark, applies in remarks.items() if applies), alarm=True)

    def _set_patient(self, **changes: Any) -> None:
        if not self._filling and (traced := self._current()):
            traced.change(replace(traced.tracing, patient=replace(traced.tracing.patient, **changes)))

    def _load_norms(self) -> None:
        if path := ask_csv(_("Norms")):
            with self.reporting():
                self._set_patient(norms=read_norms(path))

    def _draw_ruler(self) -> None:
        if traced := self._current():
            ruler = traced.own("ruler", "vtkMRMLMarkupsLineNode", _("ruler"))
            ruler.CreateDefaultDisplayNodes()
            ruler.RemoveAllControlPoints()
            start_placing(ruler)

    def _calibrate(self) -> None:
        if traced := self._current():
            with self.reporting():
                traced.calibrate(traced.ruler, self._length.get())

    def _place_defining(self) -> None:
        traced = self._current()
        known = positions(traced.tracing.spatial) if traced else {}
        markups = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", _("Defining points"))
        markups.CreateDefaultDisplayNodes()
        write_points(markups, {name: known.get(name) for name in DEFINING_POINTS}, {})
        self._defining.set(markups)
        self._orientation.set("points")
        self._slices.set(True)
        start_placing(markups, next(name for name in DEFINING_POINTS if name not in known))

    def _export(self) -> None:
        if (traced := self._current()) and (folder := ask_folder(_("Export into"))):
            self.start(lambda: self.logic.exporting(traced, folder, dicom=self._dicom.get()), (), self.tell_saved)

    def _cohort(self, cases: Path, output: Path) -> Any:
        return self.logic.running_cohort(cases, output, dicom=self._dicom.get(), **self._options())

    def _open(self, folder: Path) -> None:
        with self.reporting():
            self.input.set(self.logic.open(folder).cbct_lc)
            self.refresh()

    def trace(self, volume: Node) -> None:
        """For SynthCBCT's button."""
        self.input.set(volume)
        self._orientation.set("automatic")
        self.apply()
