"""One knee: its series, what the methods found, and what the user made of that."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.locate.locator import Located, locate
from cartcore.locate.model import model_hash
from cartcore.measure.areas import area_table, volume_table
from cartcore.methods.interface import Scene
from cartcore.methods.registry import find_method
from cartcore.progress import Progress, portion, silent
from cartcore.quality.flags import Flag, quality_flags
from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.series import Series, Side
from cartcore.study.corrections import apply_edits, checked_stroke
from cartcore.study.edits import TRACING, Edits
from cartcore.study.results import (
    Result,
    Settings,
    as_parameters,
    compute_result,
    digest_inputs,
    find_cartilage,
    require_region,
)
from cartcore.study.store import Key, Store, store_path

if TYPE_CHECKING:
    from pandas import DataFrame

    from cartcore.measure.morphometry import Morphometry

REFERENCE = "reference"

Value = TypeVar("Value")


class Study:
    """One knee with its results, edits and reference.

    `model` is a file of fine-tuned weights, and `located` stands in for the locator. With an
    `owner`, edits are saved as they are made, and found again by a study of the same series and
    owner; `edits_folder` keeps them somewhere other than the user's data folder. Segmentations
    are never changed in place: one that is the same object is unchanged.
    """

    def __init__(
        self,
        series: Series,
        *,
        model: Path | str | None = None,
        owner: str | None = None,
        edits_folder: Path | None = None,
        located: Located | None = None,
    ) -> None:
        if not series.orientation_known:
            from cartcore.locate.orientation import orient_by_anatomy

            series = orient_by_anatomy(series)
        self.series = series
        self.model = Path(model) if model else None
        self.model_hash: str | None = None
        self.shape_model: Path | None = None
        self.located = located
        self.results: dict[str, Result] = {}
        self.seconds: dict[str, float] = {}
        self.reference_labels: Segmentation | None = None
        self.reference_areas: DataFrame | None = None
        store = Store(None if owner is None else store_path(series, owner, edits_folder))
        self.edits = Edits(store, series.grid.shape[1:])
        self._shared_steps: dict[Hashable, Any] = {}
        self._cache: dict[Hashable, tuple[Any, Any]] = {}
        self._running = threading.RLock()

    def locate(self, progress: Progress = silent) -> Located:
        """Find the bones, once."""
        with self._running:
            if self.located is None:
                started = time.perf_counter()
                self.located = locate(self.series, progress, self.model)
                self.model_hash = model_hash(self.model)
                self.seconds["locate"] = time.perf_counter() - started
            return self.located

    def use_model(self, model: Path | str | None) -> None:
        """Change to fine-tuned weights, or back. Results are forgotten, and edits kept."""
        with self._running:
            self.model = Path(model) if model else None
            self.located, self.results, self._shared_steps, self._cache = None, {}, {}, {}

    @property
    def anatomy(self) -> Anatomy:
        return self.locate().anatomy

    def scene(self, method: str, parameters: Settings = None, region: str = "band") -> Scene:
        """What the method may see: the reference only if its parameters ask for it."""
        entry = find_method(method)
        require_region(region)
        uses_reference = getattr(as_parameters(entry, parameters), "uses_reference", False)
        located = self.locate()
        return Scene(
            self.series,
            located.anatomy,
            region,
            reference=self.reference if uses_reference else None,
            clicks=self.edits.clicks(method),
            start_contours=self.edits.start_contours(method),
            shape_model=self.shape_model if entry.clicks else None,
            network_labels=located.network_labels if entry.is_network else None,
            shared_steps=self._shared_steps,
        )

    def run(
        self,
        method: str,
        parameters: Settings = None,
        region: str = "band",
        progress: Progress = silent,
    ) -> Segmentation:
        """The method's automatic result, computed only if something it depends on has changed."""
        entry = find_method(method)
        chosen = as_parameters(entry, parameters)
        with self._running:
            share = 0.0 if self.located else 0.6
            self.locate(portion(progress, 0, share))
            scene = self.scene(method, chosen, region)
            known = self.results.get(method)
            if known is None or known.inputs != digest_inputs(scene, chosen):
                result = compute_result(entry, scene, chosen, portion(progress, share, 1))
                self.results = self.results | {method: result}
                self._remember_settings(method)
            return self.results[method].segmentation

    def run_all(
        self,
        methods: Sequence[str],
        parameters: Mapping[str, Settings] | None = None,
        region: str = "band",
        progress: Progress = silent,
    ) -> None:
        """Run several methods, with parameters by method."""
        chosen = {
            name: as_parameters(find_method(name), (parameters or {}).get(name)) for name in methods
        }
        share = 0.0 if self.located else 0.4
        self.locate(portion(progress, 0, share))
        for name, (start, end) in zip(
            chosen, pairwise(np.linspace(share, 1, len(chosen) + 1)), strict=True
        ):
            self.run(name, chosen[name], region, portion(progress, start, end))

    def preview(
        self, method: str, index: int, parameters: Settings = None, region: str = "band"
    ) -> Labels:
        """One slice's cartilage labels with these parameters. No result changes."""
        entry = find_method(method)
        chosen = as_parameters(entry, parameters)
        with self._running:
            scene = replace(self.scene(method, chosen, region), slices=(index,))
            return find_cartilage(entry, scene, chosen, silent)[index].copy()

    def automatic(self, method: str) -> Segmentation:
        if method not in self.results:
            raise InputError(f"There is no result of {method!r} yet. Run that method first.")
        return self.results[method].segmentation

    def current(self, target: str) -> Segmentation:
        """A method's corrected result if it has edits, else its automatic one; or the tracing."""
        under = None if target == TRACING else self.automatic(target)
        records = self.edits.store.by_slice("slice", target)
        if under and not records:
            return under
        bones = self.located.anatomy.bones if self.located else None
        return self._cached(
            ("edited", target),
            (under, records, bones is None),
            lambda: apply_edits(self.edits.slices(target), under, self.series.grid, bones),
        )

    def segmentations(self) -> dict[str, Segmentation]:
        """By name: each automatic result, `METHOD-corrected` beside it, and `tracing`."""
        found = [
            version
            for name in self.results
            for version in (self.automatic(name), self.current(name))
        ]
        return {each.name: each for each in (*found, self.tracing) if each}

    def segmentation(self, name: str) -> Segmentation:
        """One of `segmentations()`, or `reference`."""
        found = self.reference if name == REFERENCE else self.segmentations().get(name)
        return found or self.automatic(name)

    @property
    def tracing(self) -> Segmentation | None:
        return self.current(TRACING) if self.edits.slice_indices(TRACING) else None

    @property
    def reference(self) -> Segmentation | None:
        """The label map that was set, or else the tracing."""
        return self.reference_labels or self.tracing

    def set_reference(self, reference: "Segmentation | DataFrame | None") -> None:
        """A label map on the series' grid, a table of areas, or None to remove either."""
        if not isinstance(reference, Segmentation):
            self.reference_labels, self.reference_areas = None, reference
            return
        if not reference.grid.matches(self.series.grid):
            raise InputError("The reference is on another grid. Load it onto this series first.")
        self.reference_labels, self.reference_areas = replace(reference, name=REFERENCE), None

    @property
    def side_override(self) -> Side | None:
        chosen = self.edits.read(Key("side"))
        return Side(chosen) if chosen else None

    @side_override.setter
    def side_override(self, side: Side | str | None) -> None:
        self.edits.write(Key("side"), side and Side(side))

    @property
    def side(self) -> Side | None:
        """The user's choice, else the header's. None leaves it to the anatomy."""
        return self.side_override or self.series.side

    def edit_slice(
        self, target: str, index: int, labels: Labels, changed: Mask | None = None
    ) -> None:
        """Save one slice of a method's correction, or of the tracing. Bones are ignored.

        Only the `changed` pixels are written: by default, those that differ from `current`.
        """
        self.edit_slices(target, {index: (labels, changed)})

    def edit_slices(self, target: str, planes: Mapping[int, tuple[Labels, Mask | None]]) -> None:
        """`edit_slice` for several slices, which are saved together or not at all."""
        current = self.current(target)
        strokes = {index: checked_stroke(current, index, *drawn) for index, drawn in planes.items()}
        automatic = None if target == TRACING else self.automatic(target).labels
        self.edits.write_slices(target, strokes, automatic)
        self._remember_settings(target)

    def revert(self, target: str, indices: Sequence[int] | None = None) -> None:
        """Drop the edits of these slices, or of all. Traced slices become unlabelled again."""
        self.edits.drop_slices(target, indices)

    def fill_between(
        self, target: str, first: int | None = None, last: int | None = None
    ) -> list[int]:
        """Interpolate the unedited slices between edited ones, and return their indices.

        `first` and `last` limit the range, and count as edited.
        """
        from cartcore.study.filling import fill_gaps

        filled = fill_gaps(self.current(target), self.edits.slice_indices(target), first, last)
        self.edit_slices(target, {index: (plane, None) for index, plane in filled.items()})
        return list(filled)

    def refresh(self) -> bool:
        """Take in edits made in other tabs or processes, and say whether there were any."""
        before = self.edits.store.revision
        self.edits.store.refresh()
        return self.edits.store.revision != before

    def methods_to_restore(self) -> list[str]:
        """Methods that have saved edits or clicks, but no result in this study yet."""
        saved = self.edits.targets("slice", "clicks", "contours")
        return [name for name in saved if name != TRACING and name not in self.results]

    def restore(self, progress: Progress = silent) -> None:
        """Run those methods as they were run when they were edited."""
        for name in self.methods_to_restore():
            saved = self.edits.read(Key("settings", name)) or {"parameters": {}, "region": "band"}
            known = find_method(name).parameters.settings()
            values = {key: value for key, value in saved["parameters"].items() if key in known}
            self.run(name, values, saved["region"], progress)

    def areas(self) -> "DataFrame":
        """`areas.csv`: method, slice, position_mm, cartilage, pixels, area_mm2."""
        return self._table(area_table)

    def volumes(self) -> "DataFrame":
        """`volumes.csv`: method, cartilage, volume_mm3."""
        return self._table(volume_table)

    def morphometry(self, name: str) -> "Morphometry":
        """Thickness and areas by region, of the segmentation with this name."""
        from cartcore.measure.morphometry import measure_morphometry

        segmentation, side = self.segmentation(name), self.side
        fibula = self.located.anatomy.fibula if self.located else None
        measured = self._cached(
            ("morphometry", name),
            (segmentation, fibula is None),
            lambda: measure_morphometry(segmentation, fibula=fibula),
        )
        return self._cached(("sided", name), (measured, side), lambda: measured.with_side(side))

    def flags(self) -> list[Flag]:
        """Reasons to look again at the current results."""
        current = [self.current(name) for name in self.results]
        if not current:
            return []
        return self._cached(
            "flags", current, lambda: quality_flags(self.series, self.anatomy, current)
        )

    def _table(self, tabulate: Callable[[Iterable[Segmentation]], "DataFrame"]) -> "DataFrame":
        found = list(self.segmentations().values())
        return self._cached(tabulate, found, lambda: tabulate(found)).copy()

    def _cached(self, key: Hashable, inputs: Any, compute: Callable[[], Value]) -> Value:
        entry = self._cache.get(key)
        if entry is None or entry[0] != inputs:
            entry = self._cache[key] = inputs, compute()
        value: Value = entry[1]
        return value

    def _remember_settings(self, method: str) -> None:
        if method in self.results and method in self.edits.targets("slice", "clicks", "contours"):
            result = self.results[method]
            settings = {"parameters": result.parameters, "region": result.region}
            self.edits.write(Key("settings", method), settings)
