"""The one-page report. Lengths on the page are millimetres."""

import io
import itertools
import unicodedata
from collections import defaultdict
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader, simpleSplit
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from synthceph import __version__
from synthceph.ceph.analysis import Measurement
from synthceph.ceph.landmarks import CORE
from synthceph.ceph.measures import traced_lines
from synthceph.ceph.pictures import FONTS, picture
from synthceph.ceph.tracing import Tracing, positions
from synthceph.imaging.geometry import Grid, moved

_FILM = np.array([10.0, 34]), np.array([140.0, 152])  # Its lower left corner and its size.
_COLUMNS = {"Measure": 154, "Value": 202, "± error": 213, "Norm": 217, "Deviation": 257, "Source": 260}
_RIGHT_ALIGNED = ("Value", "± error", "Deviation")
_BLACK, _GREY, _RED = (0, 0, 0), (0.4, 0.4, 0.4), (0.75, 0.05, 0.05)
_AUTOMATIC, _CORRECTED, _LINE = (1, 0.85, 0.1), (0.2, 1, 0.45), (0.25, 0.8, 1)
_LABELLED_BEHIND = ("Mx1r", "Md1r", "Go", "Po", "Ar", "R", "PNS", "Me", "Pop", "N", "Ii")
_ORIENTATIONS = {
    "frankfort": "oriented on Frankfort's plane",
    "estimated": "orientation estimated from a template, as the scan lacks N, Or or Po",
    "given": "oriented by the user",
    "radiograph": "a radiograph, whose lengths include the film's enlargement",
}
_METHOD = (
    "Go-Me stands for Tweed's tangent, and an incisor's edge for its labial surface. "
    "The error is what the automatic points' uncertainty causes. Norms differ between populations."
)

Colour = tuple[float, float, float]


def write_report(tracing: Tracing, case: str, path: Path) -> None:
    page = Canvas(str(path), landscape(A4), initialFontName=_font("DejaVuSans"))
    page.setTitle(("SYNTHETIC " if tracing.origin.synthetic else "") + "Cephalometric analysis")
    page.scale(mm, mm)
    patient = tracing.patient
    _write(page, 10, 197, f"Cephalometric analysis: {case[:70]}", 4.6)
    about = [
        f"age {patient.age:g}" if patient.age is not None else "no age given (adult norms)",
        {"F": "female", "M": "male"}.get(patient.sex, "no sex given"),
        _ORIENTATIONS[tracing.origin.orientation],
        *([f"{tracing.origin.side} half alone"] if tracing.origin.side != "both" else []),
    ]
    _write(page, 10, 192.5, f"{date.today().isoformat()}; " + "; ".join(about), 2.6, _GREY)
    if tracing.origin.synthetic:
        _write(
            page,
            10,
            188,
            f"SYNTHETIC: computed from an MRI by {tracing.origin.synthetic}. This is not an X-ray.",
            3,
            _RED,
        )
    _draw_film(page, tracing)
    _write_notes(page, tracing, _draw_table(page, tracing.measurements))
    page.save()


def _draw_film(page: Canvas, tracing: Tracing) -> None:
    corner, size = _FILM
    grid, placed = Grid.of(tracing.cbct_lc), positions(tracing.points)
    pixels = {name: moved(at, grid.lps_to_index)[:2] + 0.5 for name, at in placed.items()}
    spread = np.array(list(pixels.values()) or [(0, 0), grid.size[:2]])
    middle, span = (spread.max(0) + spread.min(0)) / 2, np.ptp(spread, axis=0).clip(min=1)
    if tracing.mm_per_unit:
        pixel_mm = grid.spacing[0] * tracing.mm_per_unit
        percent = min(100, 5 * int(20 * ((size - 10) / (span * pixel_mm)).min()))
        scale, caption = (
            pixel_mm * percent / 100,
            f"{percent}% of true size, when the page is printed at 100%. The bar is 50 mm.",
        )
    else:
        scale, caption = ((size - 30) / span).min(), "The scale is not known: calibrate the film from its ruler."

    box = np.round([middle - size / scale / 2, middle + size / scale / 2])
    jpeg = io.BytesIO()
    picture(tracing.cbct_lc).crop(tuple(box.ravel())).save(jpeg, "JPEG", quality=92)
    page.drawImage(ImageReader(jpeg), *corner, *((box[1] - box[0]) * scale))
    on_page = {name: corner + [1, -1] * (at - [box[0, 0], box[1, 1]]) * scale for name, at in pixels.items()}
    page.setLineWidth(0.18)
    page.setStrokeColorRGB(*_LINE)
    page.lines([(*start, *end) for start, end in traced_lines(on_page)])
    for name, (x, y) in on_page.items():
        colour = _CORRECTED if tracing.points[name].corrected else _AUTOMATIC
        page.setFillColorRGB(*colour)
        page.setStrokeColorRGB(*_BLACK)
        page.circle(x, y, 0.6 if name in CORE else 0.45, fill=1)
        if name not in ("UPM", "LPM", "LMT"):  # Too close together to label.
            behind = name in _LABELLED_BEHIND
            # A dark rim keeps the label legible on bright bone.
            for dx, dy, ink in [*((dx, dy, _BLACK) for dx in (-0.13, 0.13) for dy in (-0.13, 0.13)), (0, 0, colour)]:
                _write(page, x + dx + (-1.1 if behind else 1.1), y + dy - 0.8, name, 2.3, ink, right=behind)
    if tracing.mm_per_unit:
        page.setFillColorRGB(1, 1, 1)
        page.rect(*(corner + 4), percent / 2, 0.8, stroke=0, fill=1)
    _write(page, corner[0], corner[1] - 3.5, caption + " Yellow: automatic. Green: corrected.", 2.2, _GREY)


def _draw_table(page: Canvas, measurements: list[Measurement]) -> list[str]:
    """Returns the footnotes."""

    def row(y: float, cells: list[str], colour: Colour) -> None:
        for (column, x), cell in zip(_COLUMNS.items(), cells, strict=True):
            small = column == "Source"
            _write(
                page, x, y, cell[:32], 1.7 if small else 2.5, _GREY if small else colour, right=column in _RIGHT_ALIGNED
            )

    y, flags = 183.5, list(dict.fromkeys(one.flag for one in measurements if one.flag and one.value is not None))
    row(y, list(_COLUMNS), _GREY)
    page.setStrokeColorRGB(0.75, 0.75, 0.75)
    for _, group in itertools.groupby(measurements, lambda one: one.measure.analysis):
        page.line(_COLUMNS["Measure"], y - 1.6, 289, y - 1.6)
        y -= 0.9
        for one in group:
            y -= 4.55
            name, *cells = one.cells()
            stars = "*" * (1 + flags.index(one.flag)) if one.flag in flags else ""
            row(y, [name + stars, *cells], _RED if stars else _BLACK)
            if one.value is None:
                _write(page, _COLUMNS["± error"], y, one.flag, 2, _GREY, right=True)
    notes = [f"{'*' * number} {flag}." for number, flag in enumerate(flags, 1)]
    return notes + [
        f"Wits: {one.measure.note}." for one in measurements if one.name == "Wits" and one.value is not None
    ]


def _write_notes(page: Canvas, tracing: Tracing, footnotes: list[str]) -> None:
    corrected = [name for name, point in tracing.points.items() if point.corrected]
    unplaced = defaultdict(list)
    for name, point in tracing.points.items():
        if point.position is None:
            unplaced[point.status].append(name)
    paragraphs = [
        " ".join(
            [
                f"Corrected by hand: {', '.join(corrected) or 'none'}.",
                *(f"{', '.join(names)} {status}." for status, names in unplaced.items()),
            ]
        ),
        " ".join([*footnotes, _METHOD]),
        f"SynthCeph {__version__}, model {tracing.origin.model}. "
        "Research software, not a medical device: check every point before you act on it.",
    ]
    lines = [line for paragraph in paragraphs for line in simpleSplit(paragraph, _font("DejaVuSans"), 2.4, 278)]
    for number, line in enumerate(lines):
        _write(page, 10, 25.5 - 3.2 * number, line, 2.4)


def _write(
    page: Canvas, x: float, y: float, text: str, size: float, colour: Colour = _BLACK, *, right: bool = False
) -> None:
    """Each run of characters takes the font that has them."""
    text = unicodedata.normalize("NFC", text)  # A Mac spells file names in pieces.
    runs = [(font, "".join(run)) for font, run in itertools.groupby(text, _font_for)]
    widths = [pdfmetrics.stringWidth(run, font, size) for font, run in runs]
    page.setFillColorRGB(*colour)
    for (font, run), start in zip(runs, itertools.accumulate([x - right * sum(widths), *widths]), strict=False):
        page.setFont(font, size)
        page.drawString(start, y, run)


def _font_for(character: str) -> str:
    for name in ("DejaVuSans", "NanumGothicCoding"):
        if ord(character) in pdfmetrics.getFont(_font(name)).face.charToGlyph:
            return name
    return _font("STSong-Light")  # Han and kana, which the PDF's reader supplies.


@cache
def _font(name: str) -> str:
    pdfmetrics.registerFont(UnicodeCIDFont(name) if name == "STSong-Light" else TTFont(name, FONTS / f"{name}.ttf"))
    return name
