"""The browser's line to the server, on whichever page is open. `web/outbox.js` is the other end."""

import streamlit as st

from cartcore.errors import InputError
from cartcore.study.store import StorageError
from cartcore.ui.text import plain, show_refusal
from cartcore.ui.viewer.components import mount, reported
from cartcore.ui.viewer.edits import apply_edit
from cartcore.ui.visit import Visit, current_visit
from cartcore.ui.visitors import LOCAL_OWNER, cookie_of

_KEY = "mailbox"


def open_mailbox() -> None:
    """Learn which tab this is, save the edits in its outbox, and tell it so."""
    visit = current_visit()
    if (hello := reported(_KEY, "hello")).get("visit") == visit.id:
        visit.greet(hello.get("previous"), hello.get("key"))
    told, fault = _receive_edits(visit)
    data = {
        "visit": visit.id,
        "asksWhichTab": visit.may_be_reload,
        "cookie": cookie_of(visit.owner),
        "isOwner": visit.owner == LOCAL_OWNER,
        "work": visit.work,
        "serial": visit.serial,
        "saved": visit.last_saved_edit.get(visit.work, 0),
        "isFailing": fault is not None,
    }
    with st.container(key=f"unseen_{_KEY}"):
        mount("mailbox", key=_KEY, data=data, on_outbox_change=_wake, on_hello_change=_wake)
    if data["asksWhichTab"]:
        st.stop()
    for text, icon in told:
        st.toast(plain(text), icon=f":material/{icon}:", duration="long")
    with st.container(key="floating_fault"):
        if fault:
            show_refusal(f"{fault} Keep this tab open: your edits wait in it, and are tried again.")


def _wake() -> None:
    """The run that a message starts is all that it needs."""


def _receive_edits(visit: Visit) -> tuple[list[tuple[str, str]], StorageError | None]:
    """Each once and in order. Returns messages with their icons, and what stopped the saving."""
    told, batch = [], reported(_KEY, "outbox")
    try:
        if visit.study:
            visit.study.refresh()
        # After a restart the browser repeats its last batch, which may be long out of date.
        for edit in batch["edits"] if batch.get("serial") == visit.serial else []:
            if visit.study and edit["number"] > visit.last_saved_edit.get(visit.work, 0):
                try:
                    told += [(text, "check")] if (text := apply_edit(visit.study, edit)) else []
                except StorageError:
                    raise
                except InputError as refusal:
                    told.append((str(refusal), "block"))
                visit.last_saved_edit[visit.work] = edit["number"]
    except StorageError as fault:
        return told, fault
    return told, None
