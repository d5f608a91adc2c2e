"""Corrections follow their scan when its knee gets another name, and so another folder."""

from pathlib import Path

from cartcore.batch.task import Task, read_record
from cartcore.io.sources.atomic import refusing_unwritable


def edits_files(folder: Path) -> list[Path]:
    """Each is named after the voxels that it corrects."""
    return list(folder.glob("*/*.sqlite"))


def holds_edits(folder: Path, knee: str) -> bool:
    return any((folder / Path(knee).name).glob("*.sqlite"))


def bring_corrections_home(folder: Path, tasks: list[Task]) -> list[Task]:
    """Move saved edits that belong to no knee into the folder of the knee that has their scan.

    Returns the knees that gained some. A knee that has its own keeps them, and so does one that
    has failed or is still to come, whose scan is not known.
    """
    files, wanted = edits_files(folder), {}
    for task in tasks if files else ():
        record = read_record(task.folder, task.fingerprint) or {}
        wanted[task.folder] = Path(record["edits_file"]).name if "edits_file" in record else None
    strays = {
        path.name: path
        for path in sorted(files, key=lambda path: path.stat().st_mtime_ns)
        if wanted.get(path.parent, "") not in (None, path.name)
    }
    gained = []
    for task in tasks:
        name = wanted.get(task.folder)
        if name in strays and not (task.folder / name).exists():
            with refusing_unwritable(folder):
                strays.pop(name).rename(task.folder / name)
            gained.append(task)
    return gained
