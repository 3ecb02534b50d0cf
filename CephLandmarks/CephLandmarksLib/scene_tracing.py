"""A tracing as nodes, kept in step as the user moves its points."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _

from synthceph.ceph.analysis import Measurement
from synthceph.ceph.measures import traced_lines
from synthceph.ceph.state import GROUPS, from_state, present_positions, to_state
from synthceph.ceph.tracing import Tracing, positions
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid
from synthceph.scene import views
from synthceph.scene.cases import Case, Linked
from synthceph.scene.frames import Node, set_matrix
from synthceph.scene.nodes import poly_data, read_points, write_points, write_table
from synthceph.scene.volumes import fill_volume, image_data_of, small_image

_LISTS = {
    "landmarks": ("landmarks", (1.0, 0.85, 0.1), 1.4),
    "further": ("further landmarks", (1.0, 0.6, 0.25), 1.1),
    "spatial": ("3D landmarks", (0.3, 1.0, 0.5), 1.6),
}
_FILMS = {"cbct_lc": "CBCT-LC", "mip_lc": "MIP-LC"}

listeners: list[Callable[[], None]] = []
"""Called whenever any tracing has changed."""


class SceneTracing(Case):
    KIND = "tracing"

    volume, cbct_lc, mip_lc = Linked(), Linked(), Linked()
    landmarks, further, spatial = Linked(), Linked(), Linked()
    transform, measurements, lines, ruler = Linked(), Linked(), Linked(), Linked()

    @classmethod
    def of(cls, volume: Node) -> "SceneTracing | None":
        return next(
            (tracing for tracing in cls.in_scene() if volume and volume in (tracing.volume, tracing.cbct_lc)), None
        )

    @property
    def tracing(self) -> Tracing:
        """As it is now, with the user's corrections."""
        return self._live().tracing

    @property
    def values(self) -> list[Measurement]:
        return self._live().values

    def fill(self, tracing: Tracing) -> None:
        """Makes the nodes, or updates those of an earlier run."""
        _stop_watching(self.node)
        for node in self.owned():
            if node.IsA("vtkMRMLTransformableNode"):
                node.SetAndObserveTransformNodeID(None)
        for role, film in tracing.films.items():
            title = _FILMS[role] if tracing.spatial else _("film")
            fill_volume(self.own(role, "vtkMRMLScalarVolumeNode", title), image_data_of(film), Grid.of(film), (0, 255))
        set_matrix(self.own("transform", "vtkMRMLLinearTransformNode", _("reorientation")), tracing.lps_to_head)
        _watched[self.node] = _Live(self, tracing)
        self.change(tracing)

    def change(self, tracing: Tracing) -> None:
        """For a change to the points, the patient or the scale."""
        self._live().show(tracing)

    def calibrate(self, ruler: Node, length_mm: float) -> None:
        """Scales a radiograph's lengths by a line drawn along its ruler. The film and its points stay put."""
        ends = [at for at in read_points(ruler).values() if at is not None] if ruler else []
        if self.tracing.spatial or len(ends) != 2 or np.allclose(ends[0], ends[1]) or length_mm <= 0:
            raise SynthCephError(_("Draw a line along the radiograph's ruler, and give its true length."))
        drawn = float(np.linalg.norm(np.subtract(*map(self.tracing.on_film, ends))))
        self.change(replace(self.tracing, mm_per_unit=length_mm / drawn))

    def _live(self) -> "_Live":
        if self.node not in _watched:
            if not self.cbct_lc:
                raise SynthCephError(_("The cephalogram was deleted. Click Apply to make it again."))
            _watched[self.node] = _Live(
                self, self.read(small_image(self.cbct_lc), self.mip_lc and small_image(self.mip_lc))
            )
        return _watched[self.node]

    def read(self, cbct_lc: sitk.Image, mip_lc: sitk.Image | None) -> Tracing:
        """From what the scene stores. The points of a list that was deleted are back at their automatic places."""
        state = self.stored("state")
        present = {
            group: read_points(node, in_world=False)
            if (node := getattr(self, group))
            else {name: point["automatic"] and np.array(point["automatic"]) for name, point in state[group].items()}
            for group in GROUPS
        }
        return from_state(state, cbct_lc, mip_lc, present)


class _Live:
    """Watches one tracing's point lists."""

    def __init__(self, case: SceneTracing, tracing: Tracing) -> None:
        self._case, self.tracing, self.values = case, tracing, tracing.measurements
        self._writing = False
        self._observers: dict[Node, list[int]] = {}
        self._watch()

    def show(self, tracing: Tracing) -> None:
        self.tracing, self.values, self._writing = tracing, tracing.measurements, True
        try:
            for group, present in present_positions(tracing).items():
                if present:
                    statuses = {name: point.status for name, point in getattr(tracing, group).items()}
                    write_points(self._list(group), present, statuses)
            self._watch()
        finally:
            self._writing = False
        self._case.store(state=to_state(tracing))
        write_table(
            self._case.own("measurements", "vtkMRMLTableNode", _("measurements")), [one.row() for one in self.values]
        )
        self._draw_lines()
        for listener in listeners:
            listener()

    def stop(self) -> None:
        for node, observers in self._observers.items():
            for observer in observers:
                node.RemoveObserver(observer)

    def _watch(self) -> None:
        for node in (getattr(self._case, group) for group in GROUPS):
            if node and node not in self._observers:
                events = (node.PointModifiedEvent, node.PointPositionDefinedEvent, node.PointPositionUndefinedEvent)
                self._observers[node] = [node.AddObserver(event, self._on_moved) for event in events]

    def _on_moved(self, node: Node, event: str) -> None:
        if self._writing or slicer.mrmlScene.IsBatchProcessing():
            return
        group = next((group for group in GROUPS if getattr(self._case, group) is node), None)
        tracing, known = self.tracing, present_positions(self.tracing).get(group or "", {})
        present = read_points(node, in_world=False)
        changes = {name: at for name, at in present.items() if name in known and not _same(at, known[name])}
        # Hardening a transform moves every point at once, which corrects nothing, and so is undone.
        if len(changes) < max(2, sum(at is not None for at in known.values())):
            for name, at in changes.items():
                tracing = tracing.moving_in_3d(name, at) if group == "spatial" else tracing.moving(name, at)
        if changes:
            self.show(tracing)

    def _list(self, group: str) -> Node:
        if node := getattr(self._case, group):
            return node
        title, colour, size = _LISTS[group]
        node = self._case.own(group, "vtkMRMLMarkupsFiducialNode", _(title))
        node.CreateDefaultDisplayNodes()
        display = node.GetDisplayNode()
        display.SetSelectedColor(colour)
        display.SetGlyphScale(size)
        display.SetTextScale(1.5 * size)
        shown_in = views.OTHER_VIEWS if group == "spatial" else (views.FILM_VIEW,)
        for view in views.view_ids(*shown_in) + ([] if group == "further" else views.three_d_ids()):
            display.AddViewNodeID(view)
        return node

    def _draw_lines(self) -> None:
        model = self._case.own("lines", "vtkMRMLModelNode", _("planes"))
        ends = np.reshape(traced_lines(positions(self.tracing.points)), (-1, 3))
        model.SetAndObservePolyData(poly_data(ends, np.arange(len(ends)).reshape(-1, 2)))
        if not model.GetDisplayNode():
            model.CreateDefaultDisplayNodes()
            model.SetSelectable(False)
            display = model.GetDisplayNode()
            display.SetColor(0.25, 0.8, 1.0)
            display.SetLighting(False)
            display.SetVisibility2D(True)
            display.SetSliceDisplayModeToProjection()
            for view in views.view_ids(views.FILM_VIEW) + views.three_d_ids():
                display.AddViewNodeID(view)


_watched: dict[Node, _Live] = {}


@cache
def watch_scene() -> None:
    """From now on, tracings are live as soon as a scene loads, whether or not the panel is open."""

    def on_loaded(*event: Any) -> None:
        for case in SceneTracing.in_scene():
            if case.cbct_lc:
                case._live()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def on_removed(scene: Any, event: str, node: Node) -> None:
        _stop_watching(node)

    def on_closed(*event: Any) -> None:
        for node in list(_watched):
            _stop_watching(node)

    scene = slicer.mrmlScene
    scene.AddObserver(scene.EndImportEvent, on_loaded)
    scene.AddObserver(scene.NodeRemovedEvent, on_removed)
    scene.AddObserver(scene.StartCloseEvent, on_closed)
    on_loaded()


def _stop_watching(node: Node) -> None:
    if live := _watched.pop(node, None):
        live.stop()


def _same(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    return first is second if first is None or second is None else bool(abs(first - second).max() < 1e-6)
