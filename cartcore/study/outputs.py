"""The files that a study's results become: the same from the dashboard, a command or a cohort."""

import hashlib
import json
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cartcore import __version__
from cartcore.errors import InputError
from cartcore.io import exports
from cartcore.io.exports.overlays import overlay_png_bytes
from cartcore.io.sources.atomic import write_files
from cartcore.io.tables.writing import csv_bytes, xlsx_bytes
from cartcore.measure.areas import area_columns, volume_columns
from cartcore.methods.titles import method_of
from cartcore.segmentation import Segmentation
from cartcore.study.edits import TRACING, cartilage_only
from cartcore.study.results import file_hash
from cartcore.study.study import Study
from cartcore.threads import thread_count

if TYPE_CHECKING:
    from pandas import DataFrame

    from cartcore.measure.agreement import Comparison

FORMATS = ("nrrd", "dicom-seg", "png", "xlsx", "morphometry", "study")
"""What can be written besides the NIfTI masks, `areas.csv`, `volumes.csv` and `run.json`."""
RUN_FILE = "run.json"


def output_files(
    study: Study, formats: Collection[str] = (), extra: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """Contents by file name. `run.json` comes last, and lists the others with `extra`."""
    require_formats(formats)
    started = time.perf_counter()
    found = list(study.segmentations().values())
    with ThreadPoolExecutor(thread_count()) as pool:
        mask_files = pool.map(lambda each: _mask_files(study, each, formats), found)
        tables: dict[str, Any] = {"areas": area_columns(found), "volumes": volume_columns(found)}
        record = run_record(study)
        files = {name: content for each in mask_files for name, content in each.items()}
    if compared := comparisons(study):
        from cartcore.measure.agreement import agreement_table

        tables["agreement"] = agreement_table(compared)
    if "morphometry" in formats and found:
        tables["morphometry"] = morphometry_table(study)
        record["morphometry_notes"] = morphometry_notes(study)
    files |= {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    if "xlsx" in formats:
        files["tables.xlsx"] = xlsx_bytes(tables)
    if "study" in formats:
        from cartcore.study.archive import SUFFIX, study_bytes

        files[f"study{SUFFIX}"] = study_bytes(study)
    files |= extra or {}
    record["seconds"]["export"] = round(time.perf_counter() - started, 3)
    record["files"] = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return files | {RUN_FILE: json.dumps(record, indent=2).encode()}


def write_outputs(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write `output_files`, and remove what an earlier run wrote that nobody has changed since."""
    stale = [
        name
        for name, digest in written_earlier(folder).items()
        if name not in files
        and (path := (folder / name).resolve()).is_relative_to(folder.resolve())
        and path.is_file()
        and file_hash(path) == digest
    ]
    write_files(folder, files, remove=stale)


def written_earlier(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file that the last run wrote here, by name."""
    try:
        return dict(json.loads((folder / RUN_FILE).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def run_record(study: Study) -> dict[str, Any]:
    """`run.json`: what was done to which voxels. It holds no path and no identity."""
    series = study.series
    seconds = study.seconds | {name: result.seconds for name, result in study.results.items()}
    return {
        "version": __version__,
        "voxel_hash": series.voxel_hash,
        "series": {
            "number": series.number,
            "echo": series.echo,
            "shape": [int(size) for size in series.grid.shape],
            "spacing_mm": [round(step_mm, 6) for step_mm in series.spacing_mm],
            "side": study.side,
            "simulated": series.simulated,
            "notes": series.notes,
        },
        "model_hash": study.model_hash,
        "methods": {
            name: {
                "parameters": result.parameters,
                "region": result.region,
                "shape_model_hash": result.shape_model_hash,
                "clicked_slices": _numbers(
                    {*study.edits.clicks(name), *study.edits.start_contours(name)}
                ),
                "corrected_slices": _numbers(study.edits.slice_indices(name)),
            }
            for name, result in study.results.items()
        },
        "traced_slices": _numbers(study.edits.slice_indices(TRACING)),
        "provenance": {name: each.provenance for name, each in study.segmentations().items()},
        "seconds": {step: round(spent, 3) for step, spent in seconds.items()},
        "flags": [asdict(flag) for flag in study.flags()],
    }


def comparisons(study: Study) -> "list[Comparison]":
    """Each result, automatic and corrected, against the reference if there is one."""
    reference = study.reference if study.reference_areas is None else study.reference_areas
    if reference is None:
        return []
    from cartcore.measure.agreement import compare
    from cartcore.measure.footprint import as_footprint

    footprint = as_footprint(reference, study.series.grid)
    found = study.segmentations().values()
    return [compare(each, footprint) for each in found if each is not reference]


def morphometry_table(study: Study) -> "DataFrame":
    """The morphometry of every segmentation, whose name is in a last column, `method`."""
    from pandas import concat

    tables = [study.morphometry(name).table.assign(method=name) for name in study.segmentations()]
    return concat(tables, ignore_index=True)


def morphometry_notes(study: Study) -> list[str]:
    """Why any measure is empty or doubtful, each reason once."""
    notes = (note for name in study.segmentations() for note in study.morphometry(name).notes)
    return list(dict.fromkeys(notes))


def training_files(study: Study, target: str, name: str | None = None) -> dict[str, bytes]:
    """A corrected result or the tracing, with its image, in the layout of `cartcore train`.

    The files are named after the voxels' hash unless given a `name`, so that many knees unpack
    into one folder.
    """
    labels = study.current(method_of(target))
    if not labels.cartilages:
        raise InputError("Nothing is traced yet. Draw some cartilage first.")
    name = name or f"knee-{study.series.voxel_hash[:12]}"
    return {
        f"images/{name}.nii.gz": exports.image_nifti_bytes(study.series),
        f"labels/{name}.nii.gz": exports.nifti_bytes(labels, study.series),
    }


def overlay_files(study: Study, found: Segmentation) -> dict[str, bytes]:
    """A picture of each slice that holds cartilage."""
    return {
        f"overlays/{found.name}-{index + 1:03}.png": overlay_png_bytes(study.series, found, index)
        for index, plane in enumerate(found.labels)
        if cartilage_only(plane).any()
    }


def require_formats(formats: Collection[str]) -> None:
    if unknown := sorted(set(formats) - set(FORMATS)):
        raise InputError(f"There is no export {unknown[0]!r}. Choose from {', '.join(FORMATS)}.")


def _mask_files(study: Study, found: Segmentation, formats: Collection[str]) -> dict[str, bytes]:
    series, name = study.series, found.name
    files = {f"{name}.nii.gz": exports.nifti_bytes(found, series)}
    if "nrrd" in formats:
        files[f"{name}.seg.nrrd"] = exports.seg_nrrd_bytes(found, series)
    if "dicom-seg" in formats:
        from cartcore.io.exports.dicom_seg import dicom_seg_bytes

        files[f"{name}.dcm"] = dicom_seg_bytes(found, series)
    if "png" in formats:
        files |= overlay_files(study, found)
    return files


def _numbers(indices: Collection[int]) -> list[int]:
    return sorted(index + 1 for index in indices)
