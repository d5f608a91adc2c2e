"""Paths, folders, zips and uploads as one list of named files. Nothing is unpacked to disk."""

import hashlib
import io
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from natsort import natsort_keygen, ns

from cartcore.errors import InputError
from cartcore.io.sources import limits
from cartcore.io.sources.refusals import refusing_damage

Upload = tuple[str, bytes]
"""A file in memory: its name, relative to the upload, and its content."""
Source = str | os.PathLike[str] | Upload | Iterable[str | os.PathLike[str] | Upload]

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
LABEL_WORD = re.compile(
    r"(?<![a-z])(seg|segmentation|label|mask|truth|outline)(map)?s?(tr)?(?![a-z])", re.IGNORECASE
)
"""What says, in the name of a file or a folder, that it holds labels and not a scan."""
_CLUTTER = {"__macosx", "dicomdir", "thumbs.db", "desktop.ini", ".ds_store", ".git"}
_OFFICE_SUFFIXES = (".xlsx", ".docx", ".pptx", ".ods", ".odt", ".jar", ".npz")
_MAX_ZIP_DEPTH = 2
_natural_order = natsort_keygen(alg=ns.IGNORECASE | ns.PATH)


@dataclass(frozen=True, eq=False)
class InputFile:
    """One file of an input. `path` has forward slashes and is never used to reach the disk."""

    path: str = field(repr=False)
    size: int
    open: Callable[[], IO[bytes]] = field(repr=False)
    on_disk: Path | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        """The name for messages. Folders are left out, as they are often named for the patient."""
        name = posixpath.basename(self.path)[-120:]
        return "".join(letter if letter.isprintable() else "?" for letter in name)

    def has_suffix(self, *suffixes: str) -> bool:
        return self.path.lower().endswith(suffixes)

    def read(self, at_most: int | None = None) -> bytes:
        with refusing_damage(self.name), self.open() as stream:
            return stream.read(self.size if at_most is None else min(at_most, self.size))


def gather(source: Source) -> list[InputFile]:
    """Every file in `source`, with zips opened and clutter left out, in natural order."""
    files: list[InputFile] = []
    unpacked_bytes = 0
    for given in given_files(source):
        for file in _unzipped(given, depth=0):
            files.append(file)
            unpacked_bytes += file.size
            limits.check_totals(len(files), unpacked_bytes)
    files = [file for file in files if not _is_clutter(file.path)]
    if not files:
        raise InputError("The input holds no files. Choose a scan, its folder or a zip of it.")
    return sorted(files, key=lambda file: _natural_order(file.path))


def given_files(source: Source) -> Iterator[InputFile]:
    if isinstance(source, str | os.PathLike):
        yield from _from_disk(Path(source).expanduser())
    elif isinstance(source, tuple) and len(source) == 2 and isinstance(source[1], bytes):
        name, content = source
        yield InputFile(_tidy(str(name)), len(content), partial(io.BytesIO, content))
    elif isinstance(source, Iterable):
        for item in source:
            yield from given_files(item)
    else:
        raise InputError(f"Cannot read a {type(source).__name__}. Give a path, or an image.")


def companion(header: InputFile, name: str, files: Iterable[InputFile]) -> InputFile:
    """The data file that `header` names: in the same input, in the header's folder or below."""
    relative = posixpath.normpath(name.replace("\\", "/"))
    if relative.startswith(("/", "../")) or relative[1:2] == ":":
        raise InputError(
            f"The header '{header.name}' points to a data file outside its own folder. Put the "
            "data file beside it, and give only that file's name in the header."
        )
    wanted = posixpath.join(posixpath.dirname(header.path), relative)
    matches = [file for file in files if file.path.lower() == wanted.lower()]
    if matches:
        return min(matches, key=lambda file: file.path != wanted)
    if header.on_disk and _is_within(header.on_disk.parent / relative, header.on_disk.parent):
        return _disk_file(header.on_disk.parent / relative, wanted)
    raise InputError(
        f"The header '{header.name}' needs its data file '{posixpath.basename(relative)[:120]}', "
        "which is missing. Give both files together."
    )


def _from_disk(path: Path) -> Iterator[InputFile]:
    with refusing_damage(path.name):
        if path.is_file():
            yield _disk_file(path, _tidy(f"{path.resolve().parent.name}/{path.name}"))
        elif path.is_dir():
            for folder, _, names in os.walk(path):
                for file in (Path(folder, name) for name in names):
                    if file.is_file():
                        relative = file.relative_to(path).as_posix()
                        yield _disk_file(file, _tidy(f"{path.resolve().name}/{relative}"))
        else:
            raise InputError(f"There is no file or folder '{path.name}'. Check the path.")


def _disk_file(file: Path, path: str) -> InputFile:
    return InputFile(path, file.stat().st_size, lambda: file.open("rb"), file)


def _is_within(file: Path, folder: Path) -> bool:
    return file.is_file() and file.resolve().is_relative_to(folder.resolve())


def _tidy(path: str) -> str:
    return posixpath.normpath("/" + path.replace("\\", "/")).lstrip("/")


def _is_clutter(path: str) -> bool:
    parts = path.lower().split("/")
    return parts[-1].startswith("._") or not _CLUTTER.isdisjoint(parts)


def _stated_entries(content: Path | io.BytesIO) -> int:
    """A Zip64 archive's count of files, which `zipfile` tells only once it has listed them all."""
    if isinstance(content, Path):
        with content.open("rb") as stream:
            stream.seek(max(content.stat().st_size - 2**17, 0))
            tail = stream.read()
    else:
        tail = content.getvalue()[-(2**17) :]
    _, found, record = tail.rpartition(b"PK\6\6\x2c\0\0\0\0\0\0\0")
    return int.from_bytes(record[20:28], "little") if found else 0


def _unzipped(file: InputFile, depth: int) -> Iterator[InputFile]:
    is_zip = file.has_suffix(".zip") or (
        depth == 0 and not file.has_suffix(*_OFFICE_SUFFIXES) and file.read(4) == b"PK\3\4"
    )
    if not is_zip or _is_clutter(file.path):
        yield file
        return
    if depth == _MAX_ZIP_DEPTH:
        raise InputError(f"The zip '{file.name}' lies inside two other zips. Unpack them first.")
    if depth and file.size > limits.MAX_INNER_ZIP_BYTES:
        raise InputError(f"The zip '{file.name}' is too large to open inside a zip. Unpack it.")
    with refusing_damage(file.name):
        # A zip inside a zip is held in memory, since a compressed stream cannot seek.
        content = file.on_disk or io.BytesIO(file.read())
        limits.check_totals(_stated_entries(content), 0)
        archive = zipfile.ZipFile(content)
        entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    limits.check_totals(len(entries), sum(entry.file_size for entry in entries))
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"The zip '{file.name}' has a password. Unpack it, and open the folder.")
    if any(
        entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries
    ):
        raise InputError(
            f"The zip '{file.name}' uses another compression than the usual Deflate. Unpack it, "
            "and open the folder."
        )
    for entry in entries:
        path = f"{file.path}/{_tidy(entry.filename)}"
        member = InputFile(path, entry.file_size, partial(archive.open, entry))
        yield from _unzipped(member, depth + 1)


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
