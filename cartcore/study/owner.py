"""The secret by which a browser shows that it is the user's who started the dashboard."""

import secrets
from pathlib import Path

from filelock import FileLock

from cartcore.io.sources.atomic import write_file
from cartcore.study.store import StorageError, data_folder

TOKEN_PARAMETER = "token"


def private_folder() -> Path:
    """No other account can read what is in it."""
    folder = data_folder() / "private"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot write to '{data_folder()}': {error.strerror}. Name a folder for your saved "
            "work in CARTCORE_DATA."
        ) from error
    return folder


def owner_token() -> str:
    """Made once, so that a browser which has had it is still known after a restart."""
    path = private_folder() / "token"
    with FileLock(path.with_suffix(".lock")):
        if not path.is_file():
            write_file(path, secrets.token_hex(32).encode())
    return path.read_text("ascii")
