"""Splits a syCBCT, CBCT or CT into skull, mandible, teeth and skin. A threshold finds bone, and a network names it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from synthceph.alignment.head import Head
from synthceph.errors import SynthCephError
from synthceph.imaging.enlarging import Enlarger
from synthceph.imaging.geometry import Grid, box_around
from synthceph.imaging.greys import AIR_HU
from synthceph.imaging.masks import enclosed, main_pieces, without_specks
from synthceph.imaging.meshes import Mesh
from synthceph.imaging.provenance import marked, synthetic_mark
from synthceph.imaging.reading import Source, read_volume
from synthceph.imaging.resampling import resampled, shrunk
from synthceph.learning.device import choose_device
from synthceph.learning.fields import blur, resized
from synthceph.learning.model_files import ready_model
from synthceph.learning.tiling import Outside, Plan, predict
from synthceph.progress import Progress, silent
from synthceph.synthesis import parts_training as net
from synthceph.synthesis.parts import BONE_THRESHOLD_HU, MANDIBLE, SKIN, SKULL, TEETH, write_segmentation
from synthceph.synthesis.surfaces import CAVITY_MM3, SKIN_HU, SPECK_MM3, surfaces, write_surfaces

_WORKING_MM = 0.9


@dataclass(frozen=True)
class Segmentation:
    labels: sitk.Image  # 1 skull, 2 mandible, 3 teeth, 4 skin and all other soft tissue.
    surfaces: dict[str, Mesh]  # By part, and `bone` for the first three together.

    def save(self, folder: Path) -> None:
        write_segmentation(self.labels, folder / "segmentation.seg.nrrd")
        write_surfaces(self.surfaces, folder, synthetic_mark(self.labels))


@dataclass(frozen=True)
class Parts:
    """A head on an even grid whose axes are near its left, back and top."""

    hu: np.ndarray
    grid: Grid
    threshold: float
    if_bone: np.ndarray  # The part that each voxel would belong to.
    labels: np.ndarray

    @classmethod
    def of(cls, hu: np.ndarray, grid: Grid, threshold: float = BONE_THRESHOLD_HU) -> "Parts":
        if not 100 <= threshold <= 1500:
            raise SynthCephError("The bone threshold is from 100 to 1500 HU.")
        mandible, teeth = _log_odds(hu, grid)
        if_bone = np.full(hu.shape, SKULL.label, np.uint8)
        solid = hu > threshold
        if (jaw := mandible > 0).any():
            box = box_around(jaw, 1)
            # Marrow is as soft as muscle, and still part of the jaw.
            deep = ndimage.distance_transform_edt(jaw[box], grid.spacing[::-1]) > net.TERRITORY_MM + 1.3
            solid[box] |= deep & enclosed(jaw[box] & solid[box])
            # A chin rest may lie in the jaw's territory, but is no piece of it.
            if_bone[box][_grown(main_pieces(jaw[box] & solid[box], 0.25)) & jaw[box]] = MANDIBLE.label
        if_bone[teeth > np.maximum(mandible, 0)] = TEETH.label
        voxel_mm3 = grid.spacing.prod()
        solid = without_specks(solid, SPECK_MM3 / voxel_mm3, CAVITY_MM3 / voxel_mm3) & (hu > SKIN_HU)
        return cls(hu, grid, threshold, if_bone, np.where(solid, if_bone, (hu > SKIN_HU) * np.uint8(SKIN.label)))

    @classmethod
    def of_scan(cls, image: sitk.Image, threshold: float = BONE_THRESHOLD_HU) -> tuple["Parts", Head]:
        head = Head.of(image)
        axes = Grid.of(image).upright_axes(head.pose.lps_to_head)
        # The network has seen only heads, and takes a shoulder blade for a ramus.
        inside = head.pose.above_shoulders(head.coarse.grid.positions(head.patient))
        grid = head.coarse.grid.regridded(inside, _WORKING_MM, axes)
        greys = resampled(shrunk(image, _WORKING_MM), grid, head.scale.air)
        patient = resampled(head.coarse.grid.image(head.patient.astype(np.float32)), grid, 0) > 0.3
        return cls.of(np.where(patient, head.hu_of(greys), np.float32(AIR_HU)), grid, threshold), head

    def mask(self, label: int) -> sitk.Image:
        return self.grid.image((self.labels == label).astype(np.uint8))

    def surfaces(self) -> dict[str, Mesh]:
        return surfaces(self.labels, self.hu, self.grid, self.threshold)

    def labels_on(self, volume: sitk.Image, bone_grey: float, skin_grey: float) -> sitk.Image:
        """On the volume's own grid, whose greys draw the borders finely."""
        fine = Grid.of(volume)
        image, labels = fine.blank(sitk.sitkUInt8)
        hard = (self.labels > 0) & (self.labels != SKIN.label)
        # One byte holds what a voxel is if it is as dense as bone, and if it is soft.
        if_dense = np.where(_grown(hard), self.if_bone, np.uint8(SKIN.label))
        if_soft = np.where(hard & (self.hu <= self.threshold), self.labels, np.uint8(SKIN.label))
        choices = Enlarger(self.grid, fine).blocky((if_dense << 4 | if_soft) * _grown(self.labels > 0), 0)
        for plane, greys, choice in zip(labels, sitk.GetArrayViewFromImage(volume), choices, strict=True):
            dense = greys > bone_grey
            np.multiply(choice >> 4, dense, out=plane)
            plane += (choice & 15) * ((greys > skin_grey) ^ dense)
        return marked(image, synthetic_mark(volume))


def segment(volume: Source, *, threshold: float = BONE_THRESHOLD_HU, progress: Progress = silent) -> Segmentation:
    """`threshold` is in HU. A CBCT's greys are first brought to HU by its own air, soft tissue and bone."""
    progress("Segmenting", 0)
    image = read_volume(volume)
    parts, head = Parts.of_scan(image, threshold)
    progress("Making surfaces", 0.6)
    return Segmentation(parts.labels_on(image, head.grey_of(threshold), head.grey_of(SKIN_HU)), parts.surfaces())


def _log_odds(hu: np.ndarray, grid: Grid) -> np.ndarray:
    """Of the mandible and of the teeth, each against anything else."""
    network, card = ready_model(None, net.TASK, net.NETWORKS)
    shape = np.round(hu.shape * grid.spacing[::-1] / card.preprocessing["spacing_mm"]).astype(int).tolist()
    small = blur(resized(torch.from_numpy(hu), shape), 0.4)
    plan = Plan.tuned(choose_device(), network.multiple, network.multiple)
    logits, _ = predict(network, net.network_greys(small), plan, Outside(small < -700, (3.0, 0.0, 0.0)))
    odds = logits[[net.MANDIBLE, net.TEETH]] - logits[net.OTHER]
    return torch.nn.functional.interpolate(odds[None], hu.shape, mode="trilinear")[0].numpy()


def _grown(mask: np.ndarray) -> np.ndarray:
    for axis in range(3):
        before, mask = np.moveaxis(mask, axis, 0), mask.copy()
        after = np.moveaxis(mask, axis, 0)
        after[1:] |= before[:-1]
        after[:-1] |= before[1:]
    return mask
