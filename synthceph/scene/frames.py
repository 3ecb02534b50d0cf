"""RAS and parent transforms end here: what leaves this file is in LPS, in world coordinates."""

from typing import Any

import numpy as np
import slicer
import vtk
from vtkmodules.util import numpy_support

from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import LPS_TO_RAS, Grid, Matrix, checked_rigid, moved

Node = Any
"""A MRML node. The bindings carry no types."""


def flipped(points: np.ndarray) -> np.ndarray:
    """From RAS to LPS, or back."""
    return np.asarray(points) * [-1, -1, 1]


def local_grid(volume: Node) -> Grid:
    ijk_to_ras = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(ijk_to_ras)
    return Grid(volume.GetImageData().GetDimensions(), LPS_TO_RAS @ slicer.util.arrayFromVTKMatrix(ijk_to_ras))


def world_grid(volume: Node) -> Grid:
    """Exact under linear transforms, and the nearest even grid under a warp."""
    grid = local_grid(volume)
    corners = grid.corners()
    indices = np.column_stack([moved(corners, grid.lps_to_index), np.ones(8)])
    world = np.column_stack([carried(corners, volume.GetParentTransformNode(), None), np.ones(8)])
    return (
        Grid(grid.size, np.linalg.lstsq(indices, world, rcond=None)[0].T) if volume.GetParentTransformNode() else grid
    )


def is_warped(node: Node) -> bool:
    parent = node.GetParentTransformNode()
    return bool(parent and not parent.IsTransformToWorldLinear())


def carried(points: np.ndarray, source: Node | None, target: Node | None) -> np.ndarray:
    """LPS points from under one transform node to under another. None is the world."""
    transform, before, after = vtk.vtkGeneralTransform(), vtk.vtkPoints(), vtk.vtkPoints()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
    before.SetData(numpy_support.numpy_to_vtk(flipped(points).reshape(-1, 3).astype(float), deep=True))
    after.SetDataTypeToDouble()
    transform.TransformPoints(before, after)
    return flipped(numpy_support.vtk_to_numpy(after.GetData())).reshape(points.shape)


def rigid_matrix(transform: Node, beyond: Node | None = None) -> Matrix:
    """How a transform node, with its parents, would move a node. It moves one that is under it already no further."""
    parent = beyond and beyond.GetParentTransformNode()
    if parent and (parent is transform or parent.IsTransformNodeMyParent(transform)):
        return np.eye(4)
    if not transform.IsTransformToWorldLinear():
        raise SynthCephError("The transform is a warp, and a rigid one is needed.")
    return checked_rigid(LPS_TO_RAS @ slicer.util.arrayFromTransformMatrix(transform, toWorld=True) @ LPS_TO_RAS)


def set_matrix(transform: Node, matrix: Matrix) -> None:
    slicer.util.updateTransformMatrixFromArray(transform, LPS_TO_RAS @ matrix @ LPS_TO_RAS)


def ijk_to_ras(grid: Grid) -> Any:
    return slicer.util.vtkMatrixFromArray(LPS_TO_RAS @ grid.index_to_lps)
