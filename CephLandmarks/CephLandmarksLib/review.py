"""The part of the panel that steps through a tracing's points, and shows its measurements."""

import math
from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from CephLandmarksLib.scene_tracing import SceneTracing
from synthceph.ceph.landmarks import CORE, DEFINITIONS, sides_of
from synthceph.ceph.tracing import Point, positions
from synthceph.scene import views
from synthceph.scene.forms import Form, fill_table, say, table
from synthceph.scene.nodes import start_placing


class Review:
    def __init__(self, points: Form, values: Form, current: Callable[[], SceneTracing | None]) -> None:
        self._current = current
        self._order: list[str] = []
        self._ordered_for: Any = None
        self._shown: dict[str, list[list[str]]] = {"points": [], "values": []}
        self._points = points.add(
            "pointsTable", "", _("The least certain first."), table([_("Point"), _("Status")], 0, 170)
        )
        self._points.connect("itemSelectionChanged()", self._on_selected)
        self._definition = points.note("definitionLabel")
        points.buttons(
            nextButton=(_("Next"), _("Go to the next point in the list."), self._next),
            placeButton=(_("Place"), _("Place this point with your next click on the cephalogram."), self._place),
            resetButton=(_("Reset"), _("Put this point back where the model put it."), self._reset),
        )
        columns = [_("Measure"), _("Value"), _("Error"), _("Norm"), _("Deviation"), _("Remark")]
        tip = _("The error is what the automatic points' uncertainty causes. The table node has the norms' sources.")
        self._values = values.add("valuesTable", "", tip, table(columns, 0, 260))
        self._flags = values.note("flagsLabel")

    def refresh(self, traced: SceneTracing) -> None:
        tracing = traced.tracing
        # The order holds until the next run, so that rows do not jump about under the user.
        if self._ordered_for is not tracing.cbct_lc:
            self._ordered_for, self._shown = tracing.cbct_lc, {"points": [], "values": []}
            self._points.rowCount = 0  # Drops the selection, so that Next starts from the top.
            self._order = sorted(tracing.points, key=lambda name: (name not in CORE, -_doubt(tracing.points[name])))
        rows = {
            "points": [[name, tracing.points[name].status] for name in self._order],
            "values": [[*one.cells()[:-1], one.flag or one.measure.note] for one in traced.values],
        }
        fill_table(self._points, rows["points"], self._shown["points"])
        fill_table(self._values, rows["values"], self._shown["values"])
        self._shown = rows
        flags = dict.fromkeys(one.flag for one in traced.values if one.flag and one.value is not None)
        say(self._flags, " ".join(f"{flag}." for flag in flags), alarm=True)
        say(self._definition, DEFINITIONS.get(self._selected(), _("Choose a point, and drag it if it is wrong.")))

    def _selected(self) -> str:
        row = self._points.currentRow()
        return self._order[row] if 0 <= row < len(self._order) else ""

    def _on_selected(self) -> None:
        if not ((traced := self._current()) and (name := self._selected())):
            return
        say(self._definition, DEFINITIONS[name])
        markups = traced.landmarks if name in CORE else traced.further
        for node in (traced.landmarks, traced.further):
            for index in range(node.GetNumberOfControlPoints() if node else 0):
                # Slicer draws points that are not selected in a second colour, which here marks the one in hand.
                node.SetNthControlPointSelected(
                    index, node is not markups or node.GetNthControlPointLabel(index) != name
                )
        in_space = positions(traced.tracing.spatial)
        for side in (side for side in sides_of(name) if side in in_space):
            views.jump_to(views.OTHER_VIEWS, in_space[side])

    def _next(self) -> None:
        self._points.selectRow((self._points.currentRow() + 1) % len(self._order))

    def _place(self) -> None:
        if (traced := self._current()) and (name := self._selected()):
            traced.change(traced.tracing)  # Makes the list again, if it was deleted.
            start_placing(traced.landmarks if name in CORE else traced.further, name)

    def _reset(self) -> None:
        if (traced := self._current()) and (name := self._selected()):
            traced.change(traced.tracing.resetting(name))


def _doubt(point: Point) -> float:
    return math.inf if point.uncertainty_mm is None else point.uncertainty_mm
