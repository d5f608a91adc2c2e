"""Choosing methods, their parameters and the network's weights."""

import hashlib
from dataclasses import asdict
from typing import Any

import streamlit as st

from cartcore.io.sources.atomic import write_file
from cartcore.methods.registry import METHODS
from cartcore.methods.titles import title_of
from cartcore.parameters import Parameters, Setting
from cartcore.study import REGIONS, Study
from cartcore.study.store import data_folder
from cartcore.ui.shell import state
from cartcore.ui.shell.state import RECOMMENDED
from cartcore.ui.text import plain, show_refusal
from cartcore.ui.visit import current_visit
from cartcore.ui.widgets.running import Job

_CONTROLS_PER_ROW = 4


def _chosen_methods(study: Study) -> list[str]:
    wanted = current_visit().memory["methods"]
    return [name for name in METHODS if name in wanted or name in study.results]


def _set_methods(study: Study, wanted: list[str]) -> None:
    """Results that are not wanted leave the study's tables, but are kept in case they come back."""
    memory = current_visit().memory
    results = memory["results"] = memory.get("results", {}) | study.results
    edited = study.edits.targets("slice", "clicks", "contours")
    memory["methods"] = wanted
    study.results = {name: results[name] for name in results if name in (*wanted, *edited)}
    for name in set(study.results) - set(wanted):
        st.toast(f"{title_of(name)} holds your edits, so it stays.")


def method_picker(study: Study) -> list[str]:
    key = state.study_key("methods")
    st.session_state[key] = chosen = _chosen_methods(study)
    st.pills(
        "Methods",
        list(METHODS),
        selection_mode="multi",
        format_func=lambda name: title_of(name) + " · recommended" * (name == RECOMMENDED),
        key=key,
        on_change=lambda: _set_methods(study, st.session_state[key]),
        label_visibility="collapsed",
    )
    return chosen


def show_refusals(study: Study, jobs: list[Job]) -> None:
    """Say why methods were refused, and offer the one that works on any contrast."""
    reasons = {job.method: reason for job in jobs if (reason := job.refusal)}
    # Reasons that differ only in the method that they start with are said once.
    named: dict[str, list[str]] = {}
    for method, reason in reasons.items():
        names = named.setdefault(reason.removeprefix(method), [])
        if reason.startswith(method):
            names.append(title_of(method))
    for rest, names in named.items():
        show_refusal(", ".join(names) + rest)
    if reasons and study.located and RECOMMENDED not in study.results and state.network_button():
        others = [job.method for job in jobs if job.method not in reasons]
        _set_methods(study, [*others, RECOMMENDED])
        st.rerun()


def jobs_as_set(study: Study, methods: list[str]) -> list[Job]:
    region_key = state.study_key("region")
    last_region = next((result.region for result in study.results.values()), REGIONS[0])
    region = st.session_state[region_key] = st.session_state.get(region_key, last_region)
    return [Job(study, method, _parameters_set(study, method), region) for method in methods]


def job_controls(study: Study, jobs: list[Job]) -> None:
    """Only the open tab's controls are drawn, as they slow the page."""
    panel = st.expander("Parameters", icon=":material/tune:", key="parameters", on_change="rerun")
    if not panel.open:
        return
    titles = ["All methods", *(title_of(job.method) for job in jobs)]
    shared, *tabs = panel.tabs(titles, key="parameter_tabs", on_change="rerun")
    if shared.open:
        left, right = shared.columns(2, gap="large")
        left.radio(
            "Search region",
            REGIONS,
            format_func=str.capitalize,
            captions=["A strip along each bone's joint surface.", "The thesis's rectangle."],
            key=state.study_key("region"),
        )
        with right:
            _model_control(study)
    for job, tab in zip(jobs, tabs, strict=True):
        if tab.open:
            with tab:
                _parameter_controls(job)


def _key(method: str, parameter: str) -> str:
    return state.study_key(f"{method}_{parameter}")


def _parameters_set(study: Study, method: str) -> Parameters:
    last = Job.as_last_run(study, method).parameters
    return last.from_values(
        {name: st.session_state.get(_key(method, name), was) for name, was in asdict(last).items()}
    )


def _parameter_controls(job: Job) -> None:
    st.caption(plain(METHODS[job.method].summary))
    defaults = type(job.parameters)()
    for number, (name, setting) in enumerate(defaults.settings().items()):
        if number % _CONTROLS_PER_ROW == 0:
            columns = st.columns(_CONTROLS_PER_ROW, gap="medium", vertical_alignment="center")
        key = _key(job.method, name)
        st.session_state.setdefault(key, getattr(job.parameters, name))
        with columns[number % _CONTROLS_PER_ROW]:
            parameter_control(setting, type(getattr(defaults, name)), key)
    if defaults.settings():
        st.button(
            "Reset to the defaults",
            key=f"reset_{job.method}",
            icon=":material/restart_alt:",
            disabled=job.parameters == defaults,
            on_click=st.session_state.update,
            args=({_key(job.method, name): value for name, value in asdict(defaults).items()},),
        )


def parameter_control(setting: Setting, kind: type, key: str) -> Any:
    label = f"{setting.label} ({setting.unit})" if setting.unit else setting.label
    common: dict[str, Any] = {"label": plain(label), "key": key, "help": plain(setting.help)}
    if kind is bool:
        return st.toggle(**common)
    if setting.choices:
        return st.selectbox(options=setting.choices, format_func=str.capitalize, **common)
    step = kind(setting.step or (1 if kind is int else 0.01))
    low, high = map(kind, setting.limits) if setting.limits else (None, None)
    widget = st.slider if setting.limits else st.number_input
    return widget(min_value=low, max_value=high, step=step, format="%g", **common)


def _model_control(study: Study) -> None:
    visit = current_visit()
    key = state.study_key("model")

    def use(content: bytes | None) -> None:
        visit.model = None
        if content:
            folder = data_folder() / "models" / hashlib.sha256(content).hexdigest()
            visit.model = folder / "fine-tuned.onnx"
            write_file(visit.model, content)
        visit.memory |= {"methods": _chosen_methods(study), "results": {}}
        study.use_model(visit.model)

    if study.model:
        st.write("**Network:** your fine-tuned model finds the bones, and the U-Net's cartilage.")
        st.button("Go back to the built-in model", on_click=use, args=(None,))
        return
    st.file_uploader(
        "Fine-tuned model",
        type="onnx",
        key=key,
        help="A file from `cartcore train`. It replaces the built-in network in this tab.",
        max_upload_size=100,
        on_change=lambda: use(upload.getvalue() if (upload := st.session_state[key]) else None),
    )
