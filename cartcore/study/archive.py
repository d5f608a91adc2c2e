"""A whole study as one file: a zip of JSON and plain arrays. docs/study-file.md describes it."""

import hashlib
import io
import json
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore import __version__
from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.geometry import as_stated, grid_from_json, grid_to_json
from cartcore.io.sources.limits import check_shape
from cartcore.io.tables.areas import read_area_table
from cartcore.io.tables.writing import csv_bytes
from cartcore.locate.locator import Located
from cartcore.methods.registry import find_method
from cartcore.parameters import Region
from cartcore.segmentation import Cartilage, Labels, Provenance, Segmentation
from cartcore.series import Grid, Series, Side
from cartcore.study.edits import TRACING, Edits
from cartcore.study.marks import Marks
from cartcore.study.measures import REFERENCE
from cartcore.study.models import NETWORK_FILE, SHAPES_FILE, kept_model
from cartcore.study.results import Result
from cartcore.study.store import Key, Store, store_path
from cartcore.study.study import Study
from cartcore.tables import as_frame
from cartcore.threads import thread_count
from cartcore.tissues import BONES, CARTILAGES, Label, only

SUFFIX = ".cartcore"
FORMAT = 2
MAX_JSON_BYTES = 50_000_000
MAX_MODEL_BYTES = 100_000_000

_MODELS = (NETWORK_FILE, SHAPES_FILE)
_ANATOMY = ("anatomy/bones", "anatomy/articular", "anatomy/fibula", "anatomy/network")
_FORMAT_1 = {"settled": CARTILAGES, "filled": ()}
_PARSING = threading.Lock()
"""NumPy reads a header with `ast`, which in Python 3.11 can fail on two threads at once."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ArithmeticError)
_WRONG_CONTENT = (LookupError, TypeError, ValueError, AttributeError)


def study_bytes(study: Study) -> bytes:
    """The image, bones, results, edits and reference. Nothing from a header that is free text.

    The user's own models go with it, so that it gives the same results on another machine.
    """
    series, edits = study.series, study.edits
    arrays = {"voxels": _compact(series.voxels)}
    arrays |= {f"results/{name}": study.automatic(name).labels for name in study.results}
    edited = {target: edits.slices(target) for target in edits.targets()}
    for target, slices in edited.items():
        arrays[f"edits/{target}"] = np.stack([marks.over(None) for marks in slices.values()])
    if located := study.located:
        arrays |= {
            "anatomy/bones": located.anatomy.bones,
            "anatomy/articular": located.anatomy.articular.view(np.uint8),
            "anatomy/fibula": located.anatomy.fibula.view(np.uint8),
            "anatomy/network": located.network_labels,
        }
    if reference := study.reference_labels:
        arrays[REFERENCE] = reference.labels
    content = {
        "format": FORMAT,
        "version": __version__,
        "grid": grid_to_json(series.grid),
        "source_grid": series.source_grid and grid_to_json(series.source_grid),
        "series": {
            "number": series.number,
            "echo": series.echo,
            "side": series.side,
            "slice_thickness_mm": series.slice_thickness_mm,
            "simulated": series.simulated,
            "notes": series.notes,
        },
        "side_override": study.side_override,
        "located": bool(located),
        "model_hash": study.model_hash,
        "results": {name: result.record() for name, result in study.results.items()},
        "edits": {target: list(slices) for target, slices in edited.items()},
        "edited_tissues": {
            target: {
                index: {"settled": sorted(marks.settled), "filled": sorted(marks.filled)}
                for index, marks in slices.items()
            }
            for target, slices in edited.items()
        },
        "settings": {name: study.request(name).record() for name in edits.methods()},
        "clicks": _by_method_and_slice(study, "clicks"),
        "start_contours": _by_method_and_slice(study, "contours"),
        "reference": reference
        and {
            "cartilages": reference.cartilages,
            "slices": np.flatnonzero(reference.slice_is_labelled).tolist(),
            "slices_by_cartilage": {
                part: np.flatnonzero(at).tolist()
                for part, at in reference.slices_by_cartilage.items()
            },
        },
        "reference_areas": None
        if study.reference_areas is None
        else json.loads(study.reference_areas.to_json(orient="records")),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("study.json", json.dumps(content, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.ascontiguousarray(array), version=(1, 0))
        for name, path in zip(_MODELS, (study.model, study.shape_model), strict=True):
            if path and path.is_file():
                archive.write(path, f"models/{name}")
    return buffer.getvalue()


def _compact(voxels: NDArray[np.float32]) -> NDArray[Any]:
    """As 16-bit whole numbers, if that loses nothing."""
    whole = voxels.clip(0, 65535).astype("<u2")
    return whole if np.array_equal(whole, voxels) else voxels


def open_study(source: Path | str | bytes, owner: str | None = None) -> Study:
    """Open a study file.

    Parameters
    ----------
    source : path or bytes
    owner : str, optional
        Further edits are then saved under this file's own name space, so that neither they nor the
        owner's other work on the same series is overwritten by opening it. Where all work on
        a method or on the tracing has been discarded since, the file's own comes back.

    Returns
    -------
    Study
        With its results as they were stored.

    Examples
    --------
    >>> cartcore.save_study(study, "knee.cartcore")
    >>> list(cartcore.open_study("knee.cartcore").results)
    ['unet']
    """
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise InputError(f"The study file cannot be read: {error.strerror}.") from None
    if owner is not None:
        owner = f"{owner}/{hashlib.sha256(data).hexdigest()}"
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            saved = _read_study(archive)
    except InputError:
        raise
    except (*_DAMAGE, *_WRONG_CONTENT):
        raise InputError(
            "This is not a CartCore study file, or it is damaged. Save or copy it again."
        ) from None
    if owner is not None:
        _save_edits_from_now_on(saved, owner)
    return saved


def _save_edits_from_now_on(study: Study, owner: str) -> None:
    store = Store(store_path(study.series, owner))
    with store.writing() as changes:
        continued = Edits(store, study.series.grid.shape[1:]).worked_on()
        changes |= {key: None for key in store.records if key.target not in ("", *continued)}
        changes |= {
            key: value
            for key, value in study.edits.store.records.items()
            if key.target not in continued and (key.target or key not in store.records)
        }
    study.edits.store = store


def _read_study(archive: zipfile.ZipFile) -> Study:
    if archive.getinfo("study.json").file_size > MAX_JSON_BYTES:
        raise ValueError("study.json is too large")
    content = json.loads(archive.read("study.json"))
    if content["format"] > FORMAT:
        raise InputError("This study file is of a newer format. Update CartCore to open it.")
    grid, source_grid = _read_grid(content["grid"]), content["source_grid"]
    header = content["series"]
    names = [f"results/{find_method(name).name}" for name in content["results"]]
    names += _ANATOMY if content["located"] else ()
    with ThreadPoolExecutor(thread_count()) as pool:
        image = pool.submit(_read_array, archive, "voxels", grid.shape, np.float32, "<u2", "<f4")
        read = pool.map(lambda name: _read_labels(archive, name, grid.shape), names)
        voxels, maps = image.result(), dict(zip(names, read, strict=True))
    series = Series(
        voxels,
        grid,
        source_grid and _read_grid(source_grid),
        number=header["number"] and int(header["number"]),
        description="Saved study",
        echo=header["echo"] and int(header["echo"]),
        side=header["side"] and Side(header["side"]),
        slice_thickness_mm=header["slice_thickness_mm"] and float(header["slice_thickness_mm"]),
        simulated=bool(header["simulated"]),
        notes=tuple(map(str, header.get("notes", ()))),
    )
    if not np.isfinite(series.voxels).all():
        raise ValueError("voxels are not finite")
    located = None
    if content["located"]:
        bones, articular, fibula, network = (maps[name] for name in _ANATOMY)
        located = Located(Anatomy(grid, only(bones, BONES), articular > 0, fibula > 0), network)
    results = {
        name: Result.from_record(name, maps[f"results/{name}"], grid, record, content)
        for name, record in content["results"].items()
    }
    model, shape_model = (_read_model(archive, name) for name in _MODELS)
    study = Study(
        series,
        model=model,
        shape_model=shape_model,
        located=located,
        model_hash=content["model_hash"],
        results=results,
    )
    _read_edits(archive, content, study)
    _read_reference(archive, content, study)
    for name, result in study.results.items():
        if result.shape_model_hash and not shape_model:  # Format 1 left the model out.
            study.keep_as_stored(name)
    return study


def _read_model(archive: zipfile.ZipFile, name: str) -> Path | None:
    if f"models/{name}" not in archive.namelist():
        return None
    if archive.getinfo(f"models/{name}").file_size > MAX_MODEL_BYTES:
        raise ValueError(f"{name} is too large")
    return kept_model(archive.read(f"models/{name}"), name)


def _read_edits(archive: zipfile.ZipFile, content: dict[str, Any], study: Study) -> None:
    slices, rows, columns = study.series.grid.shape

    def index(value: Any) -> int:
        return range(slices).index(int(value))

    for target, listed in content["edits"].items():
        name = target if target == TRACING else find_method(target).name
        indices = sorted({index(value) for value in listed})
        planes = _read_labels(archive, f"edits/{name}", (len(indices), rows, columns))
        marked = {}
        for i, plane in zip(indices, planes, strict=True):
            tissues = (
                content["edited_tissues"][name][str(i)] if content["format"] > 1 else _FORMAT_1
            )
            settled, filled = (frozenset(map(Label, tissues[key])) for key in ("settled", "filled"))
            marked[i] = Marks((rows, columns), plane, settled, filled)
        study.edits.replace_slices(name, marked)
    for name, by_slice in content["clicks"].items():
        for value, plates in by_slice.items():
            study.edits.set_clicks(find_method(name).name, index(value), plates)
    for name, by_slice in content["start_contours"].items():
        for value, contours in by_slice.items():
            study.edits.set_start_contours(find_method(name).name, index(value), contours)
    for name, record in content["settings"].items():
        request = {"parameters": dict(record["parameters"]), "region": Region(record["region"])}
        study.edits.write(Key("settings", find_method(name).name), request)
    study.side_override = content["side_override"]


def _read_reference(archive: zipfile.ZipFile, content: dict[str, Any], study: Study) -> None:
    grid = study.series.grid
    if record := content["reference"]:
        among = partial(np.isin, np.arange(grid.shape[0]))
        labelled, fewer = among(record["slices"]), record.get("slices_by_cartilage", {})
        study.set_reference(
            Segmentation(
                _read_labels(archive, REFERENCE, grid.shape),
                grid,
                REFERENCE,
                Provenance.IMPORTED,
                tuple(map(Cartilage, record["cartilages"])),
                None if labelled.all() else labelled,
                slices_by_cartilage={Cartilage(part): among(at) for part, at in fewer.items()},
            )
        )
    elif content["reference_areas"]:
        # Through the reader of users' tables, which checks every cell.
        table = csv_bytes(as_frame(content["reference_areas"]))
        study.set_reference(read_area_table(("study.csv", table)))


def _read_array(
    archive: zipfile.ZipFile, name: str, shape: tuple[int, ...], as_type: type, *types: str
) -> NDArray[Any]:
    """The header is checked before memory is taken, which `np.load` would not do."""
    with archive.open(f"{name}.npy") as entry:
        np.lib.format.read_magic(entry)
        with _PARSING:
            stored_shape, by_columns, dtype = np.lib.format.read_array_header_1_0(entry)
        if stored_shape != shape or by_columns or dtype.str not in types:
            raise ValueError(f"{name} has another shape or type")
        # Slice by slice and in place, since whole copies would cost more than the unpacking.
        array: NDArray[Any] = np.empty(shape, as_type)
        for plane in array:
            packed = entry.read(plane.size * dtype.itemsize)
            plane[...] = np.frombuffer(packed, dtype).reshape(plane.shape)
        return array


def _read_labels(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> Labels:
    labels = _read_array(archive, name, shape, np.uint8, "|u1")
    if labels.max() > max(Label):
        raise ValueError(f"{name} holds unknown labels")
    return labels


def _read_grid(record: dict[str, Any]) -> Grid:
    grid = grid_from_json(record)
    check_shape(grid.shape, "The study file")
    for affine in grid.affine_lps, as_stated(grid).affine_lps:
        if not np.isfinite(affine).all() or not np.linalg.det(affine):
            raise ValueError("the grid is degenerate")
    return grid


def _by_method_and_slice(study: Study, kind: str) -> dict[str, dict[int, Any]]:
    edits = study.edits
    return {
        name: {
            index: json.loads(value) for index, value in edits.store.by_slice(kind, name).items()
        }
        for name in edits.targets(kind)
    }
