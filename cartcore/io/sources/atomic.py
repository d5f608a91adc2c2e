"""Writes that happen whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cartcore.errors import InputError


def write_file(path: Path, content: bytes) -> None:
    """Replace `path`, making its folder if need be. A reader sees the old content or the new."""
    write_files(path.parent, {path.name: content})


def write_files(folder: Path, files: Mapping[str, bytes], remove: Iterable[str] = ()) -> None:
    """Put `files` into `folder`, and delete the stale ones named in `remove`.

    Nothing is replaced until all are safely on disk, so a full disk leaves the earlier results
    whole. They then take their places in the order given: name last the one that marks success.
    Other files in the folder are left alone.
    """
    staged: dict[Path, Path] = {}
    with _refusing_unwritable(folder):
        try:
            for name, content in files.items():
                target = folder / name
                if target.is_dir():
                    raise InputError(f"'{target}' is a folder. Move it, or write somewhere else.")
                target.parent.mkdir(parents=True, exist_ok=True)
                staged[target] = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
                with staged[target].open("xb") as stream:
                    stream.write(content)
                    stream.flush()
                    os.fsync(stream.fileno())
            for name in set(remove) - set(files):
                (folder / name).unlink(missing_ok=True)
            for target, part in staged.items():
                part.replace(target)
        finally:
            for part in staged.values():
                part.unlink(missing_ok=True)


@contextmanager
def _refusing_unwritable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to '{folder}': {error.strerror}. Choose a folder that you may write "
            "to and that has room."
        ) from error
