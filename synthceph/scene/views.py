"""What the slice and 3D views show. All of it is MRML, so it also works with no window."""

import numpy as np
import slicer

from synthceph.imaging.geometry import LPS_TO_RAS, affine, moved
from synthceph.scene.frames import Node, flipped, world_grid

FILM_VIEW = "Red"
OTHER_VIEWS = ("Yellow", "Green")
SLICE_VIEWS = (FILM_VIEW, *OTHER_VIEWS)
_USUAL = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal"}


def view_ids(*names: str) -> list[str]:
    return [f"vtkMRMLSliceNode{name}" for name in names]


def three_d_ids() -> list[str]:
    return [view.GetID() for view in slicer.util.getNodesByClass("vtkMRMLViewNode")]


def set_layout(*, film_alone: bool) -> None:
    if layout := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        layout.SetViewArrangement(layout.SlicerLayoutOneUpRedSliceView if film_alone else layout.SlicerLayoutFourUpView)


def show_layers(names: tuple[str, ...], background: Node, foreground: Node | None = None, opacity: float = 0) -> None:
    for name in names:
        if layers := slicer.mrmlScene.GetNodeByID(f"vtkMRMLSliceCompositeNode{name}"):
            layers.SetBackgroundVolumeID(background and background.GetID())
            layers.SetForegroundVolumeID(foreground and foreground.GetID())
            layers.SetLabelVolumeID(None)
            layers.SetForegroundOpacity(opacity)


def frame_volume(names: tuple[str, ...], volume: Node) -> None:
    """In the usual three planes, through its middle."""
    corners = world_grid(volume).corners()
    for view, name in zip(_slice_nodes(names), names, strict=False):
        view.SetOrientation(_USUAL[name])
        view.SetSliceVisible(False)
        _frame(view, corners)


def frame_film(film: Node, around: np.ndarray) -> None:
    """Lays the film's view in the film's plane, with these LPS points in sight."""
    grid = world_grid(film)
    right, down, _ = grid.axes.T
    for view in _slice_nodes((FILM_VIEW,)):
        to_lps = affine(np.column_stack([right, -down, np.cross(down, right)]), grid.index_to_lps[:3, 3])
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), LPS_TO_RAS @ to_lps)
        view.UpdateMatrices()
        view.SetSliceVisible(True)
        _frame(view, around)


def jump_to(names: tuple[str, ...], point: np.ndarray) -> None:
    for view in _slice_nodes(names):
        view.JumpSliceByCentering(*flipped(point))


def look_at(centre: np.ndarray, head_to_lps: np.ndarray) -> None:
    """From the head's right and a little in front, in the 3D views."""
    eye, up = np.array([[-430.0, -290, 40], [0, 0, 1]]) @ head_to_lps[:3, :3].T
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera.SetFocalPoint(*flipped(centre))
        camera.SetPosition(*flipped(centre + eye))
        camera.SetViewUp(*flipped(up))
        camera.ResetClippingRange()


def _slice_nodes(names: tuple[str, ...]) -> list[Node]:
    return [view for view in map(slicer.mrmlScene.GetNodeByID, view_ids(*names)) if view]


def _frame(view: Node, points: np.ndarray) -> None:
    to_ras = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
    on_slice = moved(flipped(points), np.linalg.inv(to_ras))
    width, height, _ = np.maximum(view.GetDimensions(), 1)
    per_pixel = (np.ptp(on_slice, axis=0)[:2] / [width, height]).max()
    view.SetFieldOfView(per_pixel * width, per_pixel * height, view.GetFieldOfView()[2])
    view.SetXYZOrigin(0, 0, 0)
    view.JumpSliceByCentering(*moved((on_slice.min(0) + on_slice.max(0)) / 2, to_ras))
