"""Opening one knee of a cohort to correct it, and putting the correction into the table."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from cartcore.batch.strays import bring_corrections_home, edits_files, holds_edits
from cartcore.batch.table import read_tasks, write_table
from cartcore.batch.task import Record, Task, has_new_edits, read_record, write_knee, write_record
from cartcore.errors import InputError
from cartcore.io.exports.folder import RUN_FILE
from cartcore.io.labels import load_labels
from cartcore.io.sources.refusals import refusing_damage
from cartcore.locate.orientation import orient_by_anatomy
from cartcore.progress import Progress, portion, silent
from cartcore.series import Series
from cartcore.study import Result, Study
from cartcore.study.requests import Request


def open_knee(folder: Path | str, knee: str, progress: Progress = silent) -> Study:
    """The knee with the cohort's results. Edits are saved in its folder, for all who open it."""
    task = _find(read_tasks(Path(folder)), knee)
    record = read_record(task.folder, task.fingerprint)
    # A knee may have failed by its own clicks, which only the editor can take back.
    is_mendable = record and record["reason"] and holds_edits(Path(folder), knee)
    record = None if is_mendable else _record_of(task)
    series = task.job.load(task.knee.paths, task.knee.side, portion(progress, 0, 0.3))
    if record:
        study = _with_saved_results(task, record, series)
    else:
        study = task.job.prepare(series, task.knee.reference, task.folder)
    study.locate(portion(progress, 0.3, 1))
    return study


def update_knee(folder: Path | str, knee: str, study: Study) -> bool:
    """Rewrite the knee's files and rows if its edits have changed, and say whether they had.

    `study` only saves loading and locating again: the parameters stay those of the whole cohort.
    """
    tasks = read_tasks(Path(folder))
    task = _find(tasks, knee)
    record = _record_of(task)
    if not has_new_edits(task, record):
        return False
    _rewrite(task, record, study)
    write_table(Path(folder), tasks)
    return True


def update_edited_knees(folder: Path | str, progress: Progress = silent) -> int:
    """Bring in the corrections that `update_knee` never saw, as after a closed tab.

    Returns how many knees were updated. Those that cannot be are refused together at the end.
    """
    tasks = read_tasks(Path(folder)) if edits_files(Path(folder)) else []
    bring_corrections_home(Path(folder), tasks)
    edited = {path.parent.name for path in edits_files(Path(folder))}
    stale = [
        (task, record)
        for task in tasks
        if task.knee.name in edited
        and (record := read_record(task.folder, task.fingerprint))
        and not record["reason"]
        and has_new_edits(task, record)
    ]
    refusals = []
    try:
        for done, (task, record) in enumerate(stale):
            progress(done / len(stale), "Bringing corrections into the table")
            try:
                _rewrite(task, record, None)
            except InputError as refusal:
                refusals.append(
                    f"The table lacks the latest corrections of {task.knee.name}. {refusal}"
                )
    finally:
        if stale:
            write_table(Path(folder), tasks)
    if refusals:
        raise InputError(" ".join(refusals))
    return len(stale)


def _rewrite(task: Task, record: Record, opened: Study | None) -> None:
    series = opened.series if opened else task.job.load(task.knee.paths, task.knee.side)
    with FileLock(task.folder / ".update.lock"):
        earlier = {}
        if opened and opened.model == (task.job.model and Path(task.job.model)):
            earlier = {"located": opened.located, "model_hash": opened.model_hash}
        study = _with_saved_results(task, record, series, **earlier)
        # As they ran for the cohort, whatever a tab has asked for, or the defaults have become.
        for name, result in study.results.items():
            request = Request.from_record(name, result.record())
            study.run(name, request.parameters, request.region)
        study.restore()
        write_record(task, write_knee(task, study))


def _find(tasks: list[Task], name: str) -> Task:
    for task in tasks:
        if task.knee.name == name:
            return task
    raise InputError("The cohort has no such knee. Open the cohort again.")


def _record_of(task: Task) -> Record:
    record = read_record(task.folder, task.fingerprint)
    if record is None or record["reason"]:
        raise InputError("This knee has no results. Run `cartcore batch` again.")
    return record


def _with_saved_results(task: Task, record: Record, series: Series, **earlier: Any) -> Study:
    series = series if series.orientation_known else orient_by_anatomy(series)
    if series.voxel_hash != record["voxel_hash"]:
        raise InputError("This knee's scan has changed since the run. Run `cartcore batch` again.")
    with refusing_damage(RUN_FILE):
        run = json.loads((task.folder / RUN_FILE).read_bytes())
    results = {}
    for name in task.job.methods:
        saved = load_labels(task.folder / f"{name}.nii.gz", series, labelled_slices="all").labels
        results[name] = Result.from_record(name, saved, series.grid, record["results"][name], run)
    return task.job.prepare(series, task.knee.reference, task.folder, results=results, **earlier)
