"""What every page starts with: its frame, the knee that is open, and the slice on view."""

import secrets
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

from cartcore.errors import InputError
from cartcore.memo import Memo, Value
from cartcore.methods.registry import title_of
from cartcore.progress import Progress
from cartcore.series import Series
from cartcore.study import Study
from cartcore.ui.shell.navigation import page_path, show_navigation
from cartcore.ui.shell.sample import load_sample
from cartcore.ui.text import plain, toast_refusal
from cartcore.ui.viewer.encoding import layer_of
from cartcore.ui.viewer.mailbox import open_mailbox
from cartcore.ui.visit import current_visit

_QUIET_SECONDS = 0.2  # a bar for anything quicker would only flicker, and delay the result


def set_up_page(title: str, summary: str = "", *, about_open_knee: bool = True) -> DeltaGenerator:
    """The first call of every page. It returns the heading's row, which has room for a control."""
    if "navigation_shown" not in st.session_state:
        # A link to a page of a freshly started server skips app.py, until there is navigation.
        show_navigation()
        st.rerun()
    st.set_page_config(page_title=f"{title} · CartCore")
    open_mailbox()
    study = current_study()
    with (heading := st.container(horizontal=True, vertical_alignment="center")):
        st.title(title, anchor=False, width="content")
        st.caption(summary)
        if study and about_open_knee and study.series.simulated:
            st.badge("Simulated knee", icon=":material/science:", color="violet")
    if study:
        name, size = study.series.description, " × ".join(map(str, study.series.grid.shape))
        st.sidebar.caption(f"**Open:** {plain(name or 'unnamed series')}  \n{size}")
    return heading


def current_study() -> Study | None:
    return current_visit().study


def set_study(study: Study) -> None:
    """Make this the knee that all pages show."""
    visit = current_visit()
    visit.study, visit.serial, visit.memo = study, secrets.token_hex(4), Memo()
    visit.is_opening = False
    visit.wants_default_methods = study.located is None
    visit.positions.pop(study.series.voxel_hash, None)


def study_key(name: str) -> str:
    """A widget's key that starts afresh with each study."""
    return f"{name}_{current_visit().serial}"


def remembered(name: Hashable, inputs: Any, compute: Callable[[], Value]) -> Value:
    """Compute once for this visitor and study, and again when `inputs` is no longer equal."""
    return current_visit().memo.value(name, inputs, compute)


def require_study() -> Study:
    """The open study. Without one, say what to do and end the page."""
    if current_visit().is_opening:
        # The change of page cut the reading short, and the knee from before must not stand in.
        st.switch_page(page_path("load"))
    study = current_study()
    if study is None:
        _offer_a_knee()
        st.stop()
    return study


def _offer_a_knee() -> None:
    with st.container(border=True):
        st.subheader("No knee is open yet", anchor=False)
        st.write("Load a knee MRI, or try the sample: a simulated knee whose cartilage is known.")
        with st.container(horizontal=True, vertical_alignment="center"):
            pressed = sample_button()
            st.page_link(page_path("load"), label="Load your own", icon=":material/upload:")
    if pressed:
        open_sample()
        st.rerun()


def restore_saved_work(study: Study) -> None:
    with progress_bar() as progress:
        study.restore(progress)


def new_study(series: Series) -> Study:
    """A study with this visitor's saved edits and choice of model."""
    visit = current_visit()
    return Study(series, owner=visit.owner, model=visit.model)


def sample_button() -> bool:
    return st.button("Open the sample knee", type="primary", icon=":material/play_arrow:")


def open_sample() -> None:
    """Open the sample, with its truth as the reference."""
    with st.spinner("Opening the sample knee"):
        series, truth = load_sample()
        study = new_study(series)
        study.set_reference(truth)
        set_study(study)


def current_slice() -> int:
    """The index of the slice on view. Until the user moves, it is one rich in cartilage."""
    study = require_study()
    position = current_visit().position(study.series)
    if not position.chosen:
        found = study.reference or next(iter(study.segmentations().values()), None)
        if found and (fullest := layer_of(found).fullest_slice()) is not None:
            position.go_to(fullest)
    return position.index


def go_to_slice(index: int, page: str | None = None) -> None:
    """Move the viewers that are drawn after this call. With a `page`, as "edit", open that."""
    series = require_study().series
    current_visit().position(series).go_to(min(max(index, 0), series.grid.shape[0] - 1))
    if page:
        st.switch_page(page_path(page))


@contextmanager
def progress_bar(place: DeltaGenerator | None = None) -> Iterator[Progress]:
    """A progress callback whose bar shows once the work has lasted a moment.

    Any use of a widget ends the work at the next call, which is how a Cancel button works.
    """
    bar = place or st.empty()
    shown, started = None, time.monotonic()

    def progress(fraction: float, step: str) -> None:
        nonlocal shown
        percent = 2 * round(50 * min(max(fraction, 0), 1))
        if shown != (percent, step) and time.monotonic() - started > _QUIET_SECONDS:
            shown = percent, step
            bar.progress(percent, plain(step))

    try:
        yield progress
    except Exception:
        bar.empty()
        raise
    bar.empty()


def title_of_result(name: str) -> str:
    """What people call the open study's result of this name, or anything else by that name."""
    study = current_study()
    return title_of(study.segmentations().get(name, name) if study else name)


def showing(name: str, value: Any, tell: Callable[[Any], None]) -> dict[str, Any]:
    """The arguments of a widget that shows `value`, and passes a new one to `tell`."""
    key = study_key(name)
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: attempt(tell, st.session_state[key])}


@contextmanager
def heard_on_any_page() -> Iterator[None]:
    """For widgets, with their containers, whose change must not be overtaken by a change of page.

    A busy server reads only the browser's latest message, and the one that asks for another page
    holds the values of `app.py`'s widgets alone. So these are drawn as that script's.
    """
    context: Any = get_script_run_ctx()
    with context.run_with_active_hash(context.pages_manager.main_script_hash):
        yield


def choosing(name: str, options: Sequence[Any]) -> dict[str, Any]:
    """The same for a choice that is kept with the open knee. At first it is the first option."""
    chosen = _choices()
    if chosen.get(name) not in options:
        chosen[name] = options[0]
    return showing(name, chosen[name], partial(choose, name))


def choose(name: str, value: Any) -> None:
    _choices()[name] = value


def _choices() -> dict[str, Any]:
    return remembered("choices", None, dict)


def attempt(action: Callable[..., Any], *arguments: Any) -> None:
    """For a widget's callback, in which a refusal would otherwise end the page."""
    try:
        action(*arguments)
    except InputError as refusal:
        toast_refusal(refusal)
