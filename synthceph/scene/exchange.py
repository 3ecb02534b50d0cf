"""How values pass between Slicer and the worker: as JSON in a private folder, with arrays in files beside it."""

import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from synthceph.imaging.geometry import Grid
from synthceph.imaging.provenance import NO_SCALE_KEY, SYNTHETIC_KEY

_CHUNK_BYTES = 1 << 24


@dataclass
class Voxels:
    """An image whose values lie in a raw file. Slicer copies them in pieces, so that it never stalls.

    Reading uses the file up, as deleting gigabytes in one go would stall Slicer too.
    """

    file: Path
    dtype: str
    shape: list[int]
    index_to_lps: np.ndarray
    marks: dict[str, str] = field(default_factory=dict)

    @property
    def grid(self) -> Grid:
        return Grid(tuple(self.shape[2::-1]), self.index_to_lps)

    @classmethod
    def like(cls, array: np.ndarray, grid: Grid, marks: dict[str, str], folder: Path) -> "Voxels":
        return cls(folder / f"{uuid.uuid4().hex}.raw", array.dtype.str, list(array.shape), grid.index_to_lps, marks)

    def write(self, array: np.ndarray) -> Iterator[None]:
        with self.file.open("wb") as file:
            for chunk in _chunks(array):
                file.write(chunk.data)
                yield

    def read_into(self, array: np.ndarray) -> Iterator[None]:
        with self.file.open("r+b") as file:
            for chunk in reversed(_chunks(array)):
                start = file.seek(-chunk.nbytes, os.SEEK_END)
                file.readinto(chunk.data)
                file.truncate(start)
                yield

    def image(self) -> sitk.Image:
        mapped = np.memmap(self.file, self.dtype, "r", shape=tuple(self.shape))
        image = self.grid.place(sitk.GetImageFromArray(mapped, isVector=len(self.shape) > 3))
        del mapped  # Windows cannot delete a mapped file.
        self.file.unlink()
        for key, value in self.marks.items():
            image.SetMetaData(key, value)
        return image


def send(value: Any, path: Path) -> None:
    """The file appears whole or not at all."""

    def encode(item: Any) -> Any:
        if isinstance(item, sitk.Image):
            marks = {key: item.GetMetaData(key) for key in (SYNTHETIC_KEY, NO_SCALE_KEY) if item.HasMetaDataKey(key)}
            array = sitk.GetArrayViewFromImage(item)
            voxels = Voxels.like(array, Grid.of(item), marks, path.parent)
            list(voxels.write(array))
            return voxels
        if isinstance(item, Voxels):
            return {"$voxels": vars(item)}
        if isinstance(item, np.ndarray):
            np.save(file := path.with_name(f"{uuid.uuid4().hex}.npy"), item)
            return {"$array": file}
        if isinstance(item, Path):
            return {"$path": str(item)}
        return item.item()

    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value, default=encode), encoding="ascii")
    partial.replace(path)


def receive(path: Path, *, as_images: bool = False) -> Any:
    def decode(item: dict[str, Any]) -> Any:
        if "$voxels" in item:
            voxels = Voxels(**item["$voxels"])
            return voxels.image() if as_images else voxels
        if "$array" in item:
            return np.load(item["$array"])
        return Path(item["$path"]) if "$path" in item else item

    return json.loads(path.read_bytes(), object_hook=decode)


def _chunks(array: np.ndarray) -> list[np.ndarray]:
    flat = array.reshape(-1)
    return np.array_split(flat, 1 + flat.nbytes // _CHUNK_BYTES)
