"""CSV files that spreadsheets open safely."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

Row = Mapping[str, str | float | None]


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)


def _cell(value: str | float | None) -> str | float | None:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return value if value is None or isinstance(value, int) else round(float(value), 3) + 0.0


def as_text(value: str | float | None) -> str:
    """For a table that Slicer may later save as a CSV."""
    return "" if value is None else str(_cell(value))
