"""Watertight surfaces of a head's segments."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from synthceph.alignment.head import Head
from synthceph.imaging.geometry import Grid, box_around
from synthceph.imaging.masks import without_specks
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.resampling import resampled, shrunk
from synthceph.synthesis.parts import BONES, SKIN

SKIN_HU = -450
SPECK_MM3, CAVITY_MM3 = 60, 2000
_MESH_MM = 0.9
_BORDER_HU = 1500  # How steeply a part's depth falls at its border with another.


def surfaces(labels: np.ndarray, hu: np.ndarray, grid: Grid, threshold: float) -> dict[str, Mesh]:
    """One for each part that is present, and `bone` for all the hard ones together."""
    voxel_mm3 = grid.spacing.prod()
    hard = (labels > 0) & (labels != SKIN.label)

    def bone_mesh(solid: np.ndarray) -> Mesh | None:
        if not solid.any():
            return None
        box = box_around(solid, 2)
        solid, depth = without_specks(solid[box], SPECK_MM3 / voxel_mm3, CAVITY_MM3 / voxel_mm3), hu[box] - threshold
        if (others := hard[box] & ~solid).any():
            near = box_around(others, 2)
            depth[near] = np.minimum(
                depth[near], _BORDER_HU * (1 - 2 * ndimage.uniform_filter(others[near], 3, np.float32))
            )
        return Mesh.around(solid, depth, grid.part(box)) if solid.any() else None

    def skin_mesh() -> Mesh | None:
        # Skin is smooth, so half the resolution does, and makes a quarter of the triangles.
        small = shrunk(
            grid.image(np.where(labels > 0, hu.clip(max=40), hu.clip(max=2 * SKIN_HU))), 2 * grid.spacing.max()
        )
        depth = sitk.GetArrayFromImage(small) - SKIN_HU
        solid = without_specks(depth > 0, 0.2 * (depth > 0).sum(), np.inf)
        return Mesh.around(solid, depth, Grid.of(small)) if solid.any() else None

    with ThreadPoolExecutor(2) as pool:
        jobs = {"bone": pool.submit(bone_mesh, hard)}
        jobs |= {part.name: pool.submit(bone_mesh, labels == part.label) for part in BONES}
        jobs[SKIN.name] = pool.submit(skin_mesh)
    return {name: mesh for name, job in jobs.items() if (mesh := job.result())}


def surfaces_of(labels: sitk.Image, volume: sitk.Image, threshold: float) -> dict[str, Mesh]:
    """Of a segmentation as the user has edited it. The volume's greys keep the surfaces smooth."""
    grid = Grid.covering(Grid.of(volume).corners(), max(_MESH_MM, min(volume.GetSpacing())), Grid.of(volume).axes)
    hu = Head.of(volume).hu_of(resampled(volume, grid, 0, extended=True))
    return surfaces(resampled(labels, grid, 0, sitk.sitkNearestNeighbor), hu, grid, threshold)


def write_surfaces(meshes: dict[str, Mesh], folder: Path, synthetic: str) -> None:
    for name, mesh in meshes.items():
        mesh.write_stl(
            folder / f"{name}.stl", f"SYNTHETIC {name}, by {synthetic}" if synthetic else f"SynthCeph {name}"
        )
