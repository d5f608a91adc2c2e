"""A few outlined slices of each knee, and the sheet that shows them all."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jinja2 import Template
from PIL import Image, ImageDraw

from cartcore.io.exports.overlays import overlay_image, picture_bytes
from cartcore.segmentation import Mask
from cartcore.study import Study
from cartcore.tissues import CARTILAGES, only

THUMBNAIL_FILE = "thumbnail.png"

_TILE_PIXELS = 300
_TILE_MM = 110
_SHEET = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>CartCore cohort</title>
<style>
body { font: 15px system-ui, sans-serif; margin: 2rem; color: #17222d }
main { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(600px, 1fr)) }
figure { margin: 0; content-visibility: auto; contain-intrinsic-size: 600px 240px }
img { width: 100%; aspect-ratio: 3; object-fit: contain; background: black }
p { margin: .2rem 0; color: #a33d00 }
</style>
<h1>{{ knees|length }} knees, failed and flagged ones first</h1>
<main>
{% for name, record in knees %}<figure>
{% if not record.reason %}<a href="{{ name }}/{{ picture }}">\
<img src="{{ name }}/{{ picture }}" alt="Outlined slices" loading="lazy"></a>{% endif %}
<figcaption><b>{{ name }}</b>
{% if record.reason %}<p>Failed: {{ record.reason }}</p>{% endif %}
{% for flag in record.flags %}<p>{{ flag }}</p>{% endfor %}</figcaption></figure>
{% endfor %}</main></html>
"""


def thumbnail_name(method: str, methods: Sequence[str]) -> str:
    """The first of a knee's `methods` has the picture that the sheet shows."""
    return THUMBNAIL_FILE if method == methods[0] else f"thumbnail-{method}.png"


def thumbnail_files(study: Study) -> dict[str, bytes]:
    methods = list(study.results)
    return {thumbnail_name(method, methods): _thumbnail_png(study, method) for method in methods}


def _thumbnail_png(study: Study, method: str) -> bytes:
    """Three slices, through each compartment and the middle, with the method's outlines."""
    shown = study.current(method)
    cartilage = only(shown.labels, CARTILAGES)
    pixels = np.cumsum([np.count_nonzero(plane) + 1e-6 for plane in cartilage])
    window = _square_around(cartilage.max(axis=0) > 0, shown.grid.spacing_mm[1:])
    strip = Image.new("RGB", (3 * _TILE_PIXELS, _TILE_PIXELS))
    for place, share in enumerate((0.15, 0.5, 0.85)):
        index = int(np.searchsorted(pixels, share * pixels[-1]))
        tile = overlay_image(study.series, shown, index, size_px=_TILE_PIXELS, window=window)
        caption = f"{shown.name}, slice {index + 1}" + ", simulated" * study.series.simulated
        ImageDraw.Draw(tile).text(
            (6, 4), caption, "white", font_size=14, stroke_width=1, stroke_fill="black"
        )
        strip.paste(tile, (place * _TILE_PIXELS, 0))
    return picture_bytes(strip)


def _square_around(mask: Mask, pixel_mm: tuple[float, float]) -> tuple[slice, slice] | None:
    if not mask.any():
        return None
    centres = [(places.min() + places.max()) // 2 for places in np.nonzero(mask)]
    halves = [round(_TILE_MM / 2 / step_mm) for step_mm in pixel_mm]
    rows, columns = (
        slice(max(at - half, 0), at + half) for at, half in zip(centres, halves, strict=True)
    )
    return rows, columns


def sheet_html(records: Iterable[tuple[str, dict[str, Any]]]) -> bytes:
    ranked = sorted(
        records, key=lambda item: (not item[1]["reason"], -len(item[1].get("flags", ())))
    )
    page = Template(_SHEET, autoescape=True).render(knees=ranked, picture=THUMBNAIL_FILE)
    return page.encode(errors="replace")
