"""The browser's line to the server, on whichever page is open. `web/outbox.js` is the other end."""

import streamlit as st

from cartcore.errors import InputError
from cartcore.study.store import StorageError
from cartcore.ui.text import show_refusal, toast_refusal
from cartcore.ui.viewer.components import mount, reported
from cartcore.ui.viewer.edits import apply_edit
from cartcore.ui.visit import Visit, current_visit
from cartcore.ui.visitors import LOCAL_OWNER, cookie_of

_KEY = "mailbox"
_MESSAGES = {f"on_{name}_change": lambda: None for name in ("hello", "outbox", "stranded")}


def open_mailbox() -> None:
    """Learn which tab this is, save the edits in its outbox, and tell it so."""
    visit = current_visit()
    if (hello := reported(_KEY, "hello")).get("visit") == visit.id:
        visit.greet(hello.get("previous"), hello.get("key"))
    fault = _receive_edits(visit)
    data = {
        "visit": visit.id,
        "asksWhichTab": visit.may_be_reload,
        "cookie": cookie_of(visit.owner),
        "isOwner": visit.owner == LOCAL_OWNER,
        "work": visit.work,
        "serial": visit.serial,
        "saved": visit.last_saved_edit.get(visit.work, 0),
        "isFailing": fault is not None,
        "hasStranded": bool(reported(_KEY, "stranded").get("hasStranded")),
    }
    with st.container(key=f"unseen_{_KEY}"):
        mount("mailbox", key=_KEY, data=data, **_MESSAGES)
    if data["asksWhichTab"]:
        st.stop()
    with st.container(key="floating_fault"):
        if fault:
            show_refusal(f"{fault} Keep this tab open: your edits wait in it, and are tried again.")
    if data["hasStranded"]:
        st.sidebar.warning("Edits wait in this tab. Open their knee again to save them.")


def _receive_edits(visit: Visit) -> StorageError | None:
    """Each once and in order. One that cannot be saved for now holds back those after it."""
    study, batch = visit.study, reported(_KEY, "outbox")
    if study is None:
        return None
    try:
        study.refresh()
        # After a restart the browser repeats its last batch, which may be long out of date.
        for edit in batch["edits"] if batch.get("serial") == visit.serial else []:
            if edit["number"] > visit.last_saved_edit.get(visit.work, 0):
                try:
                    apply_edit(study, edit)
                except StorageError:
                    raise
                except InputError as refusal:
                    toast_refusal(refusal)
                visit.last_saved_edit[visit.work] = edit["number"]
    except StorageError as fault:
        return fault
    return None
