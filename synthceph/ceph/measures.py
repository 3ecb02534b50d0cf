"""Reads the measures' definitions from `measures.json`, and applies them.

Points are complex numbers on a face that looks right and stands upright. `Go>Me` is the line from Go to Me, and
`Is+Ii` a midpoint. A measure is the anticlockwise `angle` from one line to another, or the first line's length `along`
the second, or `across` it to its left: in front of a line that runs down, and above one that runs forward.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from synthceph.ceph.landmarks import MANDIBULAR

_DATA = json.loads(Path(__file__).with_name("measures.json").read_bytes())
LINES: dict[str, str] = _DATA["lines"]


@dataclass(frozen=True)
class Measure:
    analysis: str
    name: str
    kind: str
    lines: tuple[str, ...]
    plus: float
    note: str
    has_norm: bool
    needs: frozenset[str]
    follows_posture: bool  # Whether opening the mouth changes it.

    @classmethod
    def parse(cls, entry: dict[str, Any]) -> "Measure":
        (kind,) = {"angle", "along", "across"} & set(entry)
        lines = tuple(LINES.get(line, line) for line in entry[kind])
        needs = frozenset(name for line in lines for name in re.split("[>+]", line))
        spans_jaws = bool(needs & MANDIBULAR and needs - MANDIBULAR)
        plus, note, has_norm = entry.get("plus", 0), entry.get("note", ""), entry.get("norm", True)
        return cls(
            entry["analysis"], entry["name"], kind, lines, plus, note, has_norm, needs, entry.get("posture", spans_jaws)
        )

    @property
    def unit(self) -> str:
        return "deg" if self.kind == "angle" else "mm"

    def of(self, points: Mapping[str, np.ndarray]) -> np.ndarray:
        first, second = (end - start for start, end in (ends(line, points) for line in self.lines))
        with np.errstate(invalid="ignore", divide="ignore"):  # Two points in one place have no direction.
            relative = first * np.conj(second) / abs(second)
            if self.kind == "angle":
                return self.plus - np.degrees(np.angle(relative / abs(first)))
        return relative.real if self.kind == "along" else relative.imag


def ends(line: str, points: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Raises KeyError if a point is missing."""
    return [reduce(np.add, map(points.__getitem__, end.split("+"))) / (1 + end.count("+")) for end in line.split(">")]


MEASURES: dict[str, list[Measure]] = {}
"""Each name's definitions, of which the first whose points are all placed, and sure enough, applies."""
for _entry in _DATA["measures"]:
    MEASURES.setdefault(_entry["name"], []).append(Measure.parse(_entry))


def traced_lines(points: Mapping[str, np.ndarray]) -> list[list[np.ndarray]]:
    """The ends of the planes and axes that a tracing shows, as far as their points are placed."""
    lines = (LINES.get(line, line) for line in _DATA["traced"])
    return [ends(line, points) for line in lines if set(re.split("[>+]", line)) <= set(points)]
