"""Finds the midsagittal plane as the plane in which the face best mirrors itself."""

import numpy as np
import torch

from synthceph.alignment.mutual_information import Samples, climb
from synthceph.alignment.scans import Scan
from synthceph.imaging.geometry import Matrix, affine, moved

_MIRROR = np.diag([-1.0, 1, 1, 1])
_FACE_CENTRE = np.array([0.0, 45, -35])  # In the head frame, whose origin is nasion.
_FACE_RADIUS_MM = 85


def squared_up(scan: Scan, lps_to_head: Matrix) -> Matrix:
    """Corrects the roll, yaw and sideways shift of a rough pose. The neck, which turns on its own, has no say."""
    head_to_lps = np.linalg.inv(lps_to_head)
    scan = scan.smoothed(1.2)
    centre = moved(_FACE_CENTRE, head_to_lps)
    offsets = [np.arange(size) - at for size, at in zip(scan.grid.size, moved(centre, scan.grid.lps_to_index), strict=True)]
    x, y, z = ((offset * step) ** 2 for offset, step in zip(offsets, scan.grid.spacing, strict=True))
    face = torch.from_numpy(z[:, None, None] + y[:, None] + x < _FACE_RADIUS_MM**2)
    start = head_to_lps @ _MIRROR @ lps_to_head
    fit = climb(Samples.of(scan, 15_000, face), scan, start[None], 20).fixed_to_moving[0]
    reflection = lps_to_head @ fit @ head_to_lps

    left = np.linalg.eigh(reflection[:3, :3] + reflection[:3, :3].T)[1][:, 0]
    left *= np.sign(left[0])
    up = np.cross(left, [0, 1, 0])
    up /= np.linalg.norm(up)
    axes = np.array([left, np.cross(up, left), up])
    on_plane = (_FACE_CENTRE + moved(_FACE_CENTRE, reflection)) / 2
    return affine(axes, np.array([-left @ on_plane, 0, 0])) @ lps_to_head
