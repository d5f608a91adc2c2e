"""Running the seven trainers from a page. Trials that end before a Cancel are kept."""

from typing import Any

import streamlit as st

from cartcore.methods.ngo.trainers import MOST_ITERATIONS, TRAINERS
from cartcore.methods.ngo.trials import Trial, run_trials, thesis_problems, trial_table
from cartcore.report.explain.trainers import error_curves, time_chart
from cartcore.ui.shell import state
from cartcore.ui.widgets.charts import show_chart

_GOALS = (0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0001)


def show_trainers() -> None:
    places = st.columns(4, gap="large", vertical_alignment="center")
    trials = places[0].slider("Trials", 1, 30, 3, help="The thesis made 30.")
    goal = places[1].select_slider("Goal (mean squared error)", _GOALS, 0.02)
    iterations = places[2].slider("Most iterations", 25, MOST_ITERATIONS, 200, 25)
    latest: list[Any] = st.session_state.setdefault("trials", [])
    running = st.empty()
    if places[3].button("Run the trials", type="primary", icon=":material/play_arrow:"):
        ended: list[Trial] = []
        latest[:] = ended, trials * len(TRAINERS), goal
        with running.container(horizontal=True, vertical_alignment="center"):
            st.button("Cancel", icon=":material/stop:")
            with state.progress_bar() as progress:
                for trial in run_trials(*thesis_problems(), trials, iterations, goal, progress):
                    ended.append(trial)
        running.empty()
    if latest:
        _show_results(*latest)


def _show_results(ended: list[Trial], planned: int, goal: float) -> None:
    if len(ended) < planned:
        st.info(f"Stopped after {len(ended)} of {planned} runs.")
    if not ended:
        return
    left, right = st.columns(2, gap="large")
    with left:
        show_chart(time_chart(ended), "times")
    with right:
        show_chart(error_curves(ended, goal), "errors")
    table = trial_table(ended)
    digits = {name: 4 if "MSE" in name else 2 if "(s)" in name else 0 for name in table.columns[2:]}
    formats = {name: st.column_config.NumberColumn(format=f"%.{n}f") for name, n in digits.items()}
    st.dataframe(table, hide_index=True, column_config=formats)
