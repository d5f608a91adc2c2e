"""A cohort's folder: its list of knees, and the table that is rebuilt from their records."""

import json
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from cartcore.batch.folders import COHORT_FILE
from cartcore.batch.knees import Knee
from cartcore.batch.task import Record, Task, read_record
from cartcore.batch.thumbnails import sheet_html, thumbnail_name
from cartcore.errors import InputError
from cartcore.io.sources.atomic import write_file, write_files
from cartcore.io.tables.writing import csv_bytes
from cartcore.job import Job
from cartcore.series import Side
from cartcore.tables import DataFrame

SHEET_FILE = "thumbnails.html"
COLUMNS = {
    "knee": str,
    "subject": str,
    "visit": str,
    "side": str,
    "status": str,
    "method": str,
    "cartilage": str,
    "volume_mm3": float,
    "provenance": str,
    "automatic_volume_mm3": float,
    "thickness_mm": float,
    "reference_volume_mm3": float,
    "dice": float,
    "flags": int,
    "flag_messages": str,
    "notes": str,
    "reason": str,
}
_NO_COHORT = "This folder holds no cohort. Choose the --out folder of `cartcore batch`."


def table_path(folder: Path) -> Path:
    return folder / "cohort.csv"


def thumbnail_path(folder: Path, table: DataFrame, knee: str, method: str) -> Path:
    methods = table["method"][table["knee"] == knee].tolist()
    return folder / Path(knee).name / Path(thumbnail_name(method, methods)).name


def read_cohort(folder: Path | str) -> DataFrame:
    """One row for each knee, method and cartilage, and one for each knee that failed."""
    from pandas import read_csv

    blanks = {name: [""] for name, kind in COLUMNS.items() if kind is float}
    try:
        return read_csv(
            table_path(Path(folder)), dtype=COLUMNS, keep_default_na=False, na_values=blanks
        )[list(COLUMNS)]
    except OSError:
        raise InputError(_NO_COHORT) from None
    except (ValueError, KeyError):
        raise InputError(
            "The cohort's table is not as CartCore wrote it. Run the same `cartcore batch` "
            "command again: it rebuilds the table without redoing a knee."
        ) from None


def write_tasks(folder: Path, job: Job, tasks: list[Task]) -> None:
    knees = [asdict(task.knee) | {"fingerprint": task.fingerprint} for task in tasks]
    write_file(folder / COHORT_FILE, json.dumps({"job": job.to_json(), "knees": knees}).encode())


def read_tasks(folder: Path) -> list[Task]:
    try:
        content = json.loads((folder / COHORT_FILE).read_bytes())
        job = Job.from_json(content["job"])
        tasks = []
        for entry in content["knees"]:
            fingerprint = entry.pop("fingerprint")
            side, paths = entry["side"] and Side(entry["side"]), tuple(entry["paths"])
            knee = Knee(**entry | {"side": side, "paths": paths})
            tasks.append(Task(knee, job, folder / Path(knee.name).name, fingerprint))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError):
        raise InputError(_NO_COHORT) from None
    return tasks


def write_table(folder: Path, tasks: list[Task]) -> None:
    """Write the table and the thumbnail sheet. Knees that are not done yet are in neither."""
    with FileLock(folder / ".table.lock"):
        records = [
            (task.knee, record)
            for task in tasks
            if (record := read_record(task.folder, task.fingerprint))
        ]
        rows = [row for knee, record in records for row in _rows(knee, record)]
        table = {name: [row.get(name) for row in rows] for name in COLUMNS}
        sheet = sheet_html((knee.name, record) for knee, record in records)
        write_files(folder, {SHEET_FILE: sheet, table_path(folder).name: csv_bytes(table)})


def _rows(knee: Knee, record: Record) -> list[Record]:
    flags = record.get("flags", [])
    about_knee = {
        "knee": knee.name,
        "subject": knee.subject,
        "visit": knee.visit,
        "side": record.get("side") or knee.side,
        "status": "failed" if record["reason"] else "ok",
        "flags": len(flags),
        "flag_messages": " | ".join(flags),
        "notes": " | ".join(record.get("notes", [])),
        "reason": record["reason"],
    }
    return [about_knee | row for row in record.get("rows", [{}])]
