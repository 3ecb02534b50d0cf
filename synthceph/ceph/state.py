"""A tracing as JSON, which `result.json` and a saved scene both hold. Images and present positions lie beside it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, fields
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
    return {
        "format_version": FORMAT_VERSION,
        **asdict(tracing.origin),
        "mm_per_unit": tracing.mm_per_unit,
        "lps_to_head": tracing.lps_to_head.tolist(),
        "patient": patient_state(tracing.patient),
        **{group: {name: _point_state(point) for name, point in getattr(tracing, group).items()} for group in GROUPS},
    }


def from_state(
    state: dict[str, Any], cbct_lc: sitk.Image, mip_lc: sitk.Image | None, present: Mapping[str, Positions]
) -> Tracing:
    """`present` gives each group's positions as they are now."""
    if state["format_version"] > FORMAT_VERSION:
        raise SynthCephError("This tracing was saved by a newer SynthCeph.")
    landmarks, further, spatial = (_points(state[group], present[group]) for group in GROUPS)
    origin = Origin(*(state[field.name] for field in fields(Origin)))
    patient = patient_of(state["patient"])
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


def passed(tracing: Tracing) -> dict[str, Any]:
    """The whole of it, as plain values and images."""
    return {"state": to_state(tracing), "present": present_positions(tracing), **tracing.films}


def present_positions(tracing: Tracing) -> dict[str, Positions]:
    return {group: {name: point.position for name, point in getattr(tracing, group).items()} for group in GROUPS}


def patient_state(patient: Patient) -> dict[str, Any]:
    norms = [{key: value for key, value in vars(norm).items() if value != math.inf} for norm in patient.norms]
    return {"age": patient.age, "sex": patient.sex, "norms": norms}


def patient_of(state: dict[str, Any]) -> Patient:
    return Patient(state["age"], state["sex"], tuple(Norm(**norm) for norm in state["norms"]))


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
