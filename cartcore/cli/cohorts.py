"""The command for many knees."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option

from cartcore.cli import options as given
from cartcore.cli.terminal import note, say
from cartcore.formats import IDENTITY_WARNING, Format

if TYPE_CHECKING:
    from cartcore.batch import Status


def batch(
    context: Context,
    source: Annotated[
        Path,
        Argument(
            metavar="FOLDER_OR_MANIFEST",
            help="A tree of scans, or a table with subject, visit, side, path and reference.",
        ),
    ],
    out: given.OutFolder,
    methods: given.Methods = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Local processes. [default: one for each core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler instead.")
    ] = None,
    time_limit: Annotated[
        float, Option(metavar="MINUTES", help="Give up on a knee that takes longer.")
    ] = 30,
    series: given.SeriesNumber = None,
    echo: given.Echo = None,
    spacing: given.SpacingText = None,
    region: given.Region = "band",
    preset: given.PresetText = None,
    mapping: given.MappingText = None,
    labelled_slices: given.LabelledSlices = "detect",
    assignments: given.Assignments = None,
    model: given.Model = None,
    shape_model: given.ShapeModel = None,
    exports: given.Exports = None,
    morphometry: given.Morphometry = False,
) -> None:
    """Segment a cohort into one table. Run it again to resume."""
    from cartcore.batch import run_cohort
    from cartcore.batch.table import table_path

    job = given.make_job(context.params)
    if Format.DICOM_SEG in job.formats:
        note(IDENTITY_WARNING)
    if scheduler:
        note("The run waits whenever the scheduler has no workers.")
    status = run_cohort(source, out, job, jobs, scheduler, _report, time_limit)
    failed = len(status.failures)
    say(f"{status.total - failed} of {status.total} knees are in {table_path(out)}")
    if failed:
        note(f"{failed} failed. The table gives each reason; running this again retries them.")
        raise Exit(1)


def _report(status: "Status") -> None:
    if status.latest is None:
        note(f"Knees: {status.total}, of which {status.kept} are already done.")
        if status.label_maps:
            note(
                f"Passed over {len(status.label_maps)} named as label maps, such as "
                f"{status.label_maps[0].name}. A manifest can make them references."
            )
        return
    left = timedelta(seconds=round(status.seconds_left))
    reason = status.failures.get(status.latest)
    outcome = f"failed. {reason}" if reason else "done"
    note(f"[{status.kept + status.done}/{status.total}, {left} left] {status.latest} {outcome}")
