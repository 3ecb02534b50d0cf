"""ITK's own reading and writing, with its two traps covered."""

import locale
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk

from synthceph.errors import SynthCephError


@contextmanager
def decimal_points() -> Iterator[None]:
    """Under a locale with decimal commas, ITK would read a voxel size of 1.25 as 1."""
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "C")
    try:
        yield
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)


@decimal_points()
def read_own(path: Path) -> sitk.Image:
    """A file that this project wrote, and which needs no checks."""
    return sitk.ReadImage(path)


@decimal_points()
def write_image(image: sitk.Image, path: Path, *, compressed: bool = False) -> None:
    try:
        sitk.WriteImage(image, path, useCompression=compressed, compressionLevel=1)
    except RuntimeError as error:
        raise SynthCephError(f"{path.name} could not be written. Is the disk full, or the folder read-only?") from error
