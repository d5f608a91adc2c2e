"""Options that several commands share, and how their text becomes a job."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from cartcore.errors import InputError
from cartcore.formats import Format

if TYPE_CHECKING:
    from cartcore.job import Job


_JOB_OPTIONS = ("region", "series", "echo", "model", "shape_model", "mapping", "labelled_slices")


def _text(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False)


Scan = Annotated[
    Path, Argument(metavar="INPUT", help="A DICOM folder or zip, a volume file, or pictures.")
]
OutFolder = Annotated[Path, _text("--out", "DIR", "The folder for the results.")]
Methods = Annotated[
    list[str] | None,
    _text(
        "--method",
        "A,B",
        "Methods, as `cartcore methods` lists them. [default: bssm,nncm,acmm,unet]",
    ),
]
Assignments = Annotated[
    list[str] | None, _text("--set", "METHOD.NAME=VALUE", "Set a parameter. May be repeated.")
]
Region = Annotated[str, Option(metavar="band|box", help="Where the methods search.")]
PresetText = Annotated[
    str | None,
    _text("--preset", "improved|published|both", "The form of bssm, nncm and acmm that runs."),
]
SeriesNumber = Annotated[
    int | None, _text("--series", "N", "A number from `cartcore info`. [default: the best]")
]
Echo = Annotated[int | None, _text("--echo", "N", "The echo, counted from 1. [default: 1]")]
SpacingText = Annotated[
    str | None, _text("--spacing", "SLICE,ROW,COLUMN", "Millimetres, for files that give none.")
]
SideText = Annotated[
    str | None,
    Option(metavar="left|right", parser=str.lower, help="Which knee. [default: header, anatomy]"),
]
Reference = Annotated[
    Path | None, _text("--reference", "FILE", "A label map or table of areas to compare with.")
]
MappingText = Annotated[
    str | None,
    _text("--mapping", "1=femoral,...", "What a label map's values mean, if not SKI10's."),
]
LabelledSlices = Annotated[
    Literal["detect", "all", "non-empty"],
    Option("--traced-slices", help="Which of the reference's slices count."),
]
Model = Annotated[Path | None, _text("--model", "FILE", "Weights from `cartcore train`.")]
ShapeModel = Annotated[
    Path | None, _text("--shape-model", "FILE", "A model from `cartcore train --shapes`.")
]
Exports = Annotated[
    list[str] | None,
    _text("--export", "A,B", f"What to write, besides the tables: {', '.join(Format)}."),
]
Morphometry = Annotated[
    bool, Option("--morphometry", help="Also write morphometry.csv, with thickness by region.")
]
Report = Annotated[bool, Option("--report", help="Also write report.html.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def make_job(options: Mapping[str, Any]) -> "Job":
    """From a command's options by name. Those that it lacks take their defaults."""
    from cartcore.job import Job
    from cartcore.methods.registry import DEFAULT_METHODS, Preset

    parameters: dict[str, dict[str, Any]] = {}
    for assignment in options.get("assignments") or ():
        target, equals, value = assignment.partition("=")
        method, _, name = target.partition(".")
        if not (equals and name):
            raise InputError(
                f"Cannot use --set {assignment}. Write METHOD.NAME=VALUE, with a name that "
                "`cartcore methods METHOD` lists."
            )
        parameters.setdefault(method.lower(), {})[name] = value
    methods = listed(options["methods"]) if options["methods"] else DEFAULT_METHODS
    preset = options.get("preset")
    choices = {key: options.get(key) for key in _JOB_OPTIONS} | {
        "methods": Preset(preset).applied_to(methods) if preset else methods,
        "parameters": parameters,
        "spacing_mm": parse_spacing(options.get("spacing")),
        "formats": formats_of(options),
    }
    given: Any = {key: value for key, value in choices.items() if value is not None}
    return Job(**given)


def formats_of(options: Mapping[str, Any]) -> tuple[Format, ...]:
    """Those of `--export`, and those that have a flag of their own."""
    flagged = [kind for kind in Format if options.get(kind) is True]
    return tuple(map(Format, listed([*(options.get("exports") or ()), *flagged])))


def listed(texts: list[str] | None) -> tuple[str, ...]:
    """The names in an option that may be repeated and may hold commas, each once."""
    names = (name.strip().lower() for name in ",".join(texts or ()).split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def parse_spacing(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        slice_mm, row_mm, column_mm = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"Cannot use --spacing {text}. Give three numbers in millimetres, as in 1.5,0.31,0.31."
        ) from None
    return slice_mm, row_mm, column_mm
