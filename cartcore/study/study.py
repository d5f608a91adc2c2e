"""One knee: its series, what the methods found, and what the user made of that."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.locate.locator import Located, locate
from cartcore.locate.model import load_model, model_hash
from cartcore.locate.orientation import orient_by_anatomy
from cartcore.memo import Memo
from cartcore.methods.interface import Scene
from cartcore.methods.registry import find_method
from cartcore.parameters import Region
from cartcore.progress import Progress, portion, shares, silent
from cartcore.segmentation import Labels, Segmentation
from cartcore.series import Series, Side
from cartcore.study.corrections import apply_edits
from cartcore.study.editing import Editing
from cartcore.study.edits import SLICE_RECORDS, TRACING, Edits
from cartcore.study.measures import REFERENCE, Measures
from cartcore.study.requests import Request, Requests
from cartcore.study.results import (
    GivenParameters,
    Result,
    as_parameters,
    compute_result,
    digest_inputs,
    find_cartilage,
    over_bones,
)
from cartcore.study.store import Key, Store, store_path
from cartcore.tables import DataFrame

_MODELS = Key("models")
_TAUGHT = "uses_reference"


class Study(Editing, Measures):
    """One knee: what was asked for, and its results, edits and reference.

    The study alone changes its state, and decides which results are stale. Segmentations are never
    changed in place: one that is the same object is unchanged.

    Parameters
    ----------
    series : Series
        The scan. One that does not say which way is up is turned upright by its anatomy.
    model, shape_model : path, optional
        Files from `cartcore train`, in place of the shipped weights and shape model. By default,
        those with which the owner's saved edits were made.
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
        self.edits = Edits(store, self.series.grid.shape[1:], self._made_with)
        self._saves_models = edits_folder is None
        saved = self.edits.read(_MODELS) or (None, None)
        self._model, self._shape_model = (
            Path(given) if given else Path(kept) if kept and Path(kept).is_file() else None
            for given, kept in zip((model, shape_model), saved, strict=True)
        )
        self._running = threading.RLock()
        self.forget_results()
        self._located, self._model_hash = located, model_hash
        self._results = dict(results or {})
        self._chosen = tuple(self._results)
        self._requests = Requests(self.edits, self._results)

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
    def region(self) -> Region | None:
        """Where the methods search. None if they were not all asked to search the same."""
        free = (name for name in self.methods if not find_method(name).region)
        regions = {self.request(name).region for name in free} or {self._requests.region}
        return regions.pop() if len(regions) == 1 else None

    @property
    def methods(self) -> tuple[str, ...]:
        """The methods that were chosen or run, and any that hold the user's work."""
        return tuple(dict.fromkeys((*self._chosen, *self.edits.methods())))

    @property
    def results(self) -> Mapping[str, Result]:
        """The latest result of each of `methods` that has run, stale or not."""
        wanted = self.methods
        return MappingProxyType({name: r for name, r in self._results.items() if name in wanted})

    def forget_results(self) -> None:
        """Have everything run anew, as for results of another version. Choices and edits stay."""
        with self._running:
            self._located, self._model_hash, self._results, self._memo = None, None, {}, Memo()
            self._refusals: dict[str, tuple[str, str]] = {}

    def use_model(self, model: Path | str | None) -> None:
        """Change to fine-tuned weights, or back, and forget the results of the others."""
        if model:
            load_model(Path(model))  # A wrong file is refused while all is still as it was.
        with self._running:
            self._model = Path(model) if model else None
            self.forget_results()
        self._save_models()

    def use_shape_model(self, shape_model: Path | str | None) -> None:
        """Change to a fitted shape model, or back. The results that took one become stale."""
        self._shape_model = Path(shape_model) if shape_model else None
        self._save_models()

    def choose_methods(self, methods: Iterable[str]) -> None:
        """Say which methods are wanted. The others' results are kept in case they come back."""
        self._chosen = tuple(dict.fromkeys(find_method(name).name for name in methods))

    def choose_region(self, region: Region | str) -> None:
        """Have every method search the "band" or the "box"."""
        self._requests.search(Region(region))

    def choose_parameters(self, method: str, parameters: GivenParameters) -> None:
        """Set a method's parameters, without running it. Those not given take their defaults."""
        chosen = as_parameters(find_method(method), parameters)
        self._requests[method] = replace(self.request(method), parameters=chosen)

    def request(self, method: str) -> Request:
        """How the method is to run: as last asked, else as it ran before, else by default."""
        return self._requests[method]

    def is_stale(self, method: str) -> bool:
        """Whether `update` would run the method. One that was refused waits for a change."""
        return not (self._is_current(method) or self.refusal(method))

    def refusal(self, method: str) -> str | None:
        """Why `update` could not run the method as it is now asked for."""
        inputs, reason = self._refusals.get(method, (None, None))
        return reason if reason and inputs == self._inputs(method) else None

    def update(self, methods: Sequence[str] | None = None, progress: Progress = silent) -> None:
        """Run the stale ones of these methods, or of all. It adds none to `methods`.

        A refusal stops only its own method, which then has no result.
        """
        stale = list(filter(self.is_stale, self.methods if methods is None else methods))
        for name, share in shares(stale, progress):
            try:
                self._compute(name, share)
            except InputError as refusal:
                stopped = [name] if self._located else stale
                self._refusals |= {each: (self._inputs(each), str(refusal)) for each in stopped}
                self._withdraw(stopped)
                if not self._located:
                    return

    def keep_as_stored(self, method: str) -> None:
        """Take a result as up to date, though something that made it is no longer to be had."""
        result = self._results[method]
        self._results[method] = replace(result, inputs=self._inputs(method, result.parameters))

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
        asked = {
            name: as_parameters(find_method(name), (parameters or {}).get(name)) for name in methods
        }
        for name, share in shares(methods, progress):
            self._requests[name] = Request(asked[name], Region(region))
            self._compute(name, share)
            self.choose_methods([*self._chosen, name])

    def restore(self, progress: Progress = silent) -> None:
        """`update` the methods that have saved edits but no result, so that the edits show."""
        self.update([name for name in self.edits.methods() if name not in self._results], progress)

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
        uses_reference = getattr(request.parameters, _TAUGHT, False)
        return Scene(
            self.series,
            located.anatomy,
            entry.region or request.region,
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
        records = [self.edits.store.by_slice(kind, target) for kind in SLICE_RECORDS]
        if under and not records[0]:
            return under
        bones = self.located.anatomy.bones if self.located else None
        return self._memo.value(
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

    def set_reference(self, reference: Segmentation | DataFrame | None) -> None:
        """A label map on the series' grid, a table of areas, or None to remove either.

        A result that was trained on the reference before this one is dropped.
        """
        if not isinstance(reference, Segmentation):
            self.reference_labels, self.reference_areas = None, reference
        elif reference.grid.matches(self.series.grid):
            labels = replace(reference, name=REFERENCE, corrects=None)
            self.reference_labels, self.reference_areas = labels, None
        else:
            raise InputError("The reference is on another grid. Load it onto this series first.")
        if self._located:
            taught = [name for name, r in self._results.items() if r.parameters.get(_TAUGHT)]
            self._withdraw([name for name in taught if not self._is_current(name)])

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

    def refresh(self) -> bool:
        """Take in edits made in other tabs or processes, and say whether there were any."""
        with self._running:
            before = self.edits.store.revision
            self.edits.store.refresh()
            return self.edits.store.revision != before

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """With every tab's edits and no stale result, and held so for as long as the block."""
        with self._running:
            self.refresh()
            self.update()
            yield

    def _compute(self, method: str, progress: Progress) -> None:
        with self._running:
            share = 0.0 if self._located else 0.6
            self.locate(portion(progress, 0, share))
            if not self._is_current(method):
                request, rest = self.request(method), portion(progress, share, 1)
                scene = self.scene(method, request)
                result = compute_result(
                    find_method(method), scene, request.parameters, self._model_hash, rest
                )
                self._results = self._results | {method: result}

    def _is_current(self, method: str) -> bool:
        result = self._results.get(method)
        if result is None or result.inputs == self._inputs(method):
            return result is not None
        # Another version may have had other parameters, which is no reason to run it again.
        is_as_asked = Request.from_record(method, result.record()) == self.request(method)
        return is_as_asked and result.inputs == self._inputs(method, result.parameters)

    def _inputs(self, method: str, parameters: Mapping[str, Any] | None = None) -> str:
        values = asdict(self.request(method).parameters) if parameters is None else parameters
        return digest_inputs(self.scene(method), values) if self._located else ""

    def _withdraw(self, methods: Collection[str]) -> None:
        self._results = {name: r for name, r in self._results.items() if name not in methods}

    def _made_with(self, method: str) -> dict[Key, Any]:
        return {Key("settings", method): self.request(method).record()} | self._own_models()

    def _own_models(self) -> dict[Key, Any]:
        """Nothing for edits in a folder of their own: a cohort names its models itself."""
        paths = [path and str(path.resolve()) for path in (self._model, self._shape_model)]
        return {_MODELS: paths if any(paths) else None} if self._saves_models else {}

    def _save_models(self) -> None:
        if self.edits.methods():
            for key, value in self._own_models().items():
                self.edits.write(key, value)
