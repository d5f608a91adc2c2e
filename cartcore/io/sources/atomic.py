"""Writes that happen whole or not at all."""

import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cartcore.errors import InputError


def write_file(path: Path, content: bytes) -> None:
    """Replace `path`, making its folder if need be. A reader sees the old content or the new."""
    write_files(path.parent, {path.name: content})


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    remove: Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
) -> None:
    """Put `files` into `folder`, delete the stale ones in `remove`, and first `rename` others.

    Nothing is replaced until all are safely on disk, so a full disk leaves the earlier results
    whole. They then take their places in the order given: name last the one that marks success.
    Other files in the folder are left alone.
    """
    staged: dict[Path, Path] = {}
    with refusing_unwritable(folder):
        for parent in {(folder / name).parent for name in files}:
            remove_parts(parent, {Path(name).name for name in files})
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
            for name, new_name in (rename or {}).items():
                (folder / new_name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(folder / new_name)
            for name in set(remove) - set(files):
                (folder / name).unlink(missing_ok=True)
            for target, part in staged.items():
                part.replace(target)
        finally:
            for part in staged.values():
                part.unlink(missing_ok=True)


def remove_parts(folder: Path, names: Collection[str] | None = None) -> None:
    """Delete what a killed write left here of the files with these names, or of any."""
    with refusing_unwritable(folder):
        for part in folder.glob(f".*.{'[0-9a-f]' * 8}.part"):
            if names is None or part.name[1:].rsplit(".", 2)[0] in names:
                part.unlink(missing_ok=True)


@contextmanager
def refusing_unwritable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to '{folder}': {error.strerror}. Choose a folder that you may write "
            "to and that has room."
        ) from error
