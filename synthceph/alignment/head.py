"""A CT or CBCT, with what every later step needs to know of it."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage

from synthceph.alignment.scans import Scan
from synthceph.errors import SynthCephError
from synthceph.imaging.greys import GreyScale
from synthceph.imaging.masks import body

_COARSE_MM = 2.0


@dataclass(frozen=True)
class Head:
    image: sitk.Image
    scale: GreyScale
    coarse: Scan  # With the couch, pillow and chin rest turned to air.
    patient: np.ndarray  # On the coarse grid.

    @classmethod
    def of(cls, image: sitk.Image) -> "Head":
        scale = GreyScale.of(sitk.GetArrayViewFromImage(image))
        scan = Scan.of(image, _COARSE_MM, scale)
        patient = body(scan.values.numpy() > 0.55, scan.grid.spacing)
        if patient.sum() * scan.grid.spacing.prod() < 40**3:
            raise SynthCephError("The volume does not show a head: it holds almost no tissue.")
        return cls(image, scale, Scan(scan.values * torch.from_numpy(patient), scan.covered, scan.grid), patient)

    def outline(self) -> np.ndarray:
        """LPS points on the surface of the patient."""
        return self.coarse.grid.positions(self.patient & ~ndimage.minimum_filter(self.patient, 3, mode="constant"))
