"""The work on one knee of a cohort, and the record that says it is done."""

import faulthandler
import glob
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from cartcore import __version__
from cartcore.batch.knees import Knee
from cartcore.batch.thumbnails import thumbnail_files
from cartcore.errors import InputError
from cartcore.formats import Format
from cartcore.io.exports.folder import write_outputs
from cartcore.io.sources.atomic import write_file
from cartcore.io.sources.files import file_hash
from cartcore.job import SHARED_OWNER, Job
from cartcore.locate.model import model_hash
from cartcore.measure.agreement import Comparison
from cartcore.measure.areas import volume_mm3
from cartcore.outputs import output_files
from cartcore.segmentation import Cartilage
from cartcore.study import Study
from cartcore.study.store import Store, store_path

KNEE_FILE = "knee.json"
SIMULATED_NOTE = "This knee is simulated."

Record = dict[str, Any]


@dataclass(frozen=True)
class Task:
    """`fingerprint` changes with the knee's files, the job, the weights and CartCore's version."""

    knee: Knee
    job: Job
    folder: Path
    fingerprint: str


def make_tasks(knees: list[Knee], job: Job, out: Path) -> list[Task]:
    common = [
        __version__,
        job.to_json() | {"parameters": job.all_parameters()},
        model_hash(Path(job.model) if job.model else None),
        job.shape_model and file_hash(Path(job.shape_model)),
    ]
    tasks = []
    for knee in knees:
        paths = filter(None, (*knee.paths, knee.reference))
        described = json.dumps([common, asdict(knee), *(_stamps(Path(path)) for path in paths)])
        tasks.append(
            Task(knee, job, out / knee.name, hashlib.sha256(described.encode()).hexdigest())
        )
    return tasks


def _stamps(path: Path) -> list[tuple[str, int, int]]:
    """Names, sizes and times. Hashing the content would read the whole cohort on every resume."""
    if path.is_dir():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    elif path.name.lower().endswith((".mhd", ".nhdr", ".hdr", ".hdr.gz")):
        files = list(path.parent.glob(glob.escape(path.name.split(".")[0]) + ".*"))
    else:
        files = [path]
    states = ((file, file.stat()) for file in sorted(files) if os.access(file, os.F_OK))
    return [(file.name, state.st_size, state.st_mtime_ns) for file, state in states]


def read_record(folder: Path, fingerprint: str) -> Record | None:
    """A knee's record, unless it is missing or is of other inputs."""
    try:
        record: Record = json.loads((folder / KNEE_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return record if record.get("fingerprint") == fingerprint else None


def is_done(task: Task) -> bool:
    record = read_record(task.folder, task.fingerprint)
    if record is None or record["reason"] or has_new_edits(task, record):
        return False
    return all((task.folder / name).is_file() for name in record["files"])


def process(task: Task, limit_minutes: float) -> Record:
    """Segment one knee on one thread, write its files, and return its record.

    Past the time limit the worker ends itself, which nothing else can do to a hang in C code.
    The caller saves the record, since a network file system may show it a worker's files late.
    """
    os.environ["CARTCORE_THREADS"] = "1"
    knee = task.knee
    try:
        with threadpool_limits(1), _ending_after(limit_minutes):
            study = task.job.run(knee.paths, knee.reference, knee.side, edits_folder=task.folder)
            return write_knee(task, study)
    except InputError as refusal:
        return {"reason": str(refusal)}
    except MemoryError:
        return {"reason": "It needs more memory than is free. Run it again with fewer --jobs."}
    except Exception as fault:  # One knee must not end the night's run.
        kind = type(fault).__name__
        return {"reason": f"CartCore failed with {kind}. `cartcore segment` shows where."}


@contextmanager
def _ending_after(minutes: float) -> Iterator[None]:
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(60 * minutes, file=nowhere, exit=True)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def write_knee(task: Task, study: Study) -> Record:
    refused = (f"{name}: {why}" for name in study.methods if (why := study.refusal(name)))
    files = output_files(study, task.job.formats, thumbnail_files(study))
    against = {each.result.name: each for each in study.comparisons()}
    record: Record = {
        "reason": "",
        "side": study.side,
        "flags": [flag.message for flag in study.flags()],
        "notes": [*study.series.notes, *refused, *[SIMULATED_NOTE] * study.series.simulated],
        "rows": [
            _row(study, method, cartilage, against, Format.MORPHOMETRY in task.job.formats)
            for method in study.results
            for cartilage in study.automatic(method).cartilages
        ],
        "files": list(files),
        "voxel_hash": study.series.voxel_hash,
        "results": {name: result.record() for name, result in study.results.items()},
        "edits": edits_digest(study.edits.store),
        "edits_file": store_path(study.series, SHARED_OWNER).name,
    }
    # A record of other inputs goes first, so that a kill never leaves it vouching for new files.
    if read_record(task.folder, task.fingerprint) is None:
        (task.folder / KNEE_FILE).unlink(missing_ok=True)
    write_outputs(task.folder, files, [task.knee.reference], work_is_saved=True)
    return record


def write_record(task: Task, record: Record) -> None:
    write_file(
        task.folder / KNEE_FILE, json.dumps({"fingerprint": task.fingerprint} | record).encode()
    )


def edits_digest(store: Store) -> str:
    return hashlib.sha256(repr(sorted(store.records.items())).encode()).hexdigest()


def has_new_edits(task: Task, record: Record) -> bool:
    """Whether corrections were saved after the knee's files were written."""
    return edits_digest(Store(task.folder / Path(record["edits_file"]).name)) != record["edits"]


def _row(
    study: Study,
    method: str,
    cartilage: Cartilage,
    against: dict[str, Comparison],
    with_thickness: bool,
) -> Record:
    current = study.current(method)
    row: Record = {
        "method": method,
        "cartilage": cartilage,
        "provenance": current.provenance,
        "volume_mm3": round(volume_mm3(current, cartilage), 3),
        "automatic_volume_mm3": round(volume_mm3(study.automatic(method), cartilage), 3),
    }
    if with_thickness:
        row["thickness_mm"] = round(
            study.morphometry(current.name).rows[cartilage]["thickness_mm"], 3
        )
    if against and (agreement := against[current.name].parts.get(cartilage)):
        row["reference_volume_mm3"] = round(agreement.reference.volume_mm3(cartilage), 3)
        row["dice"] = round(agreement.dice, 4)
    return row
