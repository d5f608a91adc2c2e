"""The areas and volumes shown beside the viewer on the Segment and Edit pages."""

import numpy as np
import streamlit as st

from cartcore.measure.footprint import TOTAL, Footprint
from cartcore.report.charts import area_chart, volume_chart
from cartcore.study import REFERENCE, TRACING, Study
from cartcore.ui.parts.comparison import footprint_of
from cartcore.ui.shell import state
from cartcore.ui.widgets.charts import open_slice, show_chart


def _widest_part(results: list[Footprint]) -> str:
    """The total, unless no result holds all three cartilages."""
    parts = [part for result in results for part in result.areas_mm2]
    return TOTAL if TOTAL in parts or not parts else parts[0]


def show_areas_and_volumes(study: Study) -> None:
    names = [name for name, each in study.segmentations().items() if each is not study.reference]
    results = [footprint_of(study, name) for name in names]
    has_reference = study.reference or study.reference_areas is not None
    reference = footprint_of(study, REFERENCE) if has_reference else None
    areas, volumes = state.remembered(
        "areas and volumes",
        (results, reference),
        lambda: (
            area_chart(results, _widest_part(results), reference, height=330),
            volume_chart(results, reference, height=330),
        ),
    )
    left, right = st.columns(2, gap="medium")
    with left:
        show_chart(areas, "segment_areas", open_slice)
    with right:
        show_chart(volumes, "segment_volumes")


def show_effect_of_edits(study: Study, target: str) -> None:
    """The volumes and areas of what is being edited, beside the automatic ones."""
    edited = len(study.edits.slice_indices(target))
    if target == TRACING and not edited:
        st.info(
            "Trace some slices or all. They become the reference on the Compare page, and the "
            "slices that you leave count as unlabelled, not as empty."
        )
        return
    current = study.current(target)
    results = [footprint_of(study, name) for name in dict.fromkeys([target, current.name])]
    verb = "traced" if target == TRACING else "corrected"
    lines = [f"**{edited} of {current.grid.shape[0]} slices {verb}**", "", "| | mm³ | Change |"]
    lines.append("|---|--:|--:|")
    for part in current.cartilages:
        volumes_mm3 = [np.nansum(r.areas_mm2[part]) * r.grid.spacing_mm[0] for r in results]
        change = f"{volumes_mm3[-1] - volumes_mm3[0]:+,.0f}" if len(results) > 1 else ""
        lines.append(f"| {part.capitalize()} | {volumes_mm3[-1]:,.0f} | {change} |")
    with st.container(key="effect_of_edits"):
        st.markdown("\n".join(lines))
    chart = area_chart(results, _widest_part(results), height=250)
    chart.update_layout(font_size=12, yaxis_title="Area (mm²)").update_traces(marker_size=4)
    show_chart(chart, "edit_areas", open_slice)
