"""Commands that take one scan, or one saved study."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

import cartcore
from cartcore.cli import options as given
from cartcore.cli.terminal import figure, note, progress_bar, say, say_json, say_table
from cartcore.formats import IDENTITY_WARNING, Format
from cartcore.io.sources.atomic import write_file, write_files

if TYPE_CHECKING:
    from cartcore.job import Job
    from cartcore.study import Study


def info(scan: given.Scan, as_json: given.AsJson = False) -> None:
    """List the series in INPUT."""

    catalogue = cartcore.open_input(scan)
    if as_json:
        say_json([e.as_json() | {"default": e is catalogue.default} for e in catalogue.series])
        return
    say_table(
        (
            {
                "Series": f"{entry.number}{' (default)' * (entry is catalogue.default)}",
                "Description": entry.description,
                "Plane": entry.plane,
                "Size": " × ".join(map(str, entry.shape)),
                "Spacing (mm)": " × ".join(f"{mm:.4g}" for mm in entry.spacing_mm or ()) or "-",
                "Echoes": entry.echoes,
            }
            for entry in catalogue.series
        ),
        text_columns=5,
    )
    for entry in catalogue.series:
        if entry.problem:
            say(f"Series {entry.number}: {entry.problem}")


def segment(
    context: Context,
    scan: given.Scan,
    out: given.OutFolder,
    methods: given.Methods = None,
    series: given.SeriesNumber = None,
    echo: given.Echo = None,
    spacing: given.SpacingText = None,
    region: given.Region = "band",
    preset: given.PresetText = None,
    reference: given.Reference = None,
    mapping: given.MappingText = None,
    labelled_slices: given.LabelledSlices = "detect",
    side: given.SideText = None,
    assignments: given.Assignments = None,
    model: given.Model = None,
    shape_model: given.ShapeModel = None,
    exports: given.Exports = None,
    morphometry: given.Morphometry = False,
    report: given.Report = False,
) -> None:
    """Find the cartilage in one knee; write masks, areas and volumes."""
    _collect_garbage_rarely()
    job = given.make_job(context.params)
    _write(run_job(job, scan, reference, side), out, job.formats, [scan, reference])


def report(
    context: Context,
    scan: Annotated[Path, Argument(metavar="INPUT", help="A scan, or a .cartcore study file.")],
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")],
    methods: given.Methods = None,
    series: given.SeriesNumber = None,
    reference: given.Reference = None,
    side: given.SideText = None,
) -> None:
    """Write one offline HTML report. `segment --report` has more options."""
    from cartcore.io.exports.folder import require_replaceable

    require_replaceable(out, [scan, reference])
    if scan.suffix == Path(Format.STUDY.file).suffix:
        study = _open(scan, side)
        study.run_all([name for name in given.listed(methods) if name not in study.results])
        if reference:
            study.set_reference(cartcore.load_reference(reference, study.series))
    else:
        study = run_job(given.make_job(context.params), scan, reference, side)
    write_file(out, cartcore.render_report(study).encode())
    say(f"Wrote {out}")


def export(
    context: Context,
    study_file: Annotated[Path, Argument(metavar="STUDY", help="A .cartcore study file.")],
    out: given.OutFolder,
    side: given.SideText = None,
    exports: given.Exports = None,
    morphometry: given.Morphometry = False,
    report: given.Report = False,
    training: Annotated[
        str | None,
        Option(metavar="METHOD|tracing", help="Instead, add these labels to a training folder."),
    ] = None,
) -> None:
    """Write the masks and tables of a saved study."""
    study = _open(study_file, side)
    if training is None:
        _write(study, out, given.formats_of(context.params), [study_file])
        return
    from cartcore.outputs import training_files

    files = training_files(study, training)
    write_files(out, files)
    say(f"Wrote {' and '.join(files)} in {out}")


def run_job(job: "Job", scan: Path, reference: Path | None, side: str | None) -> "Study":
    with announcing_compilation(), progress_bar() as progress:
        return job.run(scan, reference, side, progress)


def _collect_garbage_rarely() -> None:
    """Imports make many objects that never die. Scanning them, also at exit, is wasted."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _open(study_file: Path, side: str | None) -> "Study":

    study = cartcore.open_study(study_file)
    study.side_override = side or study.side_override
    study.restore()
    for method in study.methods:
        if refusal := study.refusal(method):
            note(f"{method} is left out, with its edits. {refusal}")
    return study


@contextmanager
def announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                note("Compiling the methods for this machine. Only the first run does this.")

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


def _write(
    study: "Study", out: Path, formats: tuple[Format, ...], inputs: list[Path | None]
) -> None:
    from cartcore.io.exports.folder import write_outputs
    from cartcore.outputs import morphometry_notes, output_files

    files = output_files(study, formats)
    spared = write_outputs(out, files, inputs)
    _summarise(study)
    if Format.MORPHOMETRY in formats:
        for text in morphometry_notes(study):
            say(text)
    if Format.DICOM_SEG in formats:
        say(IDENTITY_WARNING)
    if spared.left:
        say(f"Left from an earlier run, and not this one's: {', '.join(spared.left)}")
    for name, new_name in spared.moved.items():
        say(f"Moved the earlier {name} to {new_name}")
    say(f"Wrote {len(files)} files in {out}")


def _summarise(study: "Study") -> None:
    from cartcore.measure.areas import volume_mm3
    from cartcore.quality.flags import slice_ranges
    from cartcore.segmentation import Cartilage

    if study.series.simulated:
        say("This knee is simulated.")
    for text in study.series.notes:
        say(text)
    say_table(
        {"Volume (mm³)": name}
        | {
            part.value: figure(
                volume_mm3(found, part) if part in found.cartilages else None, ",.0f"
            )
            for part in Cartilage
        }
        for name, found in study.segmentations().items()
    )
    for flag in study.flags():
        say(f"Check: {flag.message}" + f" Slices {slice_ranges(flag.slices)}." * bool(flag.slices))
