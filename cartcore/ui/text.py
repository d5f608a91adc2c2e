"""Showing text that came from a user or a file. Streamlit would read it as Markdown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from cartcore.errors import InputError

_WORD_JOINER = "\u2060"


def plain(text: object) -> str:
    """Markdown that shows `text` as it is, for labels, captions, notices and table cells."""
    one_line = " ".join(str(text).split())
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", one_line)
    # Links, emoji and icons are looked for after escapes are read: an unseen character parts them.
    return re.sub(r"(?i)\\[:@](?=\S)|www(?=\\\.)", rf"\g<0>{_WORD_JOINER}", escaped)


def show_refusal(error: InputError | str) -> None:
    st.error(plain(error), icon=":material/block:")


def toast_refusal(error: InputError) -> None:
    st.toast(plain(error), icon=":material/block:", duration="long")


@contextmanager
def refusals(*, stop: bool = False) -> Iterator[None]:
    """Show an `InputError` raised in the block, then go on after it, or end the page if `stop`."""
    try:
        yield
    except InputError as error:
        show_refusal(error)
        if stop:
            st.stop()
