"""Taking in the editor's edits, on whichever page is open. `web/work.js` lists their forms."""

from typing import Any

import numpy as np
import streamlit as st

from cartcore.errors import InputError
from cartcore.segmentation import Cartilage
from cartcore.study import TRACING, Study
from cartcore.ui.text import plain
from cartcore.ui.viewer.components import mount, reported
from cartcore.ui.viewer.encoding import from_runs
from cartcore.ui.visit import current_visit
from cartcore.ui.visitors import LOCAL_OWNER, OWNER_COOKIE

_KEY = "mailbox"
_CARTILAGES = {cartilage.label: cartilage for cartilage in Cartilage}


def apply_edit(study: Study, edit: dict[str, Any]) -> None:
    target = edit["target"]
    match edit["kind"]:
        case "pixels":
            _require_result(study, target)
            labels, sent = from_runs(edit["runs"], study.series.grid.shape[1:])
            study.edit_slice(target, edit["slice"], labels, sent | edit.get("whole", False))
        case "fill":
            _require_result(study, target)
            study.fill_between(target, edit["first"], edit["last"])
        case "revert":
            study.revert(target, edit["slices"])
        case "clicks":
            study.edits.set_clicks(target, edit["slice"], edit["plates"])
        case "contours":
            drawn = [(_CARTILAGES[c["label"]], np.array(c["points"])) for c in edit["contours"]]
            study.edits.set_start_contours(target, edit["slice"], drawn)


def _require_result(study: Study, target: str) -> None:
    """An edit that waited through a reload may arrive before its method has run again."""
    if target != TRACING and target not in study.results:
        study.restore()
        study.update([target])


def receive_edits() -> None:
    """Save each edit in the browser's outbox once, in order, and tell the browser so."""
    visit = current_visit()
    study = visit.study
    series = study.series.voxel_hash if study else ""
    problems = []
    batch = reported(_KEY, "outbox")
    # After a restart the browser repeats its last batch, which may be long out of date.
    for edit in batch["edits"] if batch.get("serial") == visit.serial else []:
        if study and edit["number"] > visit.last_saved_edit.get(series, 0):
            try:
                apply_edit(study, edit)
            except InputError as error:
                problems.append(error)
            visit.last_saved_edit[series] = edit["number"]
    data = {
        "series": series,
        "serial": visit.serial,
        "saved": visit.last_saved_edit.get(series, 0),
        "cookie": None if visit.owner == LOCAL_OWNER else f"{OWNER_COOKIE}={visit.owner}",
    }
    with st.container(key=f"unseen_{_KEY}"):
        mount("mailbox", key=_KEY, data=data, on_outbox_change=lambda: None)
    for problem in problems:
        st.toast(plain(problem), icon=":material/block:", duration="long")
