"""The `cartcore` command. Each command imports what it needs, so that `--help` is instant."""

import sys

import typer

from cartcore import __version__
from cartcore.cli import cohorts, dashboard, label_maps, scans, setting_up
from cartcore.cli.terminal import note
from cartcore.errors import InputError

application = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    # A pretty traceback shows local variables, and DICOM headers are among them.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    dashboard.app,
    scans.info,
    scans.segment,
    scans.report,
    scans.export,
    label_maps.measure,
    label_maps.compare,
    label_maps.change,
    cohorts.batch,
    setting_up.methods,
    setting_up.train,
):
    application.command()(command)


@application.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Find and measure knee cartilage in MRI."""
    if version:
        typer.echo(f"cartcore {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    try:
        application(arguments, prog_name="cartcore")
    except InputError as refusal:
        note(str(refusal))
        sys.exit(2)
    except MemoryError:
        note("This needs more memory than is free. Close other programs, or crop the scan.")
        sys.exit(2)
