"""Point lists, tables, surfaces and colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util import numpy_support

from synthceph.imaging.markups import Positions
from synthceph.scene.frames import Node, flipped
from synthceph.tables import Row, as_text


def read_points(markups: Node, *, in_world: bool = True) -> Positions:
    get_position = markups.GetNthControlPointPositionWorld if in_world else markups.GetNthControlPointPosition
    points: Positions = {}
    for index in range(markups.GetNumberOfControlPoints()):
        position = [0.0] * 3
        get_position(index, position)
        placed = markups.GetNthControlPointPositionStatus(index) == markups.PositionDefined
        points[markups.GetNthControlPointLabel(index)] = flipped(np.array(position)) if placed else None
    return points


def write_points(markups: Node, points: Mapping[str, np.ndarray | None], descriptions: Mapping[str, str]) -> None:
    """Touches only what differs. The list is then fixed, so that deleting a point leaves its row unplaced."""
    present = read_points(markups, in_world=False)
    with slicer.util.NodeModify(markups):
        for label, position in points.items():
            if label not in present:
                markups.SetFixedNumberOfControlPoints(False)
                markups.UnsetNthControlPointPosition(markups.AddControlPoint([0.0] * 3, label))
            index, before = markups.GetControlPointIndexByLabel(label), present.get(label)
            if position is not None and (before is None or not np.allclose(before, position, rtol=0, atol=1e-6)):
                markups.SetNthControlPointPosition(index, *flipped(position))
            elif position is None and before is not None:
                markups.UnsetNthControlPointPosition(index)
            if markups.GetNthControlPointDescription(index) != descriptions.get(label, ""):
                markups.SetNthControlPointDescription(index, descriptions.get(label, ""))
        markups.SetFixedNumberOfControlPoints(True)


def start_placing(markups: Node, label: str = "") -> None:
    """The user's next click in a view places this point, or else a new one."""
    if label:
        index = markups.GetControlPointIndexByLabel(label)
        markups.UnsetNthControlPointPosition(index)
        markups.SetControlPointPlacementStartIndex(index)
    selection = slicer.app.applicationLogic().GetSelectionNode()
    selection.SetReferenceActivePlaceNodeClassName(markups.GetClassName())
    selection.SetActivePlaceNodeID(markups.GetID())
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()


def write_table(table: Node, rows: Sequence[Row]) -> None:
    filled = vtk.vtkTable()
    for name in rows[0]:
        column = vtk.vtkStringArray()
        column.SetName(name)
        for row in rows:
            column.InsertNextValue(as_text(row[name]))
        filled.AddColumn(column)
    with slicer.util.NodeModify(table):
        table.SetAndObserveTable(filled)
        table.SetUseColumnTitleAsColumnHeader(True)
        table.SetLocked(True)


def poly_data(points: np.ndarray, cells: np.ndarray, **point_arrays: np.ndarray) -> Any:
    """Of triangles, or of lines. `normals` are in LPS like the points, and any other array is the scalars."""
    result, vtk_points, vtk_cells = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    vtk_points.SetData(numpy_support.numpy_to_vtk(flipped(points).astype(np.float32), deep=True))
    vtk_cells.SetData(cells.shape[1], numpy_support.numpy_to_vtkIdTypeArray(cells.astype(np.int64).ravel(), deep=True))
    result.SetPoints(vtk_points)
    (result.SetPolys if cells.shape[1] == 3 else result.SetLines)(vtk_cells)
    for name, values in point_arrays.items():
        array = numpy_support.numpy_to_vtk(
            (flipped(values) if name == "normals" else values).astype(np.float32), deep=True
        )
        array.SetName(name)
        (result.GetPointData().SetNormals if name == "normals" else result.GetPointData().SetScalars)(array)
    return result


def colour_ramp(name: str, colours: Sequence[tuple[float, float, float]]) -> Node:
    """One for each name in a scene."""
    if existing := slicer.mrmlScene.GetFirstNode(name, "vtkMRMLColorTableNode"):
        return existing
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", name)
    ramp = [
        np.interp(np.linspace(0, len(colours) - 1, 256), range(len(colours)), part) for part in np.transpose(colours)
    ]
    with slicer.util.NodeModify(node):
        node.SetTypeToUser()
        node.SetNumberOfColors(256)
        for index, colour in enumerate(np.transpose(ramp)):
            node.SetColor(index, str(index), *colour, 1)
    return node
