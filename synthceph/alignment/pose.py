"""Finds how a head lies, by fitting the template to it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from synthceph.alignment.mutual_information import Samples, climb
from synthceph.alignment.scans import Scan
from synthceph.alignment.search import rotation_rounds, rough_poses
from synthceph.alignment.symmetry import squared_up
from synthceph.alignment.template import template_head
from synthceph.errors import SynthCephError
from synthceph.imaging.geometry import Grid, Matrix, affine, moved, nearest_rotation
from synthceph.learning.fields import blur

_SURE_LIKENESS = 0.4
_MIN_LIKENESS = 0.28
_FACE_CENTRE = np.array([0.0, 40, -50])
_HEAD_BOX = Grid.covering(np.array([[-105, -55, -175], [105, 225, 125]]), 1.0)  # In the head's frame.


@dataclass(frozen=True)
class Pose:
    lps_to_head: Matrix
    size: float  # As a share of the template's.
    likeness: float  # The correlation of the scan's structure with the template's.

    def to_lps(self, on_template: np.ndarray) -> np.ndarray:
        return moved(self.size * on_template, np.linalg.inv(self.lps_to_head))

    def above_shoulders(self, points: np.ndarray) -> np.ndarray:
        """Those of the LPS `points` that lie in the head or neck."""
        return points[_HEAD_BOX.holds(moved(points, self.lps_to_head))]


def template_pose(scan: Scan, *, shows_bone: bool = True) -> Pose:
    """From any start. Bone is bright in a CT and a CBCT, and an MRI has only its outline in common with them."""
    template = _template()
    coarse = scan.coarser(4.0).smoothed(2.5)
    model, seen = (part.tissue(with_bone=shows_bone) for part in (template, coarse))
    # A small scan overlaps few of the template's samples, and so needs more of them.
    share = float(np.clip(seen.volume() / model.volume(), 0.25, 1))
    samples, face = _samples(round(1500 / share), face=False), _samples(round(3000 / share), face=True)
    fits = []
    for rotations in rotation_rounds():
        starts = climb(samples, coarse, rough_poses(model, seen, rotations, 8), 10, scaling=True).best(2)
        fit = climb(face, coarse, starts, 14, scaling=True).best(1)[0]
        fits.append((_likeness(seen, model, fit), fit))
        if fits[-1][0] >= _SURE_LIKENESS:
            break
    likeness, template_to_lps = max(fits, key=lambda fit: fit[0])
    if likeness < _MIN_LIKENESS:
        raise SynthCephError(
            "The volume does not look like a head, or shows too little of the face. Check that it is a CBCT or CT "
            f"of the jaws and that its voxel size is right. (Its likeness to the head template is {likeness:.2f}, "
            f"and {_MIN_LIKENESS} is needed.)"
        )
    if shows_bone and not _bone_is_bright(coarse, template_to_lps):
        raise SynthCephError(
            "Bone is not bright where a head has it. Either the volume is not a CBCT or CT, or its voxel size is "
            "wrong. Give a ZTE to SynthCBCT."
        )
    rigid = affine(nearest_rotation(template_to_lps[:3, :3]), template_to_lps[:3, 3])
    return Pose(squared_up(scan, np.linalg.inv(rigid)), float(np.linalg.norm(template_to_lps[:3, 0])), likeness)


@cache
def _template() -> Scan:
    return Scan.of(template_head(), 4.0).smoothed(2.5)


@cache
def _samples(count: int, *, face: bool) -> Samples:
    return Samples.of(_template(), count, _template().within(_FACE_CENTRE, 90) + 0.1 if face else None)


def _bone_is_bright(scan: Scan, template_to_lps: Matrix) -> bool:
    values, seen = scan.on(_template().grid.moved(template_to_lps))
    seen &= values > 0.6
    bone, soft = _template().values > 1.3, (_template().values - 1).abs() < 0.05
    return bool(values[seen & bone].mean() > values[seen & soft].mean() + 0.05)


def _likeness(scan: Scan, template: Scan, template_to_lps: Matrix) -> float:
    """Compares structure a centimetre or two wide, so that any blob of the right size does not pass for a head."""
    near = template.within(_FACE_CENTRE, 100)
    values, seen = scan.on(template.grid.moved(template_to_lps))
    counted = near & seen & (template.values > 0.3)
    if counted.sum() * template.grid.spacing.prod() < 50**3:
        return 0.0
    weight = blur(counted.float(), 2.5).clamp(min=1e-3)
    details = [(part - blur(part * counted, 2.5) / weight)[counted] for part in (values, template.values)]
    return float(torch.corrcoef(torch.stack(details))[0, 1].nan_to_num())
