"""Reference values for the measures, by age and sex."""

import csv
import io
import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from synthceph.ceph.measures import MEASURES
from synthceph.errors import SynthCephError

_NUMBERS = ("from_age", "to_age", "norm", "sd", "low", "high", "enlargement")
_SEXES = {"": "", "f": "F", "female": "F", "m": "M", "male": "M"}
_ADULT = 25


@dataclass(frozen=True)
class Norm:
    measure: str
    norm: float
    sex: str = ""
    from_age: float = 0
    to_age: float = math.inf
    sd: float | None = None  # For a sample. A treatment target has a range instead.
    low: float | None = None
    high: float | None = None
    enlargement: float = 1  # Of the films that the norm was measured on.
    source: str = ""

    def __str__(self) -> str:
        if self.low is not None and self.high is not None:
            return f"{self.norm:.4g} ({self.low:.4g} to {self.high:.4g})"
        return f"{self.norm:.4g} ± {self.sd:.2g}" if self.sd else f"{self.norm:.4g}"

    def at_true_scale(self) -> "Norm":
        if self.enlargement == 1:
            return self
        sd, low, high = (value and round(value / self.enlargement, 1) for value in (self.sd, self.low, self.high))
        norm, source = round(self.norm / self.enlargement, 1), f"{self.source}, divided by {self.enlargement:g}"
        return Norm(self.measure, norm, self.sex, self.from_age, self.to_age, sd, low, high, 1, source)


@dataclass(frozen=True)
class Patient:
    """What chooses the norms. With no age, the adult norms apply. With no sex, only those that both sexes share."""

    age: float | None = None
    sex: str = ""  # F, M or empty.
    norms: tuple[Norm, ...] = ()  # A clinic's own, which replace the built-in table.

    def __post_init__(self) -> None:
        if self.sex not in _SEXES.values() or not (self.age is None or 0 < self.age < 130):
            raise SynthCephError("The age is in years, and the sex is F, M or empty.")

    def norm(self, measure: str) -> Norm | None:
        age = _ADULT if self.age is None else math.floor(self.age)
        fitting = [
            norm
            for norm in self.norms or _built_in()
            if norm.measure == measure and norm.sex in ("", self.sex) and norm.from_age <= age <= norm.to_age
        ]
        return min(fitting, key=lambda norm: (not norm.sex, norm.to_age - norm.from_age), default=None)


def read_norms(path: Path) -> tuple[Norm, ...]:
    """Reads a UTF-8 CSV as spreadsheets save it: with commas, or with semicolons or tabs and decimal commas."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SynthCephError(f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    header = re.search(r"(?im)^(?=.*\bmeasure\b)(?=.*\bnorm\b).*[,;\t].*", text)  # Titles may stand above it.
    if not header:
        raise SynthCephError(f'{path.name} needs a row that names the columns "measure" and "norm".')
    names, *rows = csv.reader(io.StringIO(text[header.start() :]), delimiter=max(",;\t", key=header[0].count))
    columns = [name.strip().lower() for name in names]
    norms = []
    for line, row in enumerate(rows, 2 + text.count("\n", 0, header.start())):
        cells = {column: cell.strip() for column, cell in zip(columns, row, strict=False) if cell.strip()}
        try:
            if any(cell.strip() for cell in row[len(columns) :]):
                raise ValueError("it has more cells than there are columns")
            if cells:
                norms.append(_norm(cells))
        except ValueError as error:
            raise SynthCephError(f"Row {line} of {path.name} cannot be read: {error}.") from error
    if not norms:
        raise SynthCephError(f"{path.name} holds no norms.")
    return tuple(norms)


def _norm(cells: dict[str, str]) -> Norm:
    known = {name.lower(): name for name in MEASURES}
    name, sex = cells.get("measure", ""), cells.get("sex", "")
    if name.lower() not in known:
        raise ValueError(f'no measure is called "{name}"')
    if sex.lower() not in _SEXES:
        raise ValueError(f'the sex is "{sex}", and must be F, M or blank')
    numbers = {
        key: float(cells[key].replace(",", ".").replace("\N{MINUS SIGN}", "-")) for key in _NUMBERS if key in cells
    }
    if "norm" not in numbers or not all(map(math.isfinite, numbers.values())):
        raise ValueError("it needs a norm, and finite numbers")
    if min(numbers.get("sd", 1), numbers.get("enlargement", 1)) <= 0:
        raise ValueError("its sd and enlargement must be above 0")
    return Norm(known[name.lower()], sex=_SEXES[sex.lower()], source=cells.get("source", ""), **numbers)


@cache
def _built_in() -> tuple[Norm, ...]:
    return read_norms(Path(__file__).with_name("norms.csv"))
