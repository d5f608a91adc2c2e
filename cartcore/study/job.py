"""The whole job from a scan's files to its results, as `segment` and `batch` both do it."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from cartcore.errors import InputError
from cartcore.io.labels import parse_mapping
from cartcore.io.labels.references import load_reference
from cartcore.io.scans import Catalogue, Source, open_input
from cartcore.locate.model import load_model
from cartcore.methods.cheong.shape_model import load_shape_model
from cartcore.methods.registry import DEFAULT_METHODS, find_method
from cartcore.progress import Progress, portion, silent
from cartcore.series import Series, Side, Spacing
from cartcore.study.outputs import require_formats
from cartcore.study.results import as_parameters, require_region
from cartcore.study.study import Study

SHARED_OWNER = ""
"""Edits in a folder of their own belong to all who may open that folder."""


@dataclass(frozen=True)
class Job:
    """Every choice that is the same for all knees. A wrong one is refused before any work.

    `parameters` are by method, `mapping` and `traced_slices` say how to read the reference, and
    `formats` are those of `output_files`.
    """

    methods: tuple[str, ...] = DEFAULT_METHODS
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    region: str = "band"
    series: int | None = None
    echo: int | None = None
    spacing_mm: Spacing | None = None
    model: str | None = None
    shape_model: str | None = None
    mapping: str | None = None
    traced_slices: str = "detect"
    formats: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.methods:
            raise InputError(f"No method is named. Give some, as in {','.join(DEFAULT_METHODS)}.")
        self.all_parameters()
        if idle := sorted(set(self.parameters) - set(self.methods)):
            raise InputError(
                f"Parameters are given for {idle[0]!r}, which is not among the methods."
            )
        require_region(self.region)
        require_formats(self.formats)
        if self.mapping:
            parse_mapping(self.mapping)
        if self.model:
            load_model(Path(self.model))
        if self.shape_model:
            load_shape_model(Path(self.shape_model))

    def all_parameters(self) -> dict[str, dict[str, Any]]:
        """By method, with the defaults filled in."""
        return {
            name: asdict(as_parameters(find_method(name), self.parameters.get(name)))
            for name in self.methods
        }

    def load(self, source: Source, side: Side | None = None, progress: Progress = silent) -> Series:
        """`side` picks a knee out of an input that has both, and overrules the header."""
        catalogue = open_input(source, portion(progress, 0, 0.2))
        if side and self.series is None and {e.side for e in catalogue.series} >= set(Side):
            catalogue = Catalogue([e.stack for e in catalogue.series if e.side in (side, None)])
        series = catalogue.load(self.series, self.echo, self.spacing_mm, portion(progress, 0.2, 1))
        if side and series.side and side != series.side:
            note = f"Taken as a {side} knee, as given, though the header says {series.side}."
            series = replace(series, notes=(*series.notes, note))
        return replace(series, side=side or series.side)

    def prepare(
        self, series: Series, reference: Source | None = None, edits_folder: Path | None = None
    ) -> Study:
        """A study with this job's models and the reference, on which nothing has run."""
        owner = None if edits_folder is None else SHARED_OWNER
        study = Study(series, model=self.model, owner=owner, edits_folder=edits_folder)
        study.shape_model = Path(self.shape_model) if self.shape_model else None
        if reference is not None:
            mapping = parse_mapping(self.mapping) if self.mapping else None
            study.set_reference(
                load_reference(reference, study.series, mapping, labelled_slices=self.traced_slices)
            )
        return study

    def run(
        self,
        source: Source,
        reference: Source | None = None,
        side: Side | None = None,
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
