import io
import json

import numpy as np
import pandas as pd
import pytest

import cartcore
from cartcore.anatomy.bones import Anatomy
from cartcore.formats import Format
from cartcore.io.dicom.writer import dicom_zip
from cartcore.io.scans import load_series
from cartcore.io.sources.atomic import write_files
from cartcore.locate.locator import Located
from cartcore.outputs import output_files, training_files
from cartcore.segmentation import Provenance
from cartcore.series import Grid, Series
from cartcore.study import TRACING, Study
from cartcore.training.examples import read_examples
from tests.study.conftest import new_study, paint, scenes

__all__ = ["new_study", "scenes"]


def test_every_export_says_which_result_it_holds(new_study):
    study = new_study()
    study.run("unet")
    paint(study, "unet", 10, slice(0, 10), slice(0, 10))
    study.edit_slice(TRACING, 10, study.current("unet").labels[10])
    files = output_files(study)
    record = json.loads(files["run.json"])
    names = {"unet": "automatic", "unet-corrected": "corrected", "tracing": "traced"}
    assert record["provenance"] == names
    assert record["methods"]["unet"]["corrected_slices"] == record["traced_slices"] == [11]
    assert set(pd.read_csv(io.BytesIO(files["volumes.csv"])).method) == set(names)
    for name, provenance in names.items():
        mask = cartcore.load_labels((f"{name}.nii.gz", files[f"{name}.nii.gz"]), study.series)
        assert mask.provenance is Provenance(provenance)
        assert np.array_equal(mask.labels, study.segmentation(name).labels)
    agreement = pd.read_csv(io.BytesIO(files["agreement.csv"])).set_index(["method", "cartilage"])
    assert agreement.dice["unet", "femoral"] < agreement.dice["unet-corrected", "femoral"] == 1
    assert set(agreement.slices_compared) == {1}


def test_a_rerun_removes_only_its_own_untouched_files(new_study, tmp_path):
    out, first, second = tmp_path / "out", new_study(), new_study()
    first.run_all(["bar", "tibial-bar"])
    cartcore.export(first, out, ["xlsx"])
    (out / "bssm.nii.gz").write_text("the user's own")
    (out / "tibial-bar.nii.gz").write_text("corrected in another program")
    second.run("unet")
    cartcore.export(second, out)
    assert {path.name for path in out.iterdir()} == {
        *("unet.nii.gz", "areas.csv", "volumes.csv", "run.json"),
        *("bssm.nii.gz", "tibial-bar.nii.gz"),
    }


def test_a_failed_export_leaves_the_earlier_one_whole(new_study, tmp_path):
    out, study = tmp_path / "out", new_study()
    study.run("bar")
    cartcore.export(study, out)
    before = {path: path.read_bytes() for path in out.iterdir()}
    study.run("bar", {"rows": 5})
    with pytest.raises(cartcore.InputError, match="DICOM"):
        cartcore.export(study, out, ["dicom-seg"])
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_corrections_are_exported_as_training_reads_them(new_study, knee, tmp_path):
    study = new_study()
    study.run("unet")
    paint(study, "unet", 10, 0, 0)
    write_files(tmp_path / "own", training_files(study, "unet"))
    [(series, labels)] = read_examples(tmp_path / "own")
    assert series.voxel_hash == knee.series.voxel_hash
    assert np.argwhere(labels.labels != knee.truth.labels).tolist() == [[10, 0, 0]]


@pytest.mark.parametrize("kind", list(Format))
def test_each_export_is_written_under_the_name_that_the_page_offers(knee, kind):
    slab = slice(8, 12)
    grid = Grid.sagittal(knee.truth.labels[slab].shape, knee.series.spacing_mm)
    series = load_series(("knee.zip", dicom_zip(Series(knee.series.voxels[slab], grid))))
    parts = knee.anatomy.bones, knee.anatomy.articular, knee.anatomy.fibula
    anatomy = Anatomy(series.grid, *(part[slab] for part in parts))
    study = Study(series, located=Located(anatomy, knee.truth.labels[slab]))
    study.run("unet")
    name = "overlays/unet-001.png" if kind is Format.PNG else kind.file.format("unet")
    assert output_files(study, [str(kind)])[name]
    assert (name in output_files(study)) == (kind is Format.NIFTI)
