"""Volume nodes, to and from the worker."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from slicer.i18n import tr as _
from vtkmodules.util import numpy_support

from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, translation
from synthceph.imaging.provenance import NO_SCALE_KEY, SYNTHETIC_KEY, synthetic_mark
from synthceph.imaging.reading import check_size, is_picture
from synthceph.scene.exchange import Voxels
from synthceph.scene.frames import Node, carried, ijk_to_ras, is_warped, local_grid, world_grid
from synthceph.scene.runs import Steps

_WARP_SAMPLES = 33  # Across a slice. Along the stack, where Slicer's DICOM loader bends a series, each slice has one.


def sent(volume: Node, folder: Path) -> Steps[dict[str, Any]]:
    """The volume as it lies in the world, as a task's `Scan`."""
    if not (hasattr(volume, "IsA") and volume.IsA("vtkMRMLScalarVolumeNode") and volume.GetImageData()):
        raise SynthCephError(_("Choose a volume that holds an image."))
    image_data = volume.GetImageData()  # Held, so that the array outlives any change to the node.
    if not image_data.GetPointData().GetScalars():
        raise SynthCephError(_("The volume is empty."))
    check_size(image_data.GetDimensions())
    array, warped = voxels_of(image_data), is_warped(volume)
    voxels = Voxels.like(array, local_grid(volume) if warped else world_grid(volume), _marks(volume), folder)
    yield from voxels.write(array)
    return {"image": voxels, "warp": (yield from _warp(volume)) if warped else None}


def received(voxels: Voxels, image_data: Any) -> Steps[Any]:
    """Fills an empty `vtkImageData`, and returns it."""
    image_data.SetDimensions(voxels.grid.size)
    image_data.AllocateScalars(numpy_support.get_vtk_array_type(np.dtype(voxels.dtype)), 1)
    yield from voxels.read_into(voxels_of(image_data))
    return image_data


def voxels_of(image_data: Any) -> np.ndarray:
    flat = numpy_support.vtk_to_numpy(image_data.GetPointData().GetScalars())
    return flat.reshape(*image_data.GetDimensions()[::-1], *flat.shape[1:])


def fill_volume(volume: Node, image_data: Any, grid: Grid, window: tuple[float, float] | None) -> None:
    """A `window` spares Slicer the histogram that it would compute to choose one."""
    volume.CreateDefaultDisplayNodes()
    if window:
        volume.GetDisplayNode().AutoWindowLevelOff()
        volume.GetDisplayNode().SetWindowLevelMinMax(*window)
    volume.SetIJKToRASMatrix(ijk_to_ras(grid))
    volume.SetAndObserveImageData(image_data)


def image_data_of(small: sitk.Image) -> Any:
    """Copied at once."""
    image_data = vtk.vtkImageData()
    image_data.SetDimensions(small.GetSize())
    image_data.GetPointData().SetScalars(
        numpy_support.numpy_to_vtk(sitk.GetArrayViewFromImage(small).ravel(), deep=True)
    )
    return image_data


def small_image(volume: Node) -> sitk.Image:
    """Copied at once, without its parent transforms."""
    return local_grid(volume).image(voxels_of(volume.GetImageData()))


def dicom_file(volume: Node | None) -> Path | None:
    """One of the files that Slicer's DICOM module loaded the volume from."""
    instances = volume and volume.GetAttribute("DICOM.instanceUIDs")
    file = instances and slicer.dicomDatabase and slicer.dicomDatabase.fileForInstance(instances.split()[0])
    return Path(file) if file and Path(file).is_file() else None


def synthetic_mark_of(volume: Node) -> str:
    return _marks(volume).get(SYNTHETIC_KEY, "")


def _marks(volume: Node) -> dict[str, str]:
    """Slicer drops a file's header fields as it loads, so the file is asked."""
    marks = {key: volume.GetAttribute(key) for key in (SYNTHETIC_KEY, NO_SCALE_KEY)}
    storage = volume.GetStorageNode()
    file = Path(storage.GetFileName() or "") if storage else Path()
    if is_picture(file):
        marks[NO_SCALE_KEY] = "1"
        volume.SetAttribute(NO_SCALE_KEY, "1")  # Saving the scene turns the picture into a NRRD.
    elif not marks[SYNTHETIC_KEY] and file.suffix == ".nrrd" and file.is_file():
        header = sitk.ImageFileReader()
        header.SetFileName(str(file))
        header.ReadImageInformation()
        marks[SYNTHETIC_KEY] = synthetic_mark(header)
    if not marks[SYNTHETIC_KEY] and "SYNTHETIC" in volume.GetName():  # As a DICOM series that SynthCeph wrote is named.
        marks[SYNTHETIC_KEY] = "an unknown model"
    return {key: value for key, value in marks.items() if value}


def _warp(volume: Node) -> Steps[dict[str, Any]]:
    """An even grid in the world, and the shifts that take its points into the volume."""
    local, nearest, parent = local_grid(volume), world_grid(volume), volume.GetParentTransformNode()
    probes = Grid.covering(local.corners(), local.spacing * local.size / 8, local.axes).centres().reshape(-1, 3)
    reach = carried(np.vstack([local.corners(), probes]), parent, None)
    world = Grid.covering(reach, np.minimum(local.spacing, nearest.spacing), nearest.axes)
    steps = np.append(world.spacing[:2] * world.size[:2] / (_WARP_SAMPLES - 2), world.spacing[2])
    inner = Grid.covering(world.corners(), steps, world.axes)
    field = Grid(tuple(count + 2 for count in inner.size), inner.index_to_lps @ translation(-np.ones(3)))
    shifts = field.centres()
    for plane in shifts:
        plane[:] = carried(plane, None, parent) - plane
        yield None
    return {
        "size": world.size,
        "index_to_lps": world.index_to_lps,
        "field_to_lps": field.index_to_lps,
        "shifts": shifts,
    }
