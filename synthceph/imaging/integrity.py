"""Finds the damage that ITK reads past without complaint."""

import re
import zlib
from pathlib import Path

import SimpleITK as sitk

_BLOCK = 1 << 20
_HEADERS = (
    re.compile(rb"NRRD.*?\nencoding: gz(?:ip)?(?=\r?\n).*?\r?\n\r?\n", re.DOTALL),
    re.compile(rb"ObjectType.*?\nCompressedData = True.*?\nElementDataFile = LOCAL\r?\n", re.DOTALL),
    re.compile(rb"(?=\x1f\x8b)"),
)
"""Each ends where a compressed stream starts."""


def stream_is_whole(path: Path) -> bool:
    """Whether a compressed file unpacks to its end and matches its checksum. Any other file passes."""
    with path.open("rb") as file:
        start = file.read(_BLOCK)
        header = next(filter(None, (pattern.match(start) for pattern in _HEADERS)), None)
        if not header or path.suffix.lower() == ".nhdr":
            return True
        packed, stream = start[header.end() :], zlib.decompressobj(zlib.MAX_WBITS + 32)
        try:
            while packed := packed or file.read(_BLOCK):
                if stream.eof:
                    if not packed.startswith(b"\x1f"):  # Anything but a further gzip member is padding.
                        break
                    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)
                stream.decompress(packed, _BLOCK)
                packed = stream.unused_data or stream.unconsumed_tail
        except zlib.error:
            return False
        return stream.eof


def nifti_is_whole(path: Path, image: sitk.Image) -> bool:
    """ITK fills in the rest of a plain NIfTI file that was cut short. Any other file passes."""
    if path.suffix.lower() != ".nii":
        return True
    stored = image.GetNumberOfPixels() * int(image.GetMetaData("bitpix")) // 8
    return path.stat().st_size >= float(image.GetMetaData("vox_offset")) + stored
