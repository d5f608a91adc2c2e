"""Writing a run's files into a folder that may hold an earlier run's, and losing nobody's work."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from cartcore.errors import InputError
from cartcore.formats import Format
from cartcore.io.sources.atomic import remove_parts, write_files
from cartcore.io.sources.files import PICTURE_SUFFIXES, TABLE_SUFFIXES, VOLUME_SUFFIXES, file_hash

RUN_FILE = "run.json"
ASIDE_FOLDER = "earlier"

_DRAWN_MASK = re.compile(r"(tracing|[^/]*-corrected)\.[^/]*")
_OPTIONAL_TABLES = (Format.MORPHOMETRY.file, Format.XLSX.file, "agreement.csv")
_DATA_SUFFIXES = (".cartcore", ".zip", ".dcm", *VOLUME_SUFFIXES, *PICTURE_SUFFIXES, *TABLE_SUFFIXES)


@dataclass(frozen=True)
class Spared:
    """What a run found in its folder: the work that it `left`, and the files that it `moved`."""

    left: list[str]
    moved: dict[str, str]


def write_outputs(
    folder: Path,
    files: Mapping[str, bytes],
    inputs: Iterable[Path | str | None] = (),
    *,
    work_is_saved: bool = False,
) -> Spared:
    """Write a run's files, of which `run.json` is the last.

    Only an earlier run's unchanged, automatic results are ever deleted. Anything else that is in
    the way, or would pass for this run's, is moved aside. If `work_is_saved` elsewhere, masks of
    corrections and study files count as results like any other.
    """
    record, earlier = json.loads(files[RUN_FILE]), _earlier_run(folder)
    sources = [Path(path).resolve() for path in inputs if path]
    listed = {name: digest for name, digest in earlier["files"].items() if _lies_in(folder, name)}
    other_tables = _OPTIONAL_TABLES if earlier.get("voxel_hash") != record["voxel_hash"] else ()
    remove: list[str] = []
    aside: list[str] = []
    left: list[str] = []
    for name in sorted({*files, *listed, *earlier["left"], *other_tables} - {RUN_FILE}):
        if not (path := folder / name).is_file():
            continue
        digest = file_hash(path)
        is_study, is_unchanged = name == Format.STUDY.file, digest == listed.get(name)
        is_work = not work_is_saved and (is_study or bool(_DRAWN_MASK.fullmatch(name)))
        is_input = any(_is_read_as(path, source, folder) for source in sources)
        if name not in files:
            if is_unchanged and not (is_work or is_input):
                remove.append(name)
            else:
                (aside if name in other_tables and not is_input else left).append(name)
        elif is_input and not is_study:  # A study that is saved again holds all that it held.
            raise _replacing(path)
        elif digest != record["files"][name] and (
            not is_unchanged or (is_work and _holds_work(earlier))
        ):
            aside.append(name)
    number = next(n for n in count(1) if not (folder / ASIDE_FOLDER / str(n)).exists())
    moved = {name: f"{ASIDE_FOLDER}/{number}/{name}" for name in aside}
    run_file = json.dumps(record | {"left": left}, indent=2).encode() if left else files[RUN_FILE]
    for parent in {(folder / name).parent for name in (*files, *listed)}:
        remove_parts(parent)
    write_files(folder, {**files, RUN_FILE: run_file}, remove, moved)
    return Spared(left, moved)


def written_earlier(folder: Path) -> list[str]:
    """The names of the files here that runs wrote."""
    earlier = _earlier_run(folder)
    return [*earlier["files"], *earlier["left"]]


def require_replaceable(target: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuse to write a report or a model over an input, or over any scan, table or study."""
    if target.is_file():
        if any(Path(path).resolve() == target.resolve() for path in inputs if path):
            raise _replacing(target)
        if target.name.lower().endswith(_DATA_SUFFIXES):
            raise InputError(f"'{target}' would be lost. Give --out the name of another file.")


def _replacing(path: Path) -> InputError:
    return InputError(f"'{path}' is an input, and would be replaced. Choose another --out.")


def _earlier_run(folder: Path) -> dict[str, Any]:
    try:
        run = dict(json.loads((folder / RUN_FILE).read_bytes()))
        return run | {"files": dict(run["files"]), "left": list(map(str, run.get("left", ())))}
    except (OSError, ValueError, LookupError, TypeError):
        return {"files": {}, "left": []}


def _holds_work(run: Mapping[str, Any]) -> bool:
    methods = run.get("methods", {}).values()
    worked = (each.get(key) for each in methods for key in ("clicked_slices", "corrected_slices"))
    return bool(run.get("traced_slices")) or any(worked)


def _lies_in(folder: Path, name: str) -> bool:
    return (folder / name).resolve().is_relative_to(folder.resolve())


def _is_read_as(path: Path, source: Path, folder: Path) -> bool:
    """Whether the file is the source, or in it. Results may lie beside a scan's own files."""
    return path.resolve().is_relative_to(source) and not folder.resolve().is_relative_to(source)
