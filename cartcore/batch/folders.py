"""The scans in a folder tree, told apart by file names and one DICOM header a folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cartcore.errors import InputError
from cartcore.io.exports.folder import ASIDE_FOLDER, written_earlier
from cartcore.io.scans import peek_dicom
from cartcore.io.sources.files import PICTURE_SUFFIXES, TABLE_SUFFIXES, VOLUME_SUFFIXES
from cartcore.series import Side

COHORT_FILE = "cohort.json"

_WHOLE_SCAN_SUFFIXES = (".zip", *VOLUME_SUFFIXES)
_FEWEST_PICTURES = 8


@dataclass(frozen=True)
class Scan:
    """A zip, a volume file, or a folder of slices. `files` are set if the folder holds more."""

    path: Path
    files: tuple[Path, ...] = ()
    study: str | None = None
    series: str | None = None
    side: Side | None = None


def find_scans(root: Path) -> Iterator[Scan]:
    """Links are followed. Hidden files, and results that CartCore wrote, are left out."""
    ours: set[Path] = set()
    for parent, folders, names in os.walk(root, onerror=_refuse, followlinks=True):
        folder = Path(parent)
        above = {place.resolve() for place in (folder, *folder.parents)}
        written = written_earlier(folder)
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith((".", "__MACOSX"))
            and not (written and name == ASIDE_FOLDER)
            and (folder / name).resolve() not in above
            and not os.access(folder / name / COHORT_FILE, os.F_OK)
        ]
        ours |= {folder / name for name in written}
        files = [folder / name for name in sorted(names) if not name.startswith(".")]
        whole = [file for file in files if _ends(file, _WHOLE_SCAN_SUFFIXES)]
        yield from (Scan(file) for file in whole if file not in ours)
        loose = [file for file in files if file not in ours and file not in whole]
        yield from _slices(folder, loose, holds_more=bool(folders or whole))


def _slices(folder: Path, files: list[Path], holds_more: bool) -> Iterator[Scan]:
    pictures = [file for file in files if _ends(file, PICTURE_SUFFIXES)]
    others = [file for file in files if not _ends(file, (*PICTURE_SUFFIXES, *TABLE_SUFFIXES))]
    for file in others:
        if identifiers := peek_dicom(file):
            yield Scan(folder, tuple(others) * holds_more, *identifiers)
            return
    # A folder of damaged DICOM files is still a knee, so that its failure is recorded.
    if any(_ends(file, (".dcm", ".ima")) for file in others):
        yield Scan(folder, tuple(others) * holds_more)
    elif len(pictures) >= _FEWEST_PICTURES:
        yield Scan(folder, tuple(pictures) * holds_more)


def _ends(file: Path, suffixes: tuple[str, ...]) -> bool:
    return file.name.lower().endswith(suffixes)


def _refuse(error: OSError) -> None:
    raise InputError(f"The folder '{error.filename}' cannot be read. Check its rights.")
