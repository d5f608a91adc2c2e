"""Where two results of one knee differ: plate by plate, in millimetres and per cent."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from cartcore.anatomy.plates import PLATE_NAMES, SUBREGIONS
from cartcore.measure.footprint import TOTAL
from cartcore.measure.morphometry import Morphometry
from cartcore.methods.registry import title_of
from cartcore.report import style
from cartcore.segmentation import Provenance

_THICKNESS = "thickness_total_mm"


def _shown(plate: str) -> str:
    return plate.capitalize() if plate.islower() else plate


def difference_chart(
    results: Sequence[Morphometry], baseline: Morphometry, part: str, height: int
) -> go.Figure:
    """Each plate's mean thickness less the baseline's. One cartilage shows its subregions too."""
    plates = [
        plate
        for cartilage in baseline.layers
        for plate in (cartilage.value, *baseline.plates(cartilage))
        if part == cartilage or (part == TOTAL and plate not in SUBREGIONS)
        if plate != "P"  # the whole patellar cartilage again
    ]
    bars = []
    for result in results:
        shared = [
            plate
            for plate in plates
            if plate in result.rows and baseline.rows[plate][_THICKNESS] > 0
        ]
        own_mm, base_mm = (
            np.array([each.rows[plate][_THICKNESS] for plate in shared])
            for each in (result, baseline)
        )
        percents = 100 * (own_mm / base_mm - 1)
        is_corrected = result.segmentation.provenance is Provenance.CORRECTED
        bars.append(
            go.Bar(
                x=[_shown(plate) for plate in shared],
                y=own_mm - base_mm,
                name=style.plain(title_of(result.segmentation)),
                marker_color=style.colour_of(result.segmentation.method),
                marker_pattern_shape="/" if is_corrected else "",
                text=[f"{each:+z.0f} %".replace("-", "−") for each in percents],
                textposition="outside",
                textangle=-90 if len(results) > 2 else 0,
                textfont_size=11,
                constraintext="none",
                cliponaxis=False,
                hovertext=[PLATE_NAMES[plate] for plate in shared],
                hovertemplate="%{hovertext}: %{y:+.2f} mm, %{text}",
            )
        )
    shown_mm = np.concatenate([[0], *(bar.y for bar in bars)])
    for_labels_mm = 0.25 * np.ptp(shown_mm) + 0.01
    return style.figure(
        *bars,
        height=height,
        margin=style.AXES_MARGIN,
        showlegend=True,
        xaxis={"ticks": "", "categoryarray": list(map(_shown, plates))},
        yaxis={
            "title": "Thickness difference (mm)",
            "range": [shown_mm.min() - for_labels_mm, shown_mm.max() + for_labels_mm],
            "zeroline": True,
            "zerolinecolor": style.MUTED_INK,
        },
    )
