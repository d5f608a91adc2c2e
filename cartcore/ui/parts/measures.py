"""The areas and volumes shown beside the viewer on the Segment and Edit pages."""

import numpy as np
import streamlit as st

from cartcore.measure.footprint import widest_part
from cartcore.report.charts import area_chart
from cartcore.study import TRACING, Study
from cartcore.ui.parts.comparison import Lineup, show_areas
from cartcore.ui.widgets.charts import open_slice, show_chart


def show_areas_and_volumes(study: Study) -> None:
    results, reference = study.against_reference()
    show_areas(Lineup(study, results, reference), widest_part(results))


def show_effect_of_edits(study: Study, target: str) -> None:
    """The volumes and areas of what is being edited, beside the automatic ones."""
    slices = study.edits.slices(target).values()
    if target == TRACING and not slices:
        st.info(
            "Trace some slices or all. They become the reference on the Compare page. A cartilage "
            "that you leave out of a slice counts as untraced there, not as absent."
        )
        return
    current = study.current(target)
    results = [study.footprint(name) for name in dict.fromkeys([target, current.name])]
    is_tracing, filled = target == TRACING, sum(not marks.drawn for marks in slices)
    done = f"{len(slices) - filled} of {current.grid.shape[0]} slices "
    done += ("traced" if is_tracing else "corrected") + f", {filled} filled in" * bool(filled)
    lines = [
        f"**{done}**",
        "",
        f"| | mm³ | {'Slices' if is_tracing else 'Change'} |",
        "|---|--:|--:|",
    ]
    for part in current.cartilages:
        volumes_mm3 = [np.nansum(r.areas_mm2[part]) * r.grid.spacing_mm[0] for r in results]
        last = f"{volumes_mm3[-1] - volumes_mm3[0]:+,.0f}" if len(results) > 1 else ""
        last = str(current.slice_is_labelled_for(part).sum()) if is_tracing else last
        lines.append(f"| {part.capitalize()} | {volumes_mm3[-1]:,.0f} | {last} |")
    with st.container(key="effect_of_edits"):
        st.markdown("\n".join(lines))
    chart = area_chart(results, widest_part(results), height=250)
    chart.update_layout(font_size=12, yaxis_title="Area (mm²)").update_traces(marker_size=4)
    show_chart(chart, "edit_areas", open_slice)
