"""CephLandmarks for the console. Each method that waits has a twin in steps, which the panel runs."""

from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from CephLandmarksLib.scene_tracing import SceneTracing, watch_scene
from synthceph.alignment.frankfort import frankfort_frame
from synthceph.ceph.files import read_tracing
from synthceph.ceph.norms import Patient
from synthceph.ceph.state import from_state, passed, patient_state
from synthceph.ceph.tracing import positions
from synthceph.errors import SynthCephError
from synthceph.folders import read_result
from synthceph.imaging.geometry import Grid, Matrix
from synthceph.scene import views
from synthceph.scene.frames import Node, rigid_matrix, world_grid
from synthceph.scene.nodes import read_points
from synthceph.scene.runs import Steps, finished
from synthceph.scene.volumes import dicom_file, sent
from synthceph.scene.worker import the_worker

KEEP = "keep"


class CephLandmarksLogic(ScriptedLoadableModuleLogic):
    def __init__(self) -> None:
        super().__init__()
        watch_scene()

    def trace(self, volume: Node, orientation: Node | str | None = None, **options: Any) -> SceneTracing:
        """Traces a CBCT or a radiograph as it lies in the world. A second run updates the first, and keeps corrections.

        The orientation is automatic, unless it is "keep", a transform node that stands the head upright, or a point
        list with the defining points. The `options` are those of `synthceph.trace`.
        """
        return finished(self.tracing(volume, orientation, **options))

    def export(self, traced: SceneTracing, folder: Path | str, *, dicom: bool = False) -> Path:
        """Writes the report, table, markups and pictures in a subfolder named after the case, and returns that."""
        return finished(self.exporting(traced, folder, dicom=dicom))

    def open(self, folder: Path | str) -> SceneTracing:
        """Loads a case that was exported, or that the command line wrote."""
        tracing, result = read_tracing(Path(folder)), read_result(Path(folder))
        traced = SceneTracing.new(Path(folder).name, tracing.origin.synthetic, result.get("input_id", ""))
        traced.fill(tracing)
        self.show(traced)
        return traced

    def show(self, traced: SceneTracing, film: str = "cbct_lc", *, slices: bool = False) -> None:
        """Lays the red view on the cephalogram. With `slices`, the other views show the volume and the 3D points."""
        traced.show_alone()
        views.set_layout(film_alone=not slices)
        self.show_film(traced, film)
        views.show_layers(views.OTHER_VIEWS, traced.volume)
        if traced.volume:
            views.frame_volume(views.OTHER_VIEWS, traced.volume)
        tracing = traced.tracing
        placed = np.array(list(positions(tracing.points).values()) or Grid.of(tracing.cbct_lc).corners())
        views.frame_film(traced.cbct_lc, placed.mean(0) + 1.4 * (placed - placed.mean(0)))
        views.look_at(placed.mean(0), np.linalg.inv(tracing.lps_to_head))

    def show_film(self, traced: SceneTracing, film: str) -> None:
        views.show_layers((views.FILM_VIEW,), getattr(traced, film) or traced.cbct_lc)

    def tracing(self, volume: Node, orientation: Node | str | None = None, **options: Any) -> Steps[SceneTracing]:
        earlier = SceneTracing.of(volume)
        if earlier and earlier.volume is not volume:
            raise SynthCephError(_("That is a cephalogram which SynthCeph made. Choose the scan itself."))
        worker, matrix = the_worker(), _orientation(volume, orientation)
        with (yield from worker.job()) as folder:
            scan = yield from sent(volume, folder)
            placement = world_grid(volume).index_to_lps
            answer = yield from worker.call(folder, "trace", volume=scan, orientation=matrix, **options)
            films = [answer[name].image() if name in answer else None for name in ("cbct_lc", "mip_lc")]
        tracing = from_state(answer["state"], films[0], films[1], answer["present"])
        if traced := SceneTracing.of(volume):
            # The volume may have been put under a transform since, and the corrections go where it went.
            shift = placement @ np.linalg.inv(traced.stored("placement"))
            tracing = tracing.keeping_corrections(traced.read(tracing.cbct_lc, None), shift)
        else:
            traced = SceneTracing.new(volume.GetName(), tracing.origin.synthetic)
            traced.volume = volume
        traced.store(placement=placement.tolist())
        traced.fill(tracing)
        self.show(traced)
        return traced

    def exporting(self, traced: SceneTracing, folder: Path | str, *, dicom: bool = False) -> Steps[Path]:
        return the_worker().run(
            "export_traced",
            traced=passed(traced.tracing),
            output=Path(folder).absolute(),
            marks={"case": traced.name, "input_id": traced.stored("input_id")},
            source=dicom_file(traced.volume),
            dicom=dicom,
        )

    def running_cohort(
        self, cases: Path, output: Path, patient: Patient = Patient(), **options: Any
    ) -> Steps[list[dict[str, str]]]:
        return the_worker().run(
            "cohort", job="ceph", cases=cases, output=output, patient=patient_state(patient), **options
        )


def _orientation(volume: Node, given: Node | str | None) -> Matrix | None:
    if given is None:
        return None
    if isinstance(given, str):
        if given != KEEP:
            raise SynthCephError(f'The orientation is None, "{KEEP}", a transform node or a point list.')
        return np.eye(4)
    if given.IsA("vtkMRMLMarkupsNode"):
        return frankfort_frame(read_points(given))
    return rigid_matrix(given, beyond=volume)
