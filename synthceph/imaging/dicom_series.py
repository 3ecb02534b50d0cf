"""Reads a DICOM folder, with each slice where its own header puts it."""

import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy import ndimage

from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, affine
from synthceph.imaging.provenance import marked

_SAME_PLACE_MM = 0.01
_OFF_LINE_MM = 0.2
_LASTING = 5  # gaps
_UNDEFINED_LENGTH = 0xFFFFFFFF
_USED = ("SeriesInstanceUID", "SOPInstanceUID", "ImageType", "Rows", "Columns", "ImagePositionPatient", "PixelSpacing")


def read_series(folder: Path, check_size: Callable[[tuple[int, ...]], None]) -> sitk.Image:
    slices = only_series(folder)
    try:
        return marked(_stacked(slices, check_size), _synthetic_mark(slices[0]))
    except (AttributeError, ValueError, TypeError) as error:
        raise SynthCephError(f"A DICOM header in {folder.name} is damaged.") from error


def checked_file(path: Path, image: sitk.Image) -> sitk.Image:
    """One DICOM file, as ITK has read it."""
    header = _header(path)
    if header is None:
        raise SynthCephError(f"{path.name} is damaged.")
    if image.GetDepth() == 1 and header.get("Modality") in ("CT", "MR") and not _is_localizer(header):
        raise SynthCephError(f"{path.name} is one slice of a DICOM series. Give its whole folder.")
    return marked(image, _synthetic_mark(header))


def _synthetic_mark(header: pydicom.Dataset) -> str:
    return str(header.get("ImageComments") or "an unknown model") if header.get("SyntheticData") == "YES" else ""


def _is_localizer(header: pydicom.Dataset) -> bool:
    return "LOCALIZER" in (header.get("ImageType") or ())


def _header(path: Path) -> pydicom.FileDataset | None:
    """None unless the file is a whole DICOM image. Old scanners write no preamble."""
    try:
        with warnings.catch_warnings(action="ignore"):
            header = pydicom.dcmread(path, defer_size=1024, force=True)
            pixels = header.get_item("PixelData", keep_deferred=True)
            list(map(header.get, _USED))  # Parsing is lazy, and this is where it may fail.
    except Exception:  # Forced to read a stray file, pydicom may raise anything.
        return None
    if pixels is None or "Rows" not in header:
        return None
    stored: Any = pixels  # Deferred, and so still a raw element.
    length = getattr(stored, "length", _UNDEFINED_LENGTH)
    return header if length == _UNDEFINED_LENGTH or stored.value_tell + length <= path.stat().st_size else None


def _stacked(slices: list[pydicom.FileDataset], check_size: Callable[[tuple[int, ...]], None]) -> sitk.Image:
    first = slices[0]
    check_size((first.Columns, first.Rows, len(slices) * int(first.get("NumberOfFrames") or 1)))
    if len(slices) == 1:
        return sitk.ReadImage(str(first.filename))
    if not all(one.get("ImagePositionPatient") and one.get("ImageOrientationPatient") for one in slices):
        raise SynthCephError("The DICOM images do not say where they lie, so they do not form a volume.")
    along_row, down_column = np.reshape(np.array(first.ImageOrientationPatient, float), (2, 3))
    if not np.allclose([one.ImageOrientationPatient for one in slices], first.ImageOrientationPatient, atol=1e-3):
        raise SynthCephError("The DICOM images are not parallel, so they do not form a volume.")
    corners = np.array([one.ImagePositionPatient for one in slices], float)
    heights = corners @ np.cross(along_row, down_column)
    order = np.argsort(heights)
    corners, heights = corners[order], heights[order]
    _check_gaps(np.diff(heights))
    on_line = corners[0] + np.outer((heights - heights[0]) / np.ptp(heights), corners[-1] - corners[0])
    if not np.abs(corners - on_line).max() < _OFF_LINE_MM:
        raise SynthCephError("The DICOM images do not line up, so they do not form a volume.")

    stack = sitk.ReadImage([str(slices[index].filename) for index in order])
    if np.abs(heights - np.linspace(heights[0], heights[-1], len(heights))).max() > 0.05 * np.diff(heights).min():
        stack = sitk.GetImageFromArray(_evenly_spaced(sitk.GetArrayViewFromImage(stack), heights))
    # Under gantry tilt this step is not the slices' normal, and the grid is sheared to match.
    step = (corners[-1] - corners[0]) / (stack.GetDepth() - 1)
    row_mm, column_mm = map(float, first.PixelSpacing)
    steps = np.column_stack([along_row * column_mm, down_column * row_mm, step])
    return Grid(stack.GetSize(), affine(steps, corners[0])).place(stack)


def only_series(folder: Path) -> list[pydicom.FileDataset]:
    series: dict[str, dict[str, pydicom.FileDataset]] = defaultdict(dict)
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        if (header := _header(path)) and not _is_localizer(header):
            series[header.get("SeriesInstanceUID", "")][header.get("SOPInstanceUID", path.name)] = header
    found = [list(images.values()) for images in series.values()]
    if not found:
        raise SynthCephError(f"{folder.name} holds no DICOM images. Give a volume file, or a folder of one series.")
    if len(found) > 1:
        listed = "; ".join(f'"{one[0].get("SeriesDescription", "")}" ({len(one)} files)' for one in found)
        raise SynthCephError(
            f"{folder.name} holds {len(found)} DICOM series: {listed}. "
            "Put one in a folder of its own, or load it through Slicer's DICOM module."
        )
    return found[0]


def _check_gaps(gaps: np.ndarray) -> None:
    if gaps.min() < _SAME_PLACE_MM:
        raise SynthCephError("The DICOM series has several images at one position, such as echoes or time points.")
    # A change of slice spacing is a step that lasts. Lost files leave a few gaps wider than those around them.
    lone = gaps > 1.8 * ndimage.grey_opening(gaps, _LASTING if len(gaps) >= _LASTING else 1, mode="constant")
    if lone.any():
        raise SynthCephError(f"Slices are missing from the DICOM series: there is a gap of {gaps[lone].max():.1f} mm.")


def _evenly_spaced(voxels: np.ndarray, heights: np.ndarray) -> np.ndarray:
    count = round((heights[-1] - heights[0]) / np.percentile(np.diff(heights), 25)) + 1
    positions = np.interp(np.linspace(heights[0], heights[-1], count), heights, np.arange(len(heights)))
    even = np.empty((count, *voxels.shape[1:]), np.float32)
    for index, position in enumerate(positions):
        below = min(int(position), len(heights) - 2)
        even[index] = voxels[below] * (below + 1 - position) + voxels[below + 1] * (position - below)
    return even
