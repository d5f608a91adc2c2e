"""Who is at the browser: the user who started the dashboard, or one of its visitors."""

import os
import re
import secrets
from pathlib import Path

import streamlit as st

from cartcore.errors import InputError
from cartcore.study.owner import TOKEN_PARAMETER, owner_token

LOCAL_OWNER = "local"
TOKEN_COOKIE = "cartcore_token"
OWNER_COOKIE = "cartcore_owner"
ROOT_VARIABLE = "CARTCORE_ROOT"
HOW_TO_OWN = "open the link that `cartcore app` printed"


def find_owner() -> str:
    """The key to this browser's saved edits, from the printed link or a cookie, or a new one."""
    shown = st.query_params.pop(TOKEN_PARAMETER, None), st.context.cookies.get(TOKEN_COOKIE)
    if any(is_key(each) and secrets.compare_digest(str(each), owner_token()) for each in shown):
        return LOCAL_OWNER
    kept = st.context.cookies.get(OWNER_COOKIE)
    return str(kept) if is_key(kept) else secrets.token_hex(32)


def is_key(text: object) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", str(text)))


def cookie_of(owner: str) -> dict[str, str]:
    """What the browser keeps, so as to be the same owner when it comes again."""
    if owner == LOCAL_OWNER:
        return {"name": TOKEN_COOKIE, "value": owner_token()}
    return {"name": OWNER_COOKIE, "value": owner}


def can_open_server_paths(owner: str) -> bool:
    return owner == LOCAL_OWNER or bool(os.environ.get(ROOT_VARIABLE))


def server_path(typed: str, owner: str) -> Path:
    """The file or folder on the server that was typed, if this owner may open it."""
    typed = typed.strip().strip("\"'")
    if not can_open_server_paths(owner):
        raise InputError("This server does not open its own folders. Upload the files instead.")
    if not typed or "\0" in typed:
        raise InputError("Type the path of a file or a folder.")
    if owner == LOCAL_OWNER:
        return Path(os.path.expanduser(typed)).resolve()  # noqa: PTH111  Path's raises for ~nobody
    root = Path(os.environ[ROOT_VARIABLE]).resolve()
    path = (root / typed).resolve()
    if not path.is_relative_to(root):
        raise InputError("That is outside the folder that this server shares. Give a path within.")
    return path
