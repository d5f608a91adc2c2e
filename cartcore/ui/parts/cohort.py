"""The Cohort page's tabs, and its card for one knee."""

import base64
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from cartcore.batch import read_cohort
from cartcore.batch.strays import holds_edits
from cartcore.batch.table import table_path, thumbnail_path
from cartcore.batch.task import SIMULATED_NOTE
from cartcore.io.tables.writing import csv_bytes
from cartcore.measure import groups
from cartcore.memo import Memo, Value
from cartcore.methods.registry import RECOMMENDED, title_of
from cartcore.report import agreement_rows, cohort_charts
from cartcore.report.agreement_charts import bland_altman_chart, correlation_chart
from cartcore.segmentation import Cartilage
from cartcore.ui.parts.cohort_link import open_in_editor
from cartcore.ui.parts.downloads import offer
from cartcore.ui.text import plain, refusals
from cartcore.ui.visit import current_visit
from cartcore.ui.widgets.charts import show_chart

_QUANTITIES = {"volume_mm3": ("volume", "mm³"), "thickness_mm": ("thickness", "mm")}
_MOST_FAILURES = 10


@dataclass
class OpenCohort:
    """A run's table as last read, what was worked out from it, and what is on view of it."""

    typed: str = ""
    folder: Path = field(default_factory=Path)
    method: str = ""
    knee: str | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    _version: Any = None
    _memo: Memo = field(default_factory=Memo)

    def open(self, folder: Path) -> None:
        if folder != self.folder:
            vars(self).update(vars(OpenCohort(self.typed, folder)))
        self.refresh()

    def refresh(self) -> None:
        path = table_path(self.folder)
        version = path.stat().st_mtime_ns if path.is_file() else None
        if version is None or version != self._version:
            self.table, self._version = read_cohort(self.folder), version
            if self.method not in self.methods:
                self.method = next(iter(self.methods), "")

    def worked_out(self, function: Callable[..., Value], *arguments: Hashable) -> Value:
        """`function(table, *arguments)`, computed once for each state of the table."""
        name = function, arguments
        return self._memo.value(name, self._version, lambda: function(self.table, *arguments))

    def select(self, knee: str) -> None:
        self.knee = knee

    @property
    def methods(self) -> list[str]:
        found = [method for method in self.table["method"].unique() if method]
        return sorted(found, key=lambda method: method != RECOMMENDED)


def open_cohort() -> OpenCohort:
    return current_visit().kept.value("cohort", None, OpenCohort)


def _simulated_knees(table: pd.DataFrame) -> int:
    return int(table["knee"][table["notes"].str.contains(SIMULATED_NOTE, regex=False)].nunique())


def show_simulated_badge(run: OpenCohort) -> None:
    if count := run.worked_out(_simulated_knees):
        st.badge(f"Simulated knees: {count:,}", icon=":material/science:", color="violet")


def show_counts(run: OpenCohort, method: str) -> None:
    knees = run.worked_out(groups.review_list, method)
    counts = {
        "Knees": len(knees),
        "Failed": (knees["concern"] == "failed").sum(),
        "Flagged": (knees["concern"] == "flagged").sum(),
        "Outliers": knees["outlier"].sum(),
        "Corrected": knees["corrected"].sum(),
    }
    for column, (label, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(label, f"{count:,}", border=True)


def show_review_list(run: OpenCohort, method: str) -> None:
    knees = run.worked_out(groups.review_list, method)
    listed = run.worked_out(_as_listed, method)
    # A row is selected by its place, so the selection starts afresh when the order may change.
    key = f"cohort_rows_{id(knees)}"

    def select_row() -> None:
        if cells := st.session_state[key].selection.cells:
            run.select(knees.index[cells[0][0]])

    volumes = {f"{part}_mm3": part for part in Cartilage if part in knees}
    optional = [name for name in ("dice", "corrected") if knees[name].any()]
    st.dataframe(
        listed,
        hide_index=True,
        key=key,
        on_select=select_row,
        selection_mode="single-cell",
        placeholder="",
        column_order=["knee", "concern", *volumes, *optional, "why", "subject", "visit", "side"],
        column_config={
            "knee": st.column_config.TextColumn("Knee", pinned=True),
            "concern": st.column_config.MultiselectColumn(
                "Concern", options=["failed", "flagged", "outlier"], color=["red", "orange", "blue"]
            ),
            "dice": st.column_config.NumberColumn("Dice", format="%.3f"),
            **{
                name: name.capitalize() for name in ("corrected", "why", "subject", "visit", "side")
            },
            **{
                name: st.column_config.NumberColumn(f"{part.capitalize()} (mm³)", format="%,.0f")
                for name, part in volumes.items()
            },
        },
    )
    offer("cohort_review.csv", "This list.", lambda: csv_bytes(listed))
    # The list cuts a long reason short.
    failures = knees["why"][knees["concern"] == "failed"]
    for why, names in list(failures.groupby(failures, sort=False).groups.items())[:_MOST_FAILURES]:
        more = f" and {len(names) - 1:,} more" * (len(names) > 1)
        st.caption(f":red[**{plain(names[0])}{more} failed.**] {plain(why)}")


def _as_listed(table: pd.DataFrame, method: str) -> pd.DataFrame:
    """With the name as a column, since a click on a table's index selects nothing."""
    knees = groups.review_list(table, method).reset_index().assign(method=method)
    return knees.rename(columns={str(part): f"{part}_mm3" for part in Cartilage})


def show_distributions(run: OpenCohort, method: str) -> None:
    column = _choose_quantity(run)
    values = run.worked_out(groups.values_by_knee, method, column)
    for part in (str(part) for part in Cartilage if part in values):
        chart = cohort_charts.distribution_chart(
            values[part], "{} ({})".format(*_QUANTITIES[column])
        )
        show_chart(chart, f"cohort_distribution_{part}", run.select)
    st.caption("A triangle is an outlier: click it to see the knee.")


def show_agreement(run: OpenCohort, method: str) -> None:
    others = [other for other in run.methods if other != method]
    if run.table["reference_volume_mm3"].notna().any():
        others.insert(0, groups.REFERENCE)
    if not others:
        st.info("Agreement needs references in the manifest, or a run with two or more methods.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        against = st.selectbox("Against", others, format_func=title_of, width=200)
        part = _choose_part(run.worked_out(groups.values_by_knee, method, "volume_mm3"))
    volumes = run.worked_out(groups.paired_volumes, method, against, part)
    if volumes.empty:
        st.info(f"No knee has a {part} volume from both.")
        return
    pairs = cohort_charts.knee_pairs(volumes, method)
    for place, chart in zip(st.columns(2), (correlation_chart, bland_altman_chart), strict=True):
        with place:
            figure = chart([pairs], title_of(against), "volume (mm³)", 380)
            show_chart(figure, f"cohort_{chart.__name__}", run.select)
    left, right = st.columns(2)
    left.table(agreement_rows.rows_across_knees(pairs.statistics), border="horizontal")
    if against == groups.REFERENCE:
        dice = run.worked_out(groups.values_by_knee, method, "dice").quantile([0.5, 0.25, 0.75])
        rows = {
            f"Median Dice, {name}": "{:.3f} (quartiles {:.3f} to {:.3f})".format(*dice[name])
            for name in dice
        }
        if rows:
            right.table(rows, border="horizontal")
    st.caption(
        f"{len(volumes):,} knees. The 95 % confidence intervals take each subject, with both knees "
        "and all visits, as one unit."
    )


def show_change(run: OpenCohort, method: str) -> None:
    visits = run.worked_out(groups.visits_in_order)
    if len(visits) < 2:
        st.info("Change needs two or more visits. Give `subject` and `visit` in the manifest.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        baseline = st.selectbox("Baseline visit", visits, width=200)
        column = _choose_quantity(run)
        part = _choose_part(run.worked_out(groups.values_by_knee, method, column))
    changes = run.worked_out(groups.change_by_visit, method, part, baseline, column)
    if changes.ambiguous:
        st.warning(
            f"{changes.ambiguous:,} scans are left out, because they cannot be told from "
            "their subject's other knee or scan. Give each knee's side in the manifest."
        )
    if changes.knees.empty:
        st.info("No knee has both this visit and another.")
        return
    chart = cohort_charts.change_chart(changes, part, baseline, _QUANTITIES[column][0], 400)
    show_chart(chart, "cohort_change", run.select)
    counts = changes.knees["visit"].value_counts()
    rows = [
        {
            "Visit": visit,
            "Knees": counts[visit],
            "Mean change in % (95 % interval)": agreement_rows.estimate_text(mean, "z.2f"),
        }
        for visit, mean in changes.means.items()
    ]
    st.dataframe(rows, height="content")


def show_knee(run: OpenCohort, method: str) -> None:
    """The chosen knee, or the one most in need of a look, and the way to the editor."""
    knees = run.worked_out(groups.review_list, method)
    if run.knee not in knees.index:
        run.knee = knees.index[(knees["concern"] != "failed").argmax()]
    knee, name = knees.loc[run.knee], str(run.knee)
    st.subheader(plain(name), anchor=False)
    known = [f"{key.capitalize()} {knee[key]}" for key in ("subject", "visit", "side") if knee[key]]
    st.caption(plain(" · ".join(known + ["Corrected"] * int(knee["corrected"]))))
    if knee["concern"] == "failed":
        st.error(plain(knee["why"]), icon=":material/block:")
        if holds_edits(run.folder, name):
            _offer_editor(run)
        return
    with refusals():
        if (thumbnail := thumbnail_path(run.folder, run.table, name, method)).is_file():
            # Inline, because Streamlit's own image addresses answer to anyone.
            encoded = base64.b64encode(thumbnail.read_bytes()).decode()
            st.image(f"data:image/png;base64,{encoded}", width="stretch")
    _offer_editor(run)
    if knee["why"]:
        st.warning(plain(knee["why"]), icon=":material/flag:")
    volumes = {part.capitalize(): f"{knee[part]:,.0f} mm³" for part in Cartilage if part in knee}
    st.table(volumes, border="horizontal")


def _offer_editor(run: OpenCohort) -> None:
    if st.button("Open in the editor", type="primary", icon=":material/edit:", width="stretch"):
        with refusals():
            open_in_editor(run.folder, str(run.knee), run.method)


def _choose_quantity(run: OpenCohort) -> str:
    if run.table["thickness_mm"].isna().all():
        return "volume_mm3"
    return st.segmented_control(
        "Measure",
        list(_QUANTITIES),
        default="volume_mm3",
        required=True,
        format_func=lambda column: _QUANTITIES[column][0].capitalize(),
    )


def _choose_part(values: pd.DataFrame) -> str:
    parts = list(values.columns)
    return st.segmented_control(
        "Cartilage", parts, default=parts[-1], required=True, format_func=str.capitalize
    )
