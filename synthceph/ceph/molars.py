"""Tells an upper molar from a premolar by the width of its neck, which a film's overlapping teeth hide.

Positions are in the head's frame.
"""

import numpy as np
from scipy import ndimage

from synthceph.ceph.depth import Probe

_FLARE, _CANT = np.radians(17), np.radians(9)  # Of the arch, outward and upward, toward its back.
_STEP_MM = 0.25
_ALONG_MM = np.arange(-12, 20, _STEP_MM)
_ACROSS_MM, _NECK_MM = np.arange(-6, 6.1, 0.5), np.arange(5, 10.1, 0.5)
_DENTINE_HU, _EMPTY_HU = 1500, 450
_GAP_SHARE, _WIDEST_GAP_MM = 0.78, 7
_MOLAR_NECK_MM = (6.0, 11.0)  # A premolar's is 4 or 5 mm.
_CUSP_MM = 1.0  # Behind the front of the neck.
_REACH_MM = (-4.0, 7.0)  # Any farther back, and it may be the second molar.


def on_first_molar(probe: Probe, cusp: np.ndarray) -> np.ndarray:
    """Slides a point along the arch to the front cusp of the molar nearby. If none stands out, the point stays."""
    outward = np.sign(cusp[0])
    across = np.array([outward * np.cos(_FLARE), -np.sin(_FLARE), 0])
    up = np.array([0, -np.sin(_CANT), np.cos(_CANT)])
    back = outward * np.cross(up, across)
    offsets = np.stack(np.meshgrid(_ALONG_MM, _ACROSS_MM, _NECK_MM, indexing="ij"), -1) @ np.array([back, across, up])
    for front, end in _necks(probe.hu(cusp + offsets).clip(max=_DENTINE_HU).mean((1, 2))):
        if end > 0 and _MOLAR_NECK_MM[0] < end - front < _MOLAR_NECK_MM[1]:
            shift = front + _CUSP_MM
            return cusp + shift * back if _REACH_MM[0] < shift < _REACH_MM[1] else cusp
    return cusp


def _necks(density: np.ndarray) -> list[np.ndarray]:
    """Where each tooth starts and ends along the arch. A gap dips well below both its neighbours, and a pulp less."""
    bridged = ndimage.grey_closing(density, round(_WIDEST_GAP_MM / _STEP_MM))
    teeth, _ = ndimage.label(density > np.maximum(_GAP_SHARE * bridged, _EMPTY_HU))
    return [_ALONG_MM[tooth][[0, -1]] for tooth in ndimage.find_objects(teeth)]
