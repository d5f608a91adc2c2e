"""Time each loader, method, edit, measure and export at several sizes. `speed.py` runs this."""

import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image
from speed_tools import print_table, resampled, size_of

import cartcore
from cartcore.io import exports
from cartcore.io.dicom.writer import dicom_datasets
from cartcore.io.exports.dicom_seg import dicom_seg_bytes
from cartcore.io.exports.overlays import overlay_png_bytes
from cartcore.io.tables.writing import csv_bytes, xlsx_bytes
from cartcore.measure.agreement import compare
from cartcore.methods.registry import METHODS
from cartcore.report.html import render_report
from cartcore.segmentation import Cartilage
from cartcore.simulate.knee import simulate_knee
from cartcore.study import TRACING
from cartcore.study.archive import study_bytes

SIMULATED_SIZES = {(24, 384, 384): (4.0, 0.42, 0.42), (160, 384, 384): (0.7, 0.365, 0.365)}
LARGEST = (400, 1024, 1024)


def write_dicom_folder(series, folder):
    folder.mkdir()
    for number, image in enumerate(dicom_datasets(series)):
        image.save_as(folder / f"{number}.dcm", enforce_file_format=True)


def write_inputs(series, folder):
    """The series in each format, by the format's name."""
    write_dicom_folder(series, folder / "dicom")
    with zipfile.ZipFile(
        folder / "dicom.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as packed:
        for path in (folder / "dicom").iterdir():
            packed.write(path, path.name)
    (folder / "pictures").mkdir()
    for number, plane in enumerate(series.voxels):
        picture = Image.fromarray(plane.astype(np.uint16))
        picture.save(folder / "pictures" / f"{number}.png", compress_level=1)
    (folder / "knee.nii.gz").write_bytes(exports.image_nifti_bytes(series))
    volume = sitk.ReadImage(folder / "knee.nii.gz", sitk.sitkInt16)
    for key in volume.GetMetaDataKeys():
        volume.EraseMetaData(key)
    for name in "knee.nrrd", "knee.mha":
        sitk.WriteImage(volume, folder / name)
    return {
        "DICOM folder": folder / "dicom",
        "DICOM zip": folder / "dicom.zip",
        "NIfTI, gzipped": folder / "knee.nii.gz",
        "NRRD": folder / "knee.nrrd",
        "MetaImage": folder / "knee.mha",
        "PNG stack": folder / "pictures",
    }


def time_features(series, truth, folder):
    """Seconds by feature, from one call each."""
    spent = {}

    def timed(name, work, *arguments, **options):
        started = time.perf_counter()
        result = work(*arguments, **options)
        spent[name] = time.perf_counter() - started
        return result

    for name, path in write_inputs(series, folder).items():
        timed(f"Load {name}", cartcore.load, path, spacing_mm=series.spacing_mm)
    series = cartcore.load(folder / "dicom")
    study = cartcore.Study(series, owner="benchmark", edits_folder=folder)
    unet = timed("`unet`, with the locator", study.run, "unet")
    for name in [name for name in METHODS if name != "unet"]:
        timed(f"`{name}`", cartcore.Study(series, located=study.located).run, name)
    study.run("bssm")
    index = int(np.argmax(unet.mask(Cartilage.TIBIAL).sum(axis=(1, 2))))
    timed("Preview one slice of `bssm`", study.preview, "bssm", index, {"edge_operator": "prewitt"})
    timed("Save an edited slice", study.edit_slice, "unet", index, truth.labels[index])
    timed("Areas after the edit", study.areas)
    for traced in index - 2, index + 2:
        study.edit_slice(TRACING, traced, truth.labels[traced])
    timed("Fill in three slices", study.fill_between, TRACING)
    study.revert(TRACING)
    study.revert("unet")
    timed("Quality flags", study.flags)
    timed("Morphometry", lambda: study.morphometry("unet").table)
    timed("Compare with a reference", lambda: compare(unet, truth).records)
    mask = timed("Export NIfTI", exports.nifti_bytes, unet, series)
    timed("Load a label map", cartcore.load_labels, ("unet.nii.gz", mask), series)
    timed("Export .seg.nrrd", exports.seg_nrrd_bytes, unet, series)
    timed("Export DICOM SEG", dicom_seg_bytes, unet, series)
    timed("Export one PNG overlay", overlay_png_bytes, series, unet, index)
    timed("Export areas as CSV", csv_bytes, study.areas())
    timed("Export areas as xlsx", xlsx_bytes, {"areas": study.areas()})
    saved = timed("Save a study file", study_bytes, study)
    timed("Open a study file", cartcore.open_study, saved)
    study.set_reference(truth)
    timed("Report of two methods, with a reference", render_report, study)
    return spent


def print_features(knee, seed, small, largest):
    def timed(series, truth):
        with tempfile.TemporaryDirectory() as folder:
            return time_features(series, truth, Path(folder))

    columns = {}
    for shape, spacing_mm in ({} if small else SIMULATED_SIZES).items():
        other = simulate_knee(seed, shape=shape, spacing_mm=spacing_mm)
        if not columns:
            timed(other.series, other.truth)  # imports and compiles
        columns[shape] = timed(other.series, other.truth)
    columns[knee.series.grid.shape] = timed(knee.series, knee.truth)
    if largest:
        columns[LARGEST] = timed(*resampled(knee.series, knee.truth, LARGEST))
    shapes = sorted(columns, key=np.prod)
    print_table(
        ["Seconds", *map(size_of, shapes)],
        [
            [name, *(f"{columns[shape][name]:.3f}" for shape in shapes)]
            for name in columns[shapes[0]]
        ],
    )
