"""The files that a study's results become: the same from the dashboard, a command or a cohort."""

import hashlib
import json
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from cartcore import __version__
from cartcore.errors import InputError
from cartcore.formats import Format, Subject
from cartcore.io import exports
from cartcore.io.exports.folder import RUN_FILE
from cartcore.io.tables.writing import Table, csv_bytes
from cartcore.measure.agreement import agreement_table
from cartcore.measure.areas import area_columns, volume_columns
from cartcore.segmentation import Segmentation
from cartcore.study.edits import TRACING
from cartcore.study.study import Study
from cartcore.tables import Columns
from cartcore.threads import thread_count


def output_files(
    study: Study, formats: Collection[str] = (), extra: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """Contents by file name: the NIfTI masks, the tables, `formats` and `extra`.

    `run.json` comes last, and lists the others.
    """
    started = time.perf_counter()
    chosen = dict.fromkeys([Format.NIFTI, *map(Format, formats)])
    found = list(study.segmentations().values())
    with ThreadPoolExecutor(thread_count()) as pool:
        by_result = [
            pool.submit(kind.files, each, study.series, name=each.name)
            for each in found
            for kind in chosen
            if kind.subject is Subject.RESULT
        ]
        tables: dict[str, Table] = {"areas": area_columns(found), "volumes": volume_columns(found)}
        record = run_record(study)
    files = {name: content for each in by_result for name, content in each.result().items()}
    if compared := study.comparisons():
        tables["agreement"] = agreement_table(compared)
    if Format.MORPHOMETRY in chosen and found:
        tables["morphometry"] = _morphometry_columns(study)
        record["morphometry_notes"] = morphometry_notes(study)
    files |= csv_files(tables)
    for kind in chosen:
        if kind.subject is not Subject.RESULT:
            files |= kind.files(tables if kind.subject is Subject.TABLES else study)
    files |= extra or {}
    record["seconds"]["export"] = round(time.perf_counter() - started, 3)
    record["files"] = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return files | {RUN_FILE: json.dumps(record, indent=2).encode()}


def csv_files(tables: Mapping[str, Table]) -> dict[str, bytes]:
    return {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}


def run_record(study: Study) -> dict[str, Any]:
    """`run.json`: what was done to which voxels. It holds no path and no identity."""
    series = study.series
    seconds = study.seconds | {name: result.seconds for name, result in study.results.items()}
    versions = {result.version for result in study.results.values()}
    return {
        "version": versions.pop() if len(versions) == 1 else __version__,
        "exported_by": __version__,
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
                "version": result.version,
                "model_hash": result.model_hash,
            }
            for name, result in study.results.items()
        },
        "traced_slices": _numbers(study.edits.slice_indices(TRACING)),
        "filled_slices": {
            name: {t.word: _numbers(at.nonzero()[0].tolist()) for t, at in filled.items()}
            for name, each in study.segmentations().items()
            if (filled := each.filled_slices)
        },
        "provenance": {name: each.provenance for name, each in study.segmentations().items()},
        "seconds": {step: round(spent, 3) for step, spent in seconds.items()},
        "flags": [asdict(flag) for flag in study.flags()],
    }


def _morphometry_columns(study: Study) -> Columns:
    """The morphometry of every segmentation, whose name is in a last column, `method`."""
    measured = {name: study.morphometry(name).columns for name in study.segmentations()}
    parts = [each | {"method": [name] * len(each["region"])} for name, each in measured.items()]
    return {key: [cell for part in parts for cell in part[key]] for key in parts[0]}


def morphometry_notes(study: Study) -> list[str]:
    """Why any measure is empty or doubtful, each reason once."""
    notes = (note for name in study.segmentations() for note in study.morphometry(name).notes)
    return list(dict.fromkeys(notes))


def training_files(study: Study, target: str) -> dict[str, bytes]:
    """A corrected result or the tracing, with its image, in the layout of `cartcore train`.

    The files are named after the voxels' hash, so that many knees unpack into one folder.
    """
    named = study.segmentations().get(target)
    labels = study.current(named.method if named else target)
    if not is_fit_to_train_on(labels):
        raise InputError(
            "No slice is traced for all the cartilage of the tracing. Draw what is missing, or "
            "mark slices as complete in the editor."
        )
    name = f"knee-{study.series.voxel_hash[:12]}"
    return {
        f"images/{name}.nii.gz": exports.image_nifti_bytes(study.series),
        f"labels/{name}.nii.gz": exports.nifti_bytes(labels, study.series),
    }


def is_fit_to_train_on(labels: Segmentation) -> bool:
    return bool(labels.cartilages and labels.slice_is_labelled_for(*labels.cartilages).any())


def _numbers(indices: Collection[int]) -> list[int]:
    return sorted(index + 1 for index in indices)
