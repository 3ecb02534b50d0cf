"""A synthesis as nodes."""

from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from synthceph.scene.cases import Case, Linked, remove_node
from synthceph.scene.frames import Node, flipped
from synthceph.scene.nodes import colour_ramp, poly_data, write_table
from synthceph.scene.segmentations import checksum, fill_segmentation
from synthceph.scene.views import three_d_ids
from synthceph.tables import Row

GRADES = {
    "artifact": ("poor", "moderate", "good"),
    "noise": ("poor", "moderate", "good"),
    "resolution": ("poor", "moderate", "good"),
    "overall": ("no diagnostic value", "poor", "moderate", "good"),
}
"""The paper's reader chart."""

_DEVIATION_RANGE_MM = 3.0


class SceneSynthesis(Case):
    KIND = "synthesis"

    zte, reference, volume, uncertainty, segmentation = Linked(), Linked(), Linked(), Linked(), Linked()
    moved_zte = Linked()  # The ZTE where the result lies, if that is somewhere else.
    transform = Linked()  # Takes the ZTE onto the reference, or with no reference into the standard pose.
    compared_with, comparison, deviation, axial, coronal = Linked(), Linked(), Linked(), Linked(), Linked()

    @classmethod
    def of(cls, volume: Node) -> "SceneSynthesis | None":
        """The newest that was made from this volume, or that made it."""
        return next(
            (case for case in cls.in_scene() if volume and case.volume and volume in (case.zte, case.volume)), None
        )

    @property
    def threshold(self) -> float:
        return float(self.stored("facts")["bone_threshold_hu"])

    def set_segments(self, segments: list[Any], threshold: float) -> None:
        """A segmentation that the user has edited stays in the scene, hidden."""
        if self.segmentation and not self._is_edited():
            remove_node(self.segmentation)
        elif self.segmentation:
            self.segmentation.GetDisplayNode().SetVisibility(False)
            self.disown(self.segmentation)
        self.segmentation = None
        fill_segmentation(self.own("segmentation", "vtkMRMLSegmentationNode", _("segmentation")), segments, self.volume)
        self.store(checksum=checksum(self.segmentation), facts=self.stored("facts") | {"bone_threshold_hu": threshold})

    def is_untouched(self) -> bool:
        """Whether nothing that the user did depends on it."""
        users = [node for node in slicer.util.getNodesByClass("vtkMRMLScriptedModuleNode") if node is not self.node]
        is_used = any(node.GetNodeReference("volume") is self.volume for node in users)
        return not (is_used or self._is_edited() or self.comparison)

    def grade(self, **grades: str) -> None:
        """Records the reader's grades, by the names and values in `GRADES`. An empty one means not graded."""
        if wrong := [name for name, grade in grades.items() if name not in GRADES or grade not in ("", *GRADES[name])]:
            raise ValueError(f"Not a grade for {', '.join(wrong)}. The grades are {GRADES}.")
        self.store(grades=self.grades | grades)
        self._write_table()

    @property
    def grades(self) -> dict[str, str]:
        return dict.fromkeys(GRADES, "") | (self.stored("grades") or {})

    def row(self) -> Row:
        """The comparison and the reader's grades, as one row of a CSV."""
        grades = {f"reader: {name}": grade for name, grade in self.grades.items()}
        return {"case": self.name, "synthetic": self.stored("synthetic"), **(self.stored("figures") or {}), **grades}

    def planes_for(self, reference: Node) -> dict[str, np.ndarray]:
        """As the user has left them, if they were made for this reference."""
        nodes = {"axial": self.axial, "coronal": self.coronal} if reference is self.compared_with else {}
        return {
            role: flipped(np.array([node.GetCenterWorld(), node.GetNormalWorld()]))
            for role, node in nodes.items()
            if node
        }

    def set_comparison(self, result: dict[str, Any], reference: Node) -> None:
        kept, self.compared_with = self.planes_for(reference), reference
        self.store(figures=result["figures"])
        self._write_table()
        self._colour_deviation(result["surface"], result["deviation_mm"])
        for role, (point, normal) in result["planes"].items():
            if role not in kept:
                plane = self.own(role, "vtkMRMLMarkupsPlaneNode", f"{role} plane")
                plane.CreateDefaultDisplayNodes()
                plane.SetCenterWorld(flipped(point))
                plane.SetNormalWorld(flipped(normal))
                plane.SetSize(150, 150)
                display = plane.GetDisplayNode()
                display.SetFillOpacity(0.15)
                display.SetPropertiesLabelVisibility(False)
                display.SetScaleHandleVisibility(False)
                display.SetRotationHandleVisibility(True)
                display.SetTranslationHandleVisibility(True)
                for view in three_d_ids():
                    display.AddViewNodeID(view)

    def _is_edited(self) -> bool:
        return bool(self.segmentation and checksum(self.segmentation) != self.stored("checksum"))

    def _write_table(self) -> None:
        rows = [{"measure": name, "value": value} for name, value in self.row().items()]
        write_table(self.own("comparison", "vtkMRMLTableNode", _("comparison")), rows)

    def _colour_deviation(self, mesh: dict[str, Any], deviation_mm: Any) -> None:
        model = self.own("deviation", "vtkMRMLModelNode", _("surface deviation"))
        model.SetAndObservePolyData(
            poly_data(mesh["points"], mesh["triangles"], normals=mesh["normals"], deviation=deviation_mm)
        )
        if model.GetDisplayNode():
            return
        model.CreateDefaultDisplayNodes()
        display = model.GetDisplayNode()
        colours = [(0.13, 0.3, 0.75), (0.5, 0.7, 0.95), (0.93, 0.93, 0.9), (0.98, 0.6, 0.35), (0.75, 0.1, 0.1)]
        display.SetAndObserveColorNodeID(colour_ramp("SynthCeph deviation", colours).GetID())
        display.SetActiveScalarName("deviation")
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(-_DEVIATION_RANGE_MM, _DEVIATION_RANGE_MM)
        display.SetScalarVisibility(True)
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
        legend.SetTitleText(_("Deviation (mm)"))
        legend.SetSize(0.12, 0.4)
        legend.GetTitleTextProperty().SetFontSize(14)
        legend.SetLabelFormat("%+.1f")
