"""The few functions that most scripts need. docs/python.md shows them at work."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cartcore.errors import InputError
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series as load
from cartcore.io.sources.atomic import write_file
from cartcore.methods.registry import DEFAULT_METHODS
from cartcore.progress import Progress, silent
from cartcore.series import Series
from cartcore.study import Study
from cartcore.study.archive import open_study, study_bytes
from cartcore.study.outputs import output_files, write_outputs
from cartcore.study.results import Settings

__all__ = [
    "InputError",
    "Study",
    "export",
    "load",
    "load_labels",
    "open_study",
    "save_study",
    "segment",
]


def segment(
    series: Series | Path | str,
    methods: str | Sequence[str] = DEFAULT_METHODS,
    *,
    parameters: Mapping[str, Settings] | None = None,
    region: str = "band",
    model: Path | str | None = None,
    progress: Progress = silent,
) -> Study:
    """Run methods on a series, or on the one that `load` chooses from a path.

    `parameters` are by method, and `model` is a file made by `cartcore train`.
    """
    study = Study(series if isinstance(series, Series) else load(series), model=model)
    study.run_all(
        methods.split(",") if isinstance(methods, str) else methods, parameters, region, progress
    )
    return study


def export(study: Study, folder: Path | str, formats: Sequence[str] = ()) -> None:
    """Write what `cartcore segment` writes. `formats` are those of its `--export`."""
    write_outputs(Path(folder), output_files(study, formats))


def save_study(study: Study, path: Path | str) -> None:
    """Write the study file that `open_study` and the dashboard open."""
    write_file(Path(path), study_bytes(study))
