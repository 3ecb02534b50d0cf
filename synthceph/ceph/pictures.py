"""A cephalogram as a picture file."""

from pathlib import Path
from typing import Any

import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont

from synthceph.ceph.tracing import Tracing

FONTS = Path(__file__).with_name("fonts")
_RULER_MM = 50


def picture(film: sitk.Image) -> Image.Image:
    return Image.fromarray(sitk.GetArrayFromImage(film)[0])


def write_png(film: sitk.Image, tracing: Tracing, path: Path) -> None:
    """With a ruler in the top right corner, if the scale is known, and a synthetic volume's mark burnt in."""
    image = picture(film)
    draw, size = ImageDraw.Draw(image), max(12, image.height // 50)
    text = {
        "fill": 255,
        "font": ImageFont.truetype(FONTS / "DejaVuSans.ttf", size),
        "stroke_width": 2,
        "stroke_fill": 0,
    }
    if tracing.origin.synthetic:
        draw.text((size, size), f"SYNTHETIC, not an X-ray: {tracing.origin.synthetic}", **text)  # type: ignore[arg-type]
    options: dict[str, Any] = {}
    if tracing.mm_per_unit:
        per_mm = 1 / (film.GetSpacing()[0] * tracing.mm_per_unit)
        edge, top = image.width - size // 2, 4 * size
        draw.line([(edge, top), (edge, top + _RULER_MM * per_mm)], 255)
        for mm in range(_RULER_MM + 1):
            length = (3 if mm % 10 == 0 else 2 if mm % 5 == 0 else 1) * per_mm
            draw.line([(edge - length, top + mm * per_mm), (edge, top + mm * per_mm)], 255)
        draw.text((edge, top - size // 3), f"{_RULER_MM} mm", anchor="rs", **text)  # type: ignore[arg-type]
        options["dpi"] = (25.4 * per_mm,) * 2
    image.save(path, compress_level=1, **options)
