"""Reads and checks the user's images."""

import math
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, Matrix, as_matrix, checked_rigid
from synthceph.imaging.integrity import nifti_is_whole, stream_is_whole
from synthceph.imaging.itk_files import decimal_points
from synthceph.imaging.provenance import NO_SCALE_KEY, with_marks_of

type Source = sitk.Image | str | os.PathLike[str]
"""An image, an image file or a DICOM folder."""

MAX_VOXELS = 1400**3
_SPAN_MM = (30, 2000)


def read_volume(source: Source) -> sitk.Image:
    image = read_image(source)
    if is_flat(image):
        raise SynthCephError("This is a single 2D image, and a volume is needed.")
    return image


def read_image(source: Source) -> sitk.Image:
    """A 3D image of finite grey values. A 2D one comes back as a single slice."""
    image = stored = source if isinstance(source, sitk.Image) else _read(Path(source))
    if image.GetDimension() == 2:
        image = sitk.JoinSeries(image)
    if image.GetDimension() == 4 and image.GetSize()[3] == 1:
        image = image[:, :, :, 0]
    check_size(image.GetSize())
    if image.GetNumberOfComponentsPerPixel() > 1:
        if not is_flat(image):
            raise SynthCephError("The volume has several values in each voxel. Choose a single grey volume.")
        colours = sitk.GetArrayViewFromImage(image)
        image = Grid.of(image).image(colours[..., : 3 if colours.shape[-1] > 2 else 1].mean(-1, dtype=np.float32))
    voxels = sitk.GetArrayViewFromImage(image)
    low, high = voxels.min(), voxels.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        finite = np.isfinite(voxels)
        low, high = voxels.min(where=finite, initial=np.inf), voxels.max(where=finite, initial=-np.inf)
        image = Grid.of(image).image(np.where(finite, voxels, low))
    if not low < high:
        raise SynthCephError("The image is empty: it has one grey value throughout.")
    if not is_flat(image):
        _check_span(Grid.of(image))
    return image if image is stored else with_marks_of(stored, image)


def is_flat(image: sitk.Image) -> bool:
    return image.GetSize()[2] == 1


def has_pixel_size(image: sitk.Image) -> bool:
    """Readers give pixels of 1 mm where the header gives none. A picture's dots per inch are a printer's."""
    return image.GetSpacing()[0] != 1 and not image.HasMetaDataKey(NO_SCALE_KEY)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


def case_name(path: Path) -> str:
    """A folder's name, or a file's without its extensions. A dot inside a name stays."""
    path = Path(os.path.normpath(path.absolute()))
    return path.name if path.is_dir() else re.sub(r"(?i)(?<=.)(\.seg)?\.[a-z]\w{1,4}(\.gz)?$", "", path.name)


def paired_scans(folder: Path, *kinds: str) -> list[tuple[str, Path, Path]]:
    """Each patient's subfolder holds one file or DICOM folder of each name."""
    patients = []
    for patient in sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")):
        first, second = ([path for path in patient.iterdir() if case_name(path).lower() == kind] for kind in kinds)
        if len(first) != 1 or len(second) != 1:
            raise SynthCephError(f"{patient} needs one scan called {kinds[0]} and one called {kinds[1]}.")
        patients.append((patient.name, first[0], second[0]))
    if not patients:
        raise SynthCephError(f"{folder} needs a subfolder for each patient, with scans called {' and '.join(kinds)}.")
    return patients


def read_transform(path: Path) -> Matrix:
    """A rigid ITK transform, from fixed to moving points."""
    try:
        return checked_rigid(as_matrix(sitk.ReadTransform(path)))
    except RuntimeError as error:
        raise SynthCephError(f"{path} is missing, or is not a transform file.") from error


@decimal_points()
def _read(path: Path) -> sitk.Image:
    if not path.exists():
        raise SynthCephError(f"{path} does not exist.")
    try:
        if path.is_dir():
            from synthceph.imaging.dicom_series import read_series  # Spares other inputs the import of pydicom.

            return read_series(path, check_size)
        reader = sitk.ImageFileReader()
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        check_size(reader.GetSize())
        with ThreadPoolExecutor(1) as pool:
            whole = pool.submit(stream_is_whole, path)
            image = reader.Execute()
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1]
        raise SynthCephError(f"{path.name} is damaged, or is not an image: {reason}") from error
    if is_picture(path):
        image.SetMetaData(NO_SCALE_KEY, "1")
    if not (whole.result() and nifti_is_whole(path, image)):
        raise SynthCephError(f"{path.name} is truncated or damaged. Copy or export it again.")
    if image.HasMetaDataKey("0008|0016"):
        from synthceph.imaging.dicom_series import checked_file

        return checked_file(path, image)
    return image


def check_size(size: tuple[int, ...]) -> None:
    shown = " x ".join(map(str, size))
    if math.prod(size[3:]) > 1:
        raise SynthCephError(f"The image is {shown}: a sequence of volumes. Choose one of them.")
    if math.prod(size) > MAX_VOXELS:
        raise SynthCephError(f"The image is {shown}, past the limit of {MAX_VOXELS:,} voxels. Crop it first.")


def _check_span(grid: Grid) -> None:
    span = grid.spacing * grid.size
    if span.min() < _SPAN_MM[0] or span.max() > _SPAN_MM[1]:
        shown = " x ".join(f"{side:.4g}" for side in span)
        raise SynthCephError(f"The volume spans {shown} mm, which is not the size of a head. Check its voxel size.")
