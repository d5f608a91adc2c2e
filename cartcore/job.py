"""The whole job from a scan's files to its results, as `segment` and `batch` both do it."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from cartcore.errors import InputError
from cartcore.formats import Format
from cartcore.io.labels.numbering import parse_mapping
from cartcore.io.labels.references import load_reference
from cartcore.io.scans import load_series
from cartcore.io.sources.files import Source
from cartcore.locate.model import load_model
from cartcore.methods.cheong.shape_model import load_shape_model
from cartcore.methods.registry import DEFAULT_METHODS, find_method
from cartcore.parameters import Region
from cartcore.progress import Progress, portion, silent
from cartcore.series import Series, Side, Spacing
from cartcore.study.results import as_parameters
from cartcore.study.study import Study

_STORED_AS = {"labelled_slices": "traced_slices"}
SHARED_OWNER = ""
"""Edits in a folder of their own belong to all who may open that folder."""


@dataclass(frozen=True)
class Job:
    """Every choice that is the same for all knees. A wrong one is refused before any work.

    `parameters` are by method, `mapping` and `labelled_slices` say how to read the reference, and
    `formats` are the exports. `region` and `formats` may be given as text.
    """

    methods: tuple[str, ...] = DEFAULT_METHODS
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    region: Region = Region.BAND
    series: int | None = None
    echo: int | None = None
    spacing_mm: Spacing | None = None
    model: str | None = None
    shape_model: str | None = None
    mapping: str | None = None
    labelled_slices: str = "detect"
    formats: tuple[Format, ...] = ()

    def __post_init__(self) -> None:
        if not self.methods:
            raise InputError(f"No method is named. Give some, as in {','.join(DEFAULT_METHODS)}.")
        self.all_parameters()
        if idle := sorted(set(self.parameters) - set(self.methods)):
            raise InputError(
                f"Parameters are given for {idle[0]!r}, which is not among the methods."
            )
        object.__setattr__(self, "region", Region(self.region))
        object.__setattr__(self, "formats", tuple(map(Format, self.formats)))
        if self.mapping:
            parse_mapping(self.mapping)
        if self.model:
            load_model(Path(self.model))
        if self.shape_model:
            load_shape_model(Path(self.shape_model))

    def to_json(self) -> dict[str, Any]:
        """As a cohort's folder holds it: by the names of the command's options."""
        return {_STORED_AS.get(key, key): value for key, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Job":
        values: Any = {f.name: stored[_STORED_AS.get(f.name, f.name)] for f in fields(cls)}
        return cls(**values | {k: tuple(v) for k, v in values.items() if isinstance(v, list)})

    def all_parameters(self) -> dict[str, dict[str, Any]]:
        """By method, with the defaults filled in."""
        return {
            name: asdict(as_parameters(find_method(name), self.parameters.get(name)))
            for name in self.methods
        }

    def load(
        self, source: Source, side: Side | str | None = None, progress: Progress = silent
    ) -> Series:
        return load_series(source, self.series, self.echo, self.spacing_mm, progress, side)

    def prepare(
        self, series: Series, reference: Source | None, edits_folder: Path | None, **earlier: Any
    ) -> Study:
        """A study with this job's models and the reference. `earlier` work goes to `Study`."""
        owner = None if edits_folder is None else SHARED_OWNER
        models: Any = {"model": self.model, "shape_model": self.shape_model}
        study = Study(series, owner=owner, edits_folder=edits_folder, **models, **earlier)
        if reference is not None:
            study.set_reference(
                load_reference(
                    reference,
                    study.series,
                    self.mapping,
                    labelled_slices=self.labelled_slices,
                )
            )
        return study

    def run(
        self,
        source: Source,
        reference: Source | None = None,
        side: Side | str | None = None,
        progress: Progress = silent,
        edits_folder: Path | None = None,
    ) -> Study:
        """Load and segment. Corrections saved in `edits_folder` come back with their methods."""
        started = time.perf_counter()
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(load_model, Path(self.model) if self.model else None)
            series = self.load(source, side, portion(progress, 0, 0.15))
            study = self.prepare(series, reference, edits_folder)
            study.seconds["load"] = time.perf_counter() - started
            meanwhile.submit(lambda: study.series.voxel_hash)
            study.run_all(self.methods, self.parameters, self.region, portion(progress, 0.15, 1))
        study.restore()
        return study
