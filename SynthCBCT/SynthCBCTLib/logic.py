"""SynthCBCT for the console. Each method that waits has a twin in steps, which the panel runs."""

from pathlib import Path
from typing import Any

import numpy as np
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from SynthCBCTLib.scene_synthesis import SceneSynthesis
from synthceph.errors import SynthCephError
from synthceph.folders import staged_file
from synthceph.scene import views
from synthceph.scene.frames import Node, rigid_matrix, set_matrix, world_grid
from synthceph.scene.nodes import colour_ramp
from synthceph.scene.runs import Steps, finished
from synthceph.scene.segmentations import received_segments, sent_labels
from synthceph.scene.volumes import dicom_file, fill_volume, received, sent, synthetic_mark_of
from synthceph.scene.worker import the_worker
from synthceph.synthesis.parts import BONE_THRESHOLD_HU
from synthceph.tables import write_csv

_DOUBTFUL_HU = (250, 600)


class SynthCBCTLogic(ScriptedLoadableModuleLogic):
    def synthesize(
        self, zte: Node, reference: Node | None = None, transform: Node | None = None, **options: Any
    ) -> SceneSynthesis:
        """Makes a syCBCT of a ZTE as it lies in the world. Neither input is changed or moved.

        `transform` takes the ZTE onto the reference: it is a start, or with `refine=False` the finished fit. The
        `options` are those of `synthceph.synthesize`.
        """
        return finished(self.synthesizing(zte, reference, transform, **options))

    def segment(self, volume: Node, threshold: float = BONE_THRESHOLD_HU) -> SceneSynthesis:
        """Segments a real CBCT, or a syCBCT again with another bone threshold."""
        return finished(self.segmenting(volume, threshold))

    def compare(self, result: SceneSynthesis, reference: Node) -> dict[str, Any]:
        """Returns the figures, and makes a table and a deviation model. Run it again after moving its planes."""
        return finished(self.comparing(result, reference))

    def export(self, result: SceneSynthesis, folder: Path | str, *, dicom: bool = False) -> Path:
        """Writes the volume, segmentation and STL files in a subfolder named after the case, and returns that."""
        return finished(self.exporting(result, folder, dicom=dicom))

    def open(self, folder: Path | str) -> SceneSynthesis:
        """Loads a case that was exported, or that the command line wrote."""
        return finished(self.opening(folder))

    def save_comparison(self, results: list[SceneSynthesis], path: Path | str) -> None:
        with staged_file(Path(path)) as partial:
            write_csv(partial, [result.row() for result in results])

    def show(self, result: SceneSynthesis) -> None:
        result.show_alone()
        views.set_layout(film_alone=False)
        views.show_layers(views.SLICE_VIEWS, result.volume)
        views.frame_volume(views.SLICE_VIEWS, result.volume)
        views.look_at(world_grid(result.volume).corners().mean(0), np.linalg.inv(result.stored("to_head") or np.eye(4)))

    def synthesizing(
        self, zte: Node, reference: Node | None = None, transform: Node | None = None, **options: Any
    ) -> Steps[SceneSynthesis]:
        if transform and not reference:
            raise SynthCephError(_("A transform needs the reference that it leads to."))
        start = np.linalg.inv(rigid_matrix(transform, beyond=zte)) if transform else None
        with (yield from the_worker().job()) as folder:
            scans = {
                "zte": (yield from sent(zte, folder)),
                "reference": reference and (yield from sent(reference, folder)),
            }
            answer = yield from the_worker().call(folder, "synthesize", **scans, transform=start, **options)
            result = yield from self._adding(answer, zte.GetName())
        result.zte, result.reference = zte, reference
        to_result = np.linalg.inv(answer["output_to_zte"])
        if reference or answer["output_to_head"] is not None:
            title, matrix = (
                (_("to reference"), to_result)
                if reference
                else (_("to standard pose"), answer["output_to_head"] @ to_result)
            )
            set_matrix(result.own("transform", "vtkMRMLLinearTransformNode", title), matrix)
        if not np.allclose(to_result, np.eye(4)):
            # It shares the ZTE's voxels, so the user's own node need not be moved.
            moved = result.own("moved_zte", "vtkMRMLScalarVolumeNode", _("(moved)"), synthetic=False)
            fill_volume(moved, zte.GetImageData(), world_grid(zte).moved(to_result), None)
        return result

    def segmenting(self, volume: Node, threshold: float = BONE_THRESHOLD_HU) -> Steps[SceneSynthesis]:
        with (yield from the_worker().job()) as folder:
            answer = yield from the_worker().call(
                folder, "segment", volume=(yield from sent(volume, folder)), threshold=threshold
            )
            segments = yield from received_segments(answer, synthetic_mark_of(volume))
        result = SceneSynthesis.of(volume)
        if not (result and result.volume is volume):
            result = SceneSynthesis.new(volume.GetName(), synthetic_mark_of(volume))
            result.volume = volume
            result.store(facts={})
            self.show(result)
        result.set_segments(segments, threshold)
        return result

    def comparing(self, result: SceneSynthesis, reference: Node) -> Steps[dict[str, Any]]:
        planes = result.planes_for(reference)
        with (yield from the_worker().job()) as folder:
            scans = {
                "candidate": (yield from sent(result.volume, folder)),
                "reference": (yield from sent(reference, folder)),
            }
            answer = yield from the_worker().call(
                folder, "compare", **scans, aligned=reference is result.reference, planes=planes
            )
        result.set_comparison(answer, reference)
        return dict(answer["figures"])

    def exporting(self, result: SceneSynthesis, folder: Path | str, *, dicom: bool = False) -> Steps[Path]:
        if not result.segmentation:
            raise SynthCephError(_("The segmentation was deleted. Segment the volume again."))
        with (yield from the_worker().job()) as job:
            written = yield from the_worker().call(
                job,
                "export_synthesis",
                volume=(yield from sent(result.volume, job)),
                labels=(yield from sent_labels(result.segmentation, result.volume, job)),
                output=Path(folder).absolute(),
                marks=result.stored("facts") | {"case": result.name, "input_id": result.stored("input_id")},
                source=dicom_file(result.zte),
                dicom=dicom,
            )
        return Path(written)

    def opening(self, folder: Path | str) -> Steps[SceneSynthesis]:
        with (yield from the_worker().job()) as job:
            answer = yield from the_worker().call(job, "open_synthesis", folder=Path(folder).absolute())
            return (yield from self._adding(answer, Path(folder).name))

    def running_cohort(self, cases: Path, output: Path, **options: Any) -> Steps[list[dict[str, str]]]:
        return the_worker().run("cohort", job="synth", cases=cases, output=output, **options)

    def _adding(self, answer: dict[str, Any], name: str) -> Steps[SceneSynthesis]:
        facts, doubt = answer["facts"], answer["uncertainty"]
        greys = yield from received(answer["volume"], vtk.vtkImageData())
        errors = doubt and (yield from received(doubt, vtk.vtkImageData()))
        segments = yield from received_segments(answer, facts["model"])

        result = SceneSynthesis.new(name, facts["model"], facts.get("input_id", ""))
        result.store(
            facts=facts, to_head=None if answer["output_to_head"] is None else answer["output_to_head"].tolist()
        )
        fill_volume(
            result.own("volume", "vtkMRMLScalarVolumeNode", "syCBCT"), greys, answer["volume"].grid, (-1000, 2000)
        )
        if doubt:
            fill_volume(
                result.own("uncertainty", "vtkMRMLScalarVolumeNode", _("uncertainty")), errors, doubt.grid, _DOUBTFUL_HU
            )
            display = result.uncertainty.GetDisplayNode()
            display.SetAndObserveColorNodeID(
                colour_ramp("SynthCeph uncertainty", [(1, 0.9, 0.2), (0.9, 0.1, 0.1)]).GetID()
            )
            display.SetThreshold(_DOUBTFUL_HU[0], 1e4)
            display.ApplyThresholdOn()
        result.set_segments(segments, facts["bone_threshold_hu"])
        self.show(result)
        return result
