"""One knee: its series, what the methods found, and what the user made of that."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.locate.locator import Located, locate
from cartcore.locate.model import model_hash
from cartcore.locate.orientation import orient_by_anatomy
from cartcore.measure.agreement import Comparison, compare
from cartcore.measure.areas import area_columns, volume_columns
from cartcore.measure.footprint import Footprint, as_footprint
from cartcore.memo import Memo
from cartcore.methods.interface import Scene
from cartcore.methods.registry import find_method
from cartcore.parameters import Region
from cartcore.progress import Progress, portion, shares, silent
from cartcore.quality.flags import Flag, quality_flags
from cartcore.segmentation import Labels, Mask, Segmentation
from cartcore.series import Series, Side
from cartcore.study.corrections import apply_edits, checked_stroke
from cartcore.study.edits import TRACING, Edits
from cartcore.study.filling import fill_gaps
from cartcore.study.results import (
    GivenParameters,
    Request,
    Result,
    as_parameters,
    compute_result,
    digest_inputs,
    find_cartilage,
    over_bones,
)
from cartcore.study.store import Key, Store, store_path
from cartcore.tables import DataFrame, as_frame

if TYPE_CHECKING:
    from cartcore.measure.morphometry import Morphometry

REFERENCE = "reference"


class Study:
    """One knee: what was asked for, and its results, edits and reference.

    The study alone changes its state, and decides which results are stale. Segmentations are never
    changed in place: one that is the same object is unchanged.

    Parameters
    ----------
    series : Series
        The scan. One that does not say which way is up is turned upright by its anatomy.
    model, shape_model : path, optional
        Files from `cartcore train`, in place of the shipped weights and shape model.
    owner : str, optional
        With an owner, edits are saved as they are made, and found again by a study of the same
        series and owner.
    edits_folder : Path, optional
        Keeps those edits somewhere other than the user's data folder.
    located, model_hash, results : optional
        Earlier work to start from: the locator's result, the SHA-256 of its weights, and a
        `Result` for each method.

    Examples
    --------
    >>> study = cartcore.Study(series)
    >>> study.choose_methods(["unet"])
    >>> study.is_stale("unet")
    True
    >>> study.update()
    >>> list(study.results), study.is_stale("unet")
    (['unet'], False)
    """

    def __init__(
        self,
        series: Series,
        *,
        model: Path | str | None = None,
        shape_model: Path | str | None = None,
        owner: str | None = None,
        edits_folder: Path | None = None,
        located: Located | None = None,
        model_hash: str | None = None,
        results: Mapping[str, Result] | None = None,
    ) -> None:
        self.series = series if series.orientation_known else orient_by_anatomy(series)
        self.seconds: dict[str, float] = {}
        self.reference_labels: Segmentation | None = None
        self.reference_areas: DataFrame | None = None
        store = Store(None if owner is None else store_path(self.series, owner, edits_folder))
        self.edits = Edits(store, self.series.grid.shape[1:])
        self._running = threading.RLock()
        self.use_model(model)
        self.use_shape_model(shape_model)
        self._located, self._model_hash = located, model_hash
        self._results = dict(results or {})
        self._chosen = tuple(self._results)
        self._requests: dict[str, Request] = {}
        earlier = filter(None, map(self._as_run_before, self.methods))
        self._region = next((Region(each["region"]) for each in earlier), Region.BAND)

    @property
    def model(self) -> Path | None:
        return self._model

    @property
    def model_hash(self) -> str | None:
        return self._model_hash

    @property
    def shape_model(self) -> Path | None:
        return self._shape_model

    @property
    def located(self) -> Located | None:
        return self._located

    @property
    def region(self) -> Region:
        """Where a method searches unless it was asked to search elsewhere."""
        return self._region

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods that were chosen or run, and any that hold the user's work."""
        edited = (target for target in self.edits.worked_on() if target != TRACING)
        return tuple(dict.fromkeys((*self._chosen, *edited)))

    @property
    def results(self) -> Mapping[str, Result]:
        """The latest result of each of `methods` that has run, stale or not."""
        wanted = self.methods
        return MappingProxyType({name: r for name, r in self._results.items() if name in wanted})

    def use_model(self, model: Path | str | None) -> None:
        """Change to fine-tuned weights, or back. Results are forgotten; choices and edits stay."""
        with self._running:
            self._model = Path(model) if model else None
            self._located, self._model_hash, self._results, self._memo = None, None, {}, Memo()
            self._refusals: dict[tuple[str, str], str] = {}

    def use_shape_model(self, shape_model: Path | str | None) -> None:
        """Change to a fitted shape model, or back. The results that took one become stale."""
        self._shape_model = Path(shape_model) if shape_model else None

    def choose_methods(self, methods: Iterable[str]) -> None:
        """Say which methods are wanted. The others' results are kept in case they come back."""
        self._chosen = tuple(find_method(name).name for name in methods)

    def choose_region(self, region: Region | str) -> None:
        """Have every method search the "band" or the "box"."""
        self._region = Region(region)
        for name in {*self.methods, *self._results, *self._requests}:
            self._requests[name] = replace(self.request(name), region=self._region)

    def choose_parameters(self, method: str, parameters: GivenParameters) -> None:
        """Set a method's parameters, without running it. Those not given take their defaults."""
        chosen = as_parameters(find_method(method), parameters)
        self._requests[method] = replace(self.request(method), parameters=chosen)

    def request(self, method: str) -> Request:
        """How the method is to run: as last asked, else as it ran before, else by default."""
        if method in self._requests:
            return self._requests[method]
        kind = find_method(method).parameters
        before = self._as_run_before(method) or {"parameters": {}, "region": self._region}
        values = {key: value for key, value in before["parameters"].items() if key in kind.specs()}
        return Request(kind.from_values(values), Region(before["region"]))

    def is_stale(self, method: str) -> bool:
        """Whether `update` would run the method. One that was refused waits for a change."""
        inputs, result = self._inputs(method), self._results.get(method)
        return (not result or result.inputs != inputs) and (method, inputs) not in self._refusals

    def refusal(self, method: str) -> str | None:
        """Why `update` could not run the method as it is now asked for."""
        return self._refusals.get((method, self._inputs(method)))

    def update(self, methods: Sequence[str] | None = None, progress: Progress = silent) -> None:
        """Run the stale ones of these methods, or of all. A refusal stops only its own method."""
        stale = list(filter(self.is_stale, self.methods if methods is None else methods))
        for name, share in shares(stale, progress):
            try:
                self._compute(name, share)
            except InputError as refusal:
                for stopped in [name] if self._located else stale:
                    self._refusals[stopped, self._inputs(stopped)] = str(refusal)
                if not self._located:
                    return

    def run(
        self,
        method: str,
        parameters: GivenParameters = None,
        region: Region | str = Region.BAND,
        progress: Progress = silent,
    ) -> Segmentation:
        """Ask for one method, and run it unless its result is up to date.

        Parameters
        ----------
        method : str
            A name that `cartcore methods` lists.
        parameters : mapping, optional
            Values by name, in millimetres where they are lengths. The rest take their defaults.
        region : {"band", "box"}
            Where the method searches.
        progress : callable, optional
            Takes the fraction done and the step's name.

        Returns
        -------
        Segmentation
            The automatic result, with `labels` of shape (slices, rows, columns).

        Examples
        --------
        >>> study.run("unet").labels.shape == study.series.voxels.shape
        True
        """
        self.run_all([method], {method: parameters}, region, progress)
        return self.automatic(method)

    def run_all(
        self,
        methods: Sequence[str],
        parameters: Mapping[str, GivenParameters] | None = None,
        region: Region | str = Region.BAND,
        progress: Progress = silent,
    ) -> None:
        """`run` for several methods, with parameters by method."""
        self._requests |= {
            name: Request(
                as_parameters(find_method(name), (parameters or {}).get(name)), Region(region)
            )
            for name in methods
        }
        for name, share in shares(methods, progress):
            self._compute(name, share)

    def restore(self, progress: Progress = silent) -> None:
        """Run the methods that have saved edits but no result, as they ran when edited."""
        unrun = [name for name in self.edits.worked_on() if name not in (TRACING, *self._results)]
        for name, share in shares(unrun, progress):
            self._compute(name, share)

    def locate(self, progress: Progress = silent) -> Located:
        """Find the bones, once."""
        with self._running:
            if self._located is None:
                started = time.perf_counter()
                self._located = locate(self.series, progress, self._model)
                self._model_hash = model_hash(self._model)
                self.seconds["locate"] = time.perf_counter() - started
            return self._located

    @property
    def anatomy(self) -> Anatomy:
        return self.locate().anatomy

    def scene(self, method: str, request: Request | None = None) -> Scene:
        """What the method may see: the reference only if its parameters ask for it."""
        entry, request, located = (
            find_method(method),
            request or self.request(method),
            self.locate(),
        )
        uses_reference = getattr(request.parameters, "uses_reference", False)
        return Scene(
            self.series,
            located.anatomy,
            request.region,
            reference=self.reference if uses_reference else None,
            clicks=self.edits.clicks(method),
            start_contours=self.edits.start_contours(method),
            shape_model=self._shape_model if entry.takes_shape_model else None,
            network_labels=located.network_labels if entry.is_network else None,
            memo=self._memo,
        )

    def preview(
        self,
        method: str,
        index: int,
        parameters: GivenParameters = None,
        region: Region | str = Region.BAND,
    ) -> Labels:
        """One slice's labels, (rows, columns) and without bones. No result or choice changes."""
        entry = find_method(method)
        request = Request(as_parameters(entry, parameters), Region(region))
        with self._running:
            scene = replace(self.scene(method, request), slices=(index,))
            return find_cartilage(entry, scene, request.parameters, silent)[index].copy()

    def provisional(self, method: str, index: int) -> Segmentation | None:
        """What to show while a method is stale: its last result, with one slice up to date."""
        if method not in self._results:
            return None
        shown, request = self.current(method), self.request(method)
        if not self.is_stale(method) or index in self.edits.slice_indices(method):
            return shown
        try:
            plane = self.preview(method, index, request.parameters, request.region)
        except InputError:
            return shown  # the full run that follows reports it
        labels = shown.labels.copy()
        labels[index] = over_bones(plane, self.anatomy.bones[index])
        return replace(shown, labels=labels)

    def automatic(self, method: str) -> Segmentation:
        """The method's own result, which edits never change."""
        if method not in self._results:
            raise InputError(f"There is no result of {method!r} yet. Run that method first.")
        return self._results[method].segmentation

    def current(self, target: str) -> Segmentation:
        """A method's corrected result if it has edits, else its automatic one; or the tracing."""
        under = None if target == TRACING else self.automatic(target)
        records = [self.edits.store.by_slice(kind, target) for kind in ("slice", "tissues")]
        if under and not records[0]:
            return under
        bones = self.located.anatomy.bones if self.located else None
        return self._memo.value(
            ("edited", target),
            (under, records, bones is None),
            lambda: apply_edits(
                self.edits.slices(target, under.labels if under else None),
                under,
                self.series.grid,
                bones,
            ),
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

    def set_reference(self, reference: Segmentation | DataFrame | None) -> None:
        """A label map on the series' grid, a table of areas, or None to remove either."""
        if not isinstance(reference, Segmentation):
            self.reference_labels, self.reference_areas = None, reference
            return
        if not reference.grid.matches(self.series.grid):
            raise InputError("The reference is on another grid. Load it onto this series first.")
        self.reference_labels, self.reference_areas = (
            replace(reference, name=REFERENCE, corrects=None),
            None,
        )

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
        self._save_request(target)

    def revert(self, target: str, indices: Sequence[int] | None = None) -> None:
        """Drop the edits of these slices, or of all. Traced slices become unlabelled again."""
        self.edits.drop_slices(target, indices)

    def fill_between(
        self, target: str, first: int | None = None, last: int | None = None
    ) -> list[int]:
        """Interpolate the unedited slices between edited ones, and return their indices.

        `first` and `last` limit the range, and count as edited.
        """

        filled = fill_gaps(self.current(target), self.edits.slice_indices(target), first, last)
        self.edit_slices(target, {index: (plane, None) for index, plane in filled.items()})
        return list(filled)

    def refresh(self) -> bool:
        """Take in edits made in other tabs or processes, and say whether there were any."""
        before = self.edits.store.revision
        self.edits.store.refresh()
        return self.edits.store.revision != before

    def areas(self) -> DataFrame:
        """`areas.csv`: method, slice, position_mm, cartilage, pixels, area_mm2."""
        return as_frame(area_columns(self.segmentations().values()))

    def volumes(self) -> DataFrame:
        """`volumes.csv`: method, cartilage, volume_mm3."""
        return as_frame(volume_columns(self.segmentations().values()))

    def morphometry(self, name: str) -> "Morphometry":
        """Thickness and areas by region, of the segmentation with this name."""
        from cartcore.measure.morphometry import measure_morphometry

        segmentation, side = self.segmentation(name), self.side
        fibula = self.located.anatomy.fibula if self.located else None
        measured = self._memo.value(
            ("morphometry", name),
            (segmentation, fibula is None),
            lambda: measure_morphometry(segmentation, fibula=fibula),
        )
        return self._memo.value(("sided", name), (measured, side), lambda: measured.with_side(side))

    def footprint(self, name: str) -> Footprint:
        """Of the segmentation with this name, or of the reference even if that is a table."""
        table = self.reference_areas if name == REFERENCE else None
        source = self.segmentation(name) if table is None else table
        # The source is kept so that its id stays its own: tables cannot be compared with `!=`.
        return self._memo.value(
            ("footprint", name),
            id(source),
            lambda: (as_footprint(source, self.series.grid), source),
        )[0]

    def against_reference(self) -> tuple[list[Footprint], Footprint | None]:
        """Every segmentation but the reference, and the reference if there is one."""
        labels = self.reference if self.reference_areas is None else None
        found = [
            self.footprint(n) for n, each in self.segmentations().items() if each is not labels
        ]
        has_reference = labels or self.reference_areas is not None
        return found, self.footprint(REFERENCE) if has_reference else None

    def comparisons(self) -> list[Comparison]:
        """Each result, automatic and corrected, against the reference if there is one."""
        results, reference = self.against_reference()
        return [compare(each, reference) for each in results if reference]

    def flags(self) -> list[Flag]:
        """Reasons to look again at the current results."""
        current = [self.footprint(self.current(name).name) for name in self.results]
        find = partial(quality_flags, self.series, self.anatomy, current) if current else list
        return self._memo.value("flags", current, find)

    def _compute(self, method: str, progress: Progress) -> None:
        with self._running:
            share = 0.0 if self._located else 0.6
            self.locate(portion(progress, 0, share))
            request, known = self.request(method), self._results.get(method)
            scene, parameters = self.scene(method, request), request.parameters
            if known is None or known.inputs != digest_inputs(scene, parameters):
                rest = portion(progress, share, 1)
                result = compute_result(
                    find_method(method), scene, parameters, self._model_hash, rest
                )
                self._results = self._results | {method: result}
                self._save_request(method)
            self._requests.setdefault(method, request)
            self._chosen = tuple(dict.fromkeys((*self._chosen, method)))

    def _inputs(self, method: str) -> str:
        request = self.request(method)
        return (
            digest_inputs(self.scene(method, request), request.parameters) if self._located else ""
        )

    def _as_run_before(self, method: str) -> dict[str, Any] | None:
        result = self._results.get(method)
        return result.record() if result else self.edits.read(Key("settings", method))

    def _save_request(self, method: str) -> None:
        """Beside a method's edits, so that the result under them can be made again."""
        if (result := self._results.get(method)) and method in self.edits.worked_on():
            request = {"parameters": result.parameters, "region": result.region}
            self.edits.write(Key("settings", method), request)
