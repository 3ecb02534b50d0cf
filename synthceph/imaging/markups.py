"""Slicer's point list files."""

import csv
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from synthceph.errors import SynthCephError

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_TO_LPS = {"LPS": [1, 1, 1], "1": [1, 1, 1], "RAS": [-1, -1, 1], "0": [-1, -1, 1]}
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"

Positions = dict[str, np.ndarray | None]
"""LPS millimetres by label. None for a point that is listed but not placed."""


def write_markups(path: Path, points: Mapping[str, np.ndarray | None], descriptions: Mapping[str, str]) -> None:
    rows = [
        {"id": str(number), "label": label, "description": descriptions[label]}
        | ({"positionStatus": "undefined"} if at is None else {"position": at.tolist(), "positionStatus": "defined"})
        for number, (label, at) in enumerate(points.items(), 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "coordinateUnits": "mm", "controlPoints": rows}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2), encoding="utf-8")


def read_markups(path: Path) -> Positions:
    """Reads a `.mrk.json` or `.fcsv` file, in LPS or RAS."""
    points: Positions = {}
    try:
        text = path.read_text(encoding="utf-8-sig")
        for label, position in (_fcsv_points if path.suffix.lower() == ".fcsv" else _json_points)(text):
            if position is not None and not (position.shape == (3,) and (abs(position) < 1e6).all()):
                raise ValueError(f"{label} has no valid position")
            if label.strip() in points:
                raise SynthCephError(f'{path.name} has two points called "{label}".')
            points[label.strip()] = position
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
        raise SynthCephError(f"{path.name} is damaged, or is not a markups file: {error}") from error
    return points


def _json_points(text: str) -> Iterator[tuple[str, np.ndarray | None]]:
    for markup in json.loads(text)["markups"]:
        to_lps = np.array(_TO_LPS[markup["coordinateSystem"]]) / (1000 if markup.get("coordinateUnits") == "um" else 1)
        for point in markup.get("controlPoints", ()):
            placed = point.get("positionStatus", "defined") == "defined"
            yield point["label"], np.array(point["position"], float) * to_lps if placed else None


def _fcsv_points(text: str) -> Iterator[tuple[str, np.ndarray | None]]:
    lines = text.splitlines()
    pairs = (line[1:].partition("=") for line in lines if line.startswith("#"))
    header = {key.strip(): value.strip() for key, _, value in pairs}
    columns = [*header.get("columns", _FCSV_COLUMNS).split(","), "status"]
    for row in csv.DictReader((line for line in lines if not line.startswith("#")), columns):
        position = np.array([row[axis] for axis in "xyz"], float) * _TO_LPS[header["CoordinateSystem"]]
        yield row["label"], position if row["status"] in (None, "", "2") else None
