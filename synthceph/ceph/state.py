"""A tracing as JSON, which `result.json` and a saved scene both hold. Images and present positions lie beside it."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import SimpleITK as sitk

from synthceph.ceph.norms import Norm, Patient
from synthceph.ceph.tracing import Origin, Point, Points, Tracing
from synthceph.errors import SynthCephError
from synthceph.imaging.markups import Positions

FORMAT_VERSION = 1
GROUPS = ("landmarks", "further", "spatial")


def to_state(tracing: Tracing) -> dict[str, Any]:
    patient = asdict(tracing.patient)
    patient["norms"] = [{key: value for key, value in norm.items() if value != math.inf} for norm in patient["norms"]]
    return {
        "format_version": FORMAT_VERSION,
        **asdict(tracing.origin),
        "mm_per_unit": tracing.mm_per_unit,
        "lps_to_head": tracing.lps_to_head.tolist(),
        "patient": patient,
        **{group: {name: _point_state(point) for name, point in getattr(tracing, group).items()} for group in GROUPS},
    }


def from_state(
    state: dict[str, Any], cbct_lc: sitk.Image, mip_lc: sitk.Image | None, present: Mapping[str, Positions]
) -> Tracing:
    """`present` gives each group's positions as they are now."""
    if state["format_version"] > FORMAT_VERSION:
        raise SynthCephError("This tracing was saved by a newer SynthCeph.")
    landmarks, further, spatial = (_points(state[group], present[group]) for group in GROUPS)
    origin = Origin(state["model"], state["orientation"], state["side"], state["synthetic"])
    patient = Patient(
        state["patient"]["age"], state["patient"]["sex"], tuple(Norm(**norm) for norm in state["patient"]["norms"])
    )
    return Tracing(
        cbct_lc,
        mip_lc,
        landmarks,
        further,
        spatial,
        np.array(state["lps_to_head"]),
        origin,
        state["mm_per_unit"],
        patient,
    )


def _point_state(point: Point) -> dict[str, Any]:
    return {
        "automatic": None if point.automatic is None else point.automatic.tolist(),
        "uncertainty_mm": point.uncertainty_mm,
        "reason": point.reason,
        "corrected": point.corrected,
    }


def _points(states: dict[str, Any], present: Positions) -> Points:
    return {
        name: Point(
            present.get(name),
            state["automatic"] and np.array(state["automatic"]),
            state["uncertainty_mm"],
            state["reason"],
        )
        for name, state in states.items()
    }
