"""Finds the midsagittal plane as the plane in which the face best mirrors itself."""

import numpy as np

from synthceph.alignment.mutual_information import Samples, climb
from synthceph.alignment.scans import Scan
from synthceph.imaging.geometry import Matrix, affine, moved

_MIRROR = np.diag([-1.0, 1, 1, 1])
_FACE_CENTRE = np.array([0.0, 40, -15])  # In the head frame, whose origin is nasion.
_UPPER_FACE_MM = 70
_WHOLE_FACE_MM = 110


def squared_up(scan: Scan, lps_to_head: Matrix) -> Matrix:
    """Corrects the roll, yaw and sideways shift of a rough pose.

    The orbits and the midface decide. The jaws, which are often lopsided, matter only in a scan that lacks those.
    """
    head_to_lps = np.linalg.inv(lps_to_head)
    scan = scan.smoothed(1.2)
    centre = moved(_FACE_CENTRE, head_to_lps)
    face = scan.within(centre, _UPPER_FACE_MM) + 0.1 * scan.within(centre, _WHOLE_FACE_MM)
    start = head_to_lps @ _MIRROR @ lps_to_head
    fit = climb(Samples.of(scan, 10_000, face), scan, start[None], 16).fixed_to_moving[0]
    reflection = lps_to_head @ fit @ head_to_lps

    left = np.linalg.eigh(reflection[:3, :3] + reflection[:3, :3].T)[1][:, 0]
    left *= np.sign(left[0])
    up = np.cross(left, [0, 1, 0])
    up /= np.linalg.norm(up)
    axes = np.array([left, np.cross(up, left), up])
    on_plane = (_FACE_CENTRE + moved(_FACE_CENTRE, reflection)) / 2
    return affine(axes, np.array([-left @ on_plane, 0, 0])) @ lps_to_head
