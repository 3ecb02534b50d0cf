"""A CT or CBCT, with what every later step needs to know of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
import torch
from scipy import ndimage
from scipy.spatial import ConvexHull

from synthceph.alignment.pose import Pose, template_pose
from synthceph.alignment.scans import Scan
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, moved
from synthceph.imaging.greys import AIR_HU, GreyScale
from synthceph.imaging.masks import body, enclosed
from synthceph.imaging.provenance import synthetic_mark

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

    def hu(self, points: np.ndarray) -> np.ndarray:
        """Calibrated grey values at LPS `points` of any shape."""
        indices = np.moveaxis(moved(points, Grid.of(self.image).lps_to_index), -1, 0)[::-1]
        voxels = sitk.GetArrayViewFromImage(self.image)
        return self.scale.to_hu(
            ndimage.map_coordinates(voxels, indices, np.float32, 1, "grid-constant", self.scale.air)
        )

    @cached_property
    def pose(self) -> Pose:
        """Raises an error if the volume is not a head."""
        try:
            return template_pose(self.coarse)
        except SynthCephError as refusal:
            # A small field that was padded with air looks like a head with its top cut off, so only its inside counts.
            tissue = self.coarse.values.numpy() > 0.55
            inside = ndimage.minimum_filter(tissue | enclosed(tissue), 3)
            try:
                return template_pose(replace(self.coarse, covered=self.coarse.covered & torch.from_numpy(inside)))
            except SynthCephError:
                raise refusal from None

    @property
    def is_hu(self) -> bool:
        return self.scale.is_hu or bool(synthetic_mark(self.image))

    def hu_of(self, greys: np.ndarray) -> np.ndarray:
        """Hounsfield units stay as they are, so that real differences in the density of bone show."""
        return np.maximum(greys, AIR_HU, dtype=np.float32) if self.is_hu else self.scale.to_hu(greys)

    def grey_of(self, hu: float) -> float:
        known = np.array([self.scale.air, self.scale.soft, 2 * self.scale.bone - self.scale.soft])
        return float(np.interp(hu, self.hu_of(known), known))

    def covers(self, point: np.ndarray, tolerance_mm: float) -> bool:
        """Whether the scan reaches to within the tolerance of a point. A negative one must be reached all round it."""
        # The walls pass through the centres of the last whole coarse voxels.
        beyond_mm = (self._walls @ [*point, 1]).max() - self.coarse.grid.spacing.max()
        return bool(beyond_mm < tolerance_mm and Grid.of(self.image).holds(point, tolerance_mm))

    def outline(self) -> np.ndarray:
        """LPS points on the surface of the patient."""
        return self.coarse.grid.positions(self.patient & ~ndimage.minimum_filter(self.patient, 3, mode="constant"))

    @cached_property
    def _walls(self) -> np.ndarray:
        """The planes around the field. It is convex, though flat air in the hollows of a face looks like padding."""
        covered = self.coarse.covered.numpy()
        inner = [ndimage.minimum_filter1d(covered, 3, axis, mode="constant") for axis in range(3)]
        return ConvexHull(self.coarse.grid.positions(covered & ~np.any(inner, 0))).equations
