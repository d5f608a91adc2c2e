"""Which knees a cohort holds, from a manifest or a folder tree."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from cartcore.batch.folders import Scan, find_scans
from cartcore.errors import InputError
from cartcore.io.sources.files import LABEL_WORD
from cartcore.io.tables.manifests import SIDES, read_manifest
from cartcore.series import Side


@dataclass(frozen=True)
class Knee:
    """One scan to segment. `name` is that of its folder among the results."""

    name: str
    subject: str
    visit: str
    side: Side | None
    paths: tuple[str, ...]
    reference: str | None = None


@dataclass(frozen=True)
class Listing:
    """`label_maps` were passed over in a folder tree, because their names say what they are."""

    knees: list[Knee]
    label_maps: list[Path]


def find_knees(source: Path) -> Listing:
    if not source.exists():
        raise InputError(f"There is no file or folder '{source}'. Check the path.")
    label_maps: list[Path] = []
    if source.is_dir():
        root, scans = source.resolve(), []
        for scan in find_scans(root):
            if LABEL_WORD.search(scan.path.relative_to(root).as_posix()):
                label_maps.append(scan.path)
            else:
                scans.append(scan)
        knees = natsorted(_knees_of_tree(root, scans), key=lambda knee: knee.name)
    else:
        knees = [
            Knee(
                "_".join(filter(None, (row.subject, row.visit, row.side))),
                row.subject,
                row.visit,
                row.side,
                (str(row.path.resolve()),),
                str(row.reference.resolve()) if row.reference else None,
            )
            for row in read_manifest(source)
        ]
    if not knees:
        raise InputError(
            f"'{source}' holds no scans. Give a folder with a zip, a volume file or a DICOM folder "
            "for each knee, or a manifest that lists them."
        )
    return Listing(_with_folder_names(dict.fromkeys(knees)), label_maps)


def _knees_of_tree(root: Path, scans: list[Scan]) -> Iterator[Knee]:
    """A DICOM study with a folder for each series is one knee, or two if it names both sides."""
    studies: dict[object, list[Scan]] = defaultdict(list)
    for scan in scans:
        subject = scan.path.relative_to(root).parts[:1]
        studies[(subject, scan.study) if scan.study else scan.path].append(scan)
    for group in studies.values():
        if len({scan.series for scan in group}) < len(group):  # copies, not series of one study
            yield from (_knee_at(root, [scan]) for scan in group)
        elif {scan.side for scan in group} >= set(Side):
            yield from (_knee_at(root, group, side) for side in Side)
        else:
            yield _knee_at(root, group)


def _knee_at(root: Path, scans: list[Scan], side: Side | None = None) -> Knee:
    """The path reads as subject, then visit. A part that is only a side's name gives the side."""
    place = Path(os.path.commonpath([scan.path for scan in scans]))
    parts = list(place.relative_to(root).parts or [root.name])
    if place.is_file():
        parts[-1] = Path(place.name.removesuffix(".gz")).stem
    name = "_".join([*parts, side] if side else parts)
    subject, *rest = parts
    sides = [SIDES[part.lower()] for part in rest if part.lower() in SIDES]
    visits = [part for part in rest if part.lower() not in SIDES]
    paths = tuple(str(path) for scan in scans for path in scan.files or [scan.path])
    return Knee(name, subject, next(iter(visits), ""), side or next(iter(sides), None), paths)


def _with_folder_names(knees: Iterable[Knee]) -> list[Knee]:
    """Names that are safe and distinct on any file system, and do not depend on the order."""
    safe = [
        (re.sub(r"[^A-Za-z0-9_-]+", "-", knee.name).strip("-_")[:80] or "knee", knee)
        for knee in knees
    ]
    uses = Counter(name.lower() for name, _ in safe)
    return [
        replace(knee, name=name if uses[name.lower()] == 1 else f"{name}-{_short_hash(knee)}")
        for name, knee in safe
    ]


def _short_hash(knee: Knee) -> str:
    return hashlib.sha256(ascii(knee).encode()).hexdigest()[:8]
