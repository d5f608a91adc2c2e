"""Asking the study for methods, parameters and weights, and having it run them.

Each widget is set from the study on every run, and its callback tells the study.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cartcore.errors import InputError
from cartcore.io.sources.files import Upload
from cartcore.methods.registry import DEFAULT_METHODS, METHODS, RECOMMENDED, Preset, title_of
from cartcore.parameters import ParameterSpec, Region
from cartcore.study import Study
from cartcore.study.models import NETWORK_FILE, kept_model
from cartcore.ui.shell import state
from cartcore.ui.text import plain, show_refusal
from cartcore.ui.visit import current_visit
from cartcore.ui.widgets.uploads import file_drop

_CONTROLS_PER_ROW = 4
_PRESET_TITLES = {
    Preset.IMPROVED: "Improved",
    Preset.PUBLISHED: "As published",
    Preset.BOTH: "Both forms",
}


def add_default_methods(study: Study) -> None:
    """Once for each new knee. Pages that do not show the methods start none."""
    visit = current_visit()
    if visit.wants_default_methods:
        study.choose_methods([*DEFAULT_METHODS, *study.methods])
        visit.wants_default_methods = False


@state.heard_on_any_page()
def method_picker(study: Study) -> list[str]:
    def choose(families: Sequence[str], preset: Preset) -> None:
        wanted = preset.applied_to(families)
        study.choose_methods(name for name in METHODS if name in wanted)
        for name in set(study.methods) - set(wanted):
            st.toast(f"{title_of(name)} holds your edits, so it stays.")

    add_default_methods(study)
    chosen = [name for name in METHODS if name in study.methods]
    families, preset = list(Preset.IMPROVED.applied_to(chosen)), Preset.of(chosen)
    row = st.container(horizontal=True, vertical_alignment="center", width="content", gap="xsmall")
    row.pills(
        "Methods",
        Preset.IMPROVED.applied_to(METHODS),
        selection_mode="multi",
        format_func=lambda name: title_of(name) + " · recommended" * (name == RECOMMENDED),
        label_visibility="collapsed",
        **state.showing("methods", families, lambda wanted: choose(wanted, preset)),
    )
    row.selectbox(
        "Preset",
        list(Preset),
        format_func=_PRESET_TITLES.__getitem__,
        label_visibility="collapsed",
        width=140,
        disabled=Preset.PUBLISHED.applied_to(families) == tuple(families),
        **state.showing("preset", preset, lambda wanted: choose(families, wanted)),
    )
    return chosen


def finish(study: Study, methods: Sequence[str], place: DeltaGenerator | None = None) -> None:
    """Run those of the methods that are stale, then draw the page again.

    Without a `place`, the progress bar floats above the page, and so never moves the viewer.
    """
    place = place or st.container(key="floating_progress").empty()
    if any(map(study.is_stale, methods)):
        with state.progress_bar(place) as progress:
            study.update(methods, progress)
        st.rerun()


def show_refusals(study: Study) -> None:
    """Say why methods were refused, and offer the one that works on any contrast."""
    reasons = {method: reason for method in study.methods if (reason := study.refusal(method))}
    # Reasons that differ only in the method that they start with are said once.
    named: dict[str, list[str]] = {}
    for method, reason in reasons.items():
        names = named.setdefault(reason.removeprefix(method), [])
        if reason.startswith(method):
            names.append(title_of(method))
    for rest, names in named.items():
        show_refusal(", ".join(names) + rest)
    if reasons and study.located and RECOMMENDED not in study.methods:
        st.button(
            f"Run the {title_of(RECOMMENDED)} instead",
            type="primary",
            icon=":material/play_arrow:",
            on_click=study.choose_methods,
            args=([*(name for name in study.methods if name not in reasons), RECOMMENDED],),
        )


@state.heard_on_any_page()
def request_controls(study: Study, methods: list[str]) -> None:
    """Only the open tab's controls are drawn, as they slow the page."""
    panel = st.expander("Parameters", icon=":material/tune:", key="parameters", on_change="rerun")
    if not panel.open:
        return
    titles = ["All methods", *map(title_of, methods)]
    shared, *tabs = panel.tabs(titles, key="parameter_tabs", on_change="rerun")
    if shared.open:
        left, right = shared.columns(2, gap="large")
        left.radio(
            "Search region",
            list(Region),
            format_func=str.capitalize,
            captions=["A strip along each bone's joint surface.", "The thesis's rectangle."],
            **state.showing("region", study.region, study.choose_region),
        )
        with right:
            _model_control(study)
    for method, tab in zip(methods, tabs, strict=True):
        if tab.open:
            with tab:
                _parameter_controls(study, method)


def _parameter_controls(study: Study, method: str) -> None:
    def setter(name: str) -> Callable[[Any], None]:
        return lambda value: study.choose_parameters(
            method, asdict(study.request(method).parameters) | {name: value}
        )

    st.caption(plain(METHODS[method].summary))
    chosen = study.request(method).parameters
    for number, (name, spec) in enumerate(chosen.specs().items()):
        if number % _CONTROLS_PER_ROW == 0:
            columns = st.columns(_CONTROLS_PER_ROW, gap="medium", vertical_alignment="center")
        value = getattr(chosen, name)
        with columns[number % _CONTROLS_PER_ROW]:
            parameter_control(
                spec, type(value), **state.showing(f"{method}_{name}", value, setter(name))
            )
    if chosen.specs():
        st.button(
            "Reset to the defaults",
            key=f"reset_{method}",
            icon=":material/restart_alt:",
            disabled=chosen == type(chosen)(),
            on_click=state.attempt,
            args=(study.choose_parameters, method, None),
        )


def parameter_control(spec: ParameterSpec, kind: type, **common: Any) -> Any:
    label = f"{spec.label} ({spec.unit})" if spec.unit else spec.label
    common |= {"label": plain(label), "help": plain(spec.help)}
    if kind is bool:
        return st.toggle(**common)
    if spec.choices:
        return st.selectbox(options=spec.choices, format_func=str.capitalize, **common)
    step = kind(spec.step or (1 if kind is int else 0.01))
    low, high = map(kind, spec.limits) if spec.limits else (None, None)
    widget = st.slider if spec.limits else st.number_input
    return widget(min_value=low, max_value=high, step=step, format="%g", **common)


def _model_control(study: Study) -> None:
    visit = current_visit()

    def use(files: list[Upload]) -> None:
        path = kept_model(files[0][1], NETWORK_FILE) if files else None
        try:
            study.use_model(path)
        except InputError:
            if path and path != study.model:
                path.unlink()
            raise
        visit.model = path

    if study.model:
        st.write("**Network:** your fine-tuned model finds the bones, and the U-Net's cartilage.")
        st.button("Go back to the built-in model", on_click=state.attempt, args=(use, []))
        return
    file_drop(
        "Fine-tuned model",
        "model",
        lambda files: state.attempt(use, files),
        type="onnx",
        help="A file from `cartcore train`. It replaces the built-in network in this tab.",
        max_upload_size=100,
    )
