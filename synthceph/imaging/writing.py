"""Writes image files."""

from pathlib import Path

import SimpleITK as sitk

from synthceph.errors import SynthCephError


def write_image(image: sitk.Image, path: Path, *, compressed: bool = False) -> None:
    try:
        sitk.WriteImage(image, path, useCompression=compressed, compressionLevel=1)
    except RuntimeError as error:
        raise SynthCephError(f"{path.name} could not be written. Is the disk full, or the folder read-only?") from error
