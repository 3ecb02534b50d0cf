"""Closed triangle surfaces, in LPS millimetres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from vtkmodules.util import numpy_support
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from synthceph.imaging.geometry import Grid, box_around, moved

_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])


@dataclass(frozen=True, eq=False)
class Mesh:
    points: np.ndarray
    triangles: np.ndarray  # Anticlockwise from outside.

    @classmethod
    def around(cls, solid: np.ndarray, depth: np.ndarray, grid: Grid) -> "Mesh":
        """The surface of `solid`. It passes between voxels where `depth`, in HU above a threshold, crosses zero."""
        box = box_around(solid, 1)
        # Away from zero, or corners would coincide and the surface would pinch.
        field = np.where(solid[box], depth[box].clip(20, 2000), depth[box].clip(-2000, -20))
        field = np.pad(field.astype(np.float32), 1, constant_values=-2000)
        image = vtkImageData()
        image.SetDimensions(field.shape[::-1])
        image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(field.ravel()))
        contour = vtkFlyingEdges3D()
        contour.SetInputData(image)
        contour.SetValue(0, 0)
        contour.ComputeNormalsOff()
        contour.ComputeScalarsOff()
        contour.Update()
        surface = contour.GetOutput()
        to_lps = grid.part(box).index_to_lps
        points = moved(numpy_support.vtk_to_numpy(surface.GetPoints().GetData()) - 1, to_lps).astype(np.float32)
        triangles = numpy_support.vtk_to_numpy(surface.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        return cls(points, triangles[:, :: int(np.sign(np.linalg.det(to_lps)))].astype(np.int32))

    def face_normals(self) -> np.ndarray:
        """Each as long as twice its triangle's area."""
        first, second, third = (self.points.take(corner, 0) for corner in self.triangles.T)
        return np.cross(second - first, third - first)

    def point_normals(self) -> np.ndarray:
        sums = [np.bincount(self.triangles.ravel(), part.repeat(3), len(self.points)) for part in self.face_normals().T]
        return _unit(np.column_stack(sums))

    def write_stl(self, path: Path, title: str) -> None:
        records = np.zeros(len(self.triangles), _STL_TRIANGLE)
        records["normal"], records["corners"] = _unit(self.face_normals()), self.points.take(self.triangles, 0)
        # Slicer reads the coordinate system from the header.
        header = f"SPACE=LPS {title}".encode("ascii", "replace")[:80].ljust(80)
        with path.open("wb") as file:
            file.write(header + len(records).to_bytes(4, "little"))
            file.write(records.data)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1e-12)[:, None]
