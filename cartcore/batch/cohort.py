"""Running a job on every knee of a cohort, from wherever an earlier run stopped."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from cartcore.batch.folders import COHORT_FILE
from cartcore.batch.knees import find_knees
from cartcore.batch.strays import bring_corrections_home
from cartcore.batch.table import table_path, write_table, write_tasks
from cartcore.batch.task import Record, Task, is_done, make_tasks, process, write_record
from cartcore.batch.workers import run_locally, run_on_cluster
from cartcore.errors import InputError
from cartcore.io.sources.atomic import write_file
from cartcore.job import Job
from cartcore.threads import thread_count

_TABLE_EVERY_SECONDS = 30
_LONGEST_LIMIT_MINUTES = 1440
_DIED = (
    "Its worker died twice while working on it, as when memory runs out or a knee takes over "
    "{:g} minutes. Try it alone with `cartcore segment`, use fewer --jobs, or raise --time-limit."
)


@dataclass
class Status:
    """How far a run is. `kept` knees were done by an earlier run; `done` counts failures too."""

    total: int
    kept: int
    label_maps: list[Path]
    done: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    latest: str | None = None
    seconds: float = 0.0

    @property
    def seconds_left(self) -> float:
        return self.seconds / max(self.done, 1) * (self.total - self.kept - self.done)


def run_cohort(
    source: Path | str,
    out: Path | str,
    job: Job | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: Callable[[Status], None] = lambda status: None,
    limit_minutes: float = 30,
) -> Status:
    """Segment the knees of a folder tree or a manifest, on `jobs` processes or a Dask scheduler.

    Parameters
    ----------
    source, out : path
        The tree or the manifest, and the folder of the results. Knees that are done there are kept.
    job : Job, optional
        The choices that are the same for all knees.
    jobs : int, optional
        Local processes; by default, one for each core.
    scheduler : str, optional
        The address of a Dask scheduler to run on instead.
    report : callable
        Called with the `Status` at the start and after each knee.
    limit_minutes : float
        A knee that takes longer counts as one that killed its worker.

    Returns
    -------
    Status
        With the reason for each knee that failed.

    Examples
    --------
    >>> _ = Path("manifest.csv").write_text("subject,path\\n007,knee.zip")
    >>> run_cohort("manifest.csv", "cohort", Job(methods=("unet",)), jobs=1).failures
    {}
    >>> cartcore.batch.read_cohort("cohort").cartilage.tolist()
    ['femoral', 'tibial', 'patellar']
    """
    out, job = Path(out).resolve(), _with_absolute_paths(job or Job())
    if jobs is not None and jobs < 1:
        raise InputError("--jobs must be at least 1.")
    if not 0 < limit_minutes <= _LONGEST_LIMIT_MINUTES:
        raise InputError(
            f"--time-limit must be over 0 and at most {_LONGEST_LIMIT_MINUTES} minutes."
        )
    listing = find_knees(Path(source))
    tasks = make_tasks(listing.knees, job, out)
    if out == Path(source).resolve() or any(map(_writes_into_its_scan, tasks)):
        raise InputError("The results would go among the scans' own files. Choose another --out.")
    if Path(source).resolve() == table_path(out):
        raise InputError("The cohort's table would replace the manifest. Choose another --out.")
    if not (out / COHORT_FILE).exists():
        write_file(out / COHORT_FILE, b"{}")
    lock = FileLock(out / ".run.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        raise InputError(f"Another run is writing to '{out}'. Stop it, or wait for it.") from None
    try:
        write_tasks(out, job, tasks)
        pending = [task for task in tasks if not is_done(task)]
        status = Status(len(tasks), len(tasks) - len(pending), listing.label_maps)
        report(status)
        started = tabled = time.monotonic()

        def work_on(some: list[Task]) -> None:
            nonlocal tabled
            outcomes = _outcomes(some, jobs or thread_count(), scheduler, limit_minutes)
            with closing(outcomes):
                for task, record in outcomes:
                    write_record(task, record)
                    if record["reason"]:
                        status.failures[task.knee.name] = record["reason"]
                    finished.add(task.knee.name)
                    status.done, status.latest = len(finished), task.knee.name
                    status.kept = min(status.kept, status.total - status.done)
                    status.seconds = time.monotonic() - started
                    report(status)
                    if time.monotonic() - tabled > _TABLE_EVERY_SECONDS:
                        write_table(out, tasks)
                        tabled = time.monotonic()

        finished: set[str] = set()
        work_on(pending)
        # Which scan a knee holds is known only now, so a knee that gains corrections runs twice.
        work_on(bring_corrections_home(out, tasks))
    finally:
        write_table(out, tasks)
        lock.release()
    return status


def _outcomes(
    tasks: list[Task], jobs: int, scheduler: str | None, limit_minutes: float
) -> Generator[tuple[Task, Record], None, None]:
    """A knee whose worker died is tried once more, alone, since it may not have been the cause."""
    work = partial(process, limit_minutes=limit_minutes)

    def attempt(some: list[Task]) -> Generator[tuple[Task, Record | None], None, None]:
        if scheduler:
            return run_on_cluster(work, some, scheduler)
        return run_locally(work, some, jobs)

    suspects = []
    if tasks:
        with closing(attempt(tasks)) as outcomes:
            for task, record in outcomes:
                if record is None:
                    suspects.append(task)
                else:
                    yield task, record
    for suspect in suspects:
        [(_, record)] = attempt([suspect])
        yield suspect, record or {"reason": _DIED.format(limit_minutes)}


def _writes_into_its_scan(task: Task) -> bool:
    return any(task.folder.is_relative_to(path) for path in task.knee.paths)


def _with_absolute_paths(job: Job) -> Job:
    """Workers, and the dashboard later on, have other working directories."""
    model, shapes = (path and str(Path(path).resolve()) for path in (job.model, job.shape_model))
    return replace(job, model=model, shape_model=shapes)
