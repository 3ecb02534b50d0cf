"""Segmentation nodes, to and from the worker."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk

from synthceph.scene.exchange import Voxels
from synthceph.scene.frames import Node, ijk_to_ras, rigid_matrix, world_grid
from synthceph.scene.nodes import poly_data
from synthceph.scene.runs import Steps
from synthceph.scene.volumes import received, voxels_of
from synthceph.synthesis.parts import PARTS, SKIN

_LABELMAP, _SURFACE = "Binary labelmap", "Closed surface"


def received_segments(result: dict[str, Any], synthetic: str) -> Steps[list[Any]]:
    """They share one labelmap, and bring their surfaces, so that Slicer has nothing to convert."""
    labelmap = yield from received(result["segmentation"], slicer.vtkOrientedImageData())
    labelmap.SetImageToWorldMatrix(ijk_to_ras(result["segmentation"].grid))
    segments = []
    for part in PARTS:
        mesh = result["surfaces"].get(part.name)
        segment = slicer.vtkSegment()
        segment.SetName(part.title(synthetic))
        segment.SetColor(part.colour)
        segment.SetLabelValue(part.label)
        segment.SetTag(segment.GetTerminologyEntryTagName(), part.terminology)
        segment.AddRepresentation(_LABELMAP, labelmap)
        surface = poly_data(mesh["points"], mesh["triangles"], normals=mesh["normals"]) if mesh else vtk.vtkPolyData()
        segment.AddRepresentation(_SURFACE, surface)
        segments.append(segment)
        yield None
    return segments


def fill_segmentation(node: Node, segments: list[Any], volume: Node) -> None:
    with slicer.util.NodeModify(node):
        node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        for part, segment in zip(PARTS, segments, strict=True):
            node.GetSegmentation().AddSegment(segment, part.name)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSegmentVisibility(SKIN.name, False)
    display.SetSegmentOpacity3D(SKIN.name, 0.35)
    display.SetVisibility2D(False)  # The greys underneath are what a reader must judge.


def sent_labels(node: Node, volume: Node, folder: Path) -> Steps[dict[str, Any]]:
    """The four parts as the user has left them, on the volume's grid."""
    geometry, merged, identifiers = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData(), vtk.vtkStringArray()
    values, grid = vtk.vtkIntArray(), world_grid(volume)
    for part in PARTS[::-1]:  # Later segments cover earlier ones, and bone must cover skin.
        if node.GetSegmentation().GetSegment(part.name):
            identifiers.InsertNextValue(part.name)
            values.InsertNextValue(part.label)
    to_world = np.eye(4) if not node.GetParentTransformNode() else rigid_matrix(node.GetParentTransformNode())
    geometry.SetDimensions(grid.size)
    geometry.SetImageToWorldMatrix(ijk_to_ras(grid.moved(np.linalg.inv(to_world))))
    extent = slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY
    node.GenerateMergedLabelmapForAllSegments(merged, extent, geometry, identifiers, values)
    yield None
    array = voxels_of(merged).astype(np.uint8)
    voxels = Voxels.like(array, grid, {}, folder)
    yield from voxels.write(array)
    return {"image": voxels}


def checksum(node: Node) -> int:
    """Changes when the user edits a segment, or adds or removes one."""
    segmentation = node.GetSegmentation()
    total = segmentation.GetNumberOfSegments()
    for layer in range(segmentation.GetNumberOfLayers()):
        labelmap = segmentation.GetLayerDataObject(layer)
        if labelmap.GetPointData().GetScalars():
            total = zlib.crc32(voxels_of(labelmap).data, total)
    return int(total)
