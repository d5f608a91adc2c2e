"""What CartCore 0.2.0 stored opens whole.

That version wrote the zip, from a simulated knee whose true labels stood in for the network's. In
the corner of one slice each, 4 × 5 pixels were painted in `unet`, in `bssm` and in the tracing.
`areas.csv` is its own table of that study, and FOLDER stands for where the scan lay.
"""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cartcore
from cartcore.batch import read_cohort
from cartcore.batch.review import open_knee, update_edited_knees, update_knee
from cartcore.batch.table import read_tasks
from cartcore.outputs import output_files
from tests.study.conftest import paint

PAINTED = {"unet": (4, 2), "bssm": (5, 4), "tracing": (6, 6)}
VOXEL_MM3 = 6 * 0.9**2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with zipfile.ZipFile(Path(__file__).with_name("written-by-0.2.0.zip")) as archive:
        archive.extractall(tmp_path)
    listing = tmp_path / "cohort" / "cohort.json"
    listing.write_text(listing.read_text().replace("FOLDER", tmp_path.as_posix()))
    located = cartcore.open_study(tmp_path / "study.cartcore").located
    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: located)
    monkeypatch.setenv("CARTCORE_DATA", str(tmp_path / "data"))
    return tmp_path


def assert_holds_the_work(study):
    for target, (index, label) in PAINTED.items():
        assert study.edits.slice_indices(target) == [index]
        assert (study.current(target).labels[index, :4, :5] == label).all()
    assert set(study.results) == {"unet", "bssm", "asm", "acmm"}
    bssm = study.results["bssm"]
    assert (bssm.parameters["edge_operator"], bssm.region) == ("prewitt", "box")
    assert study.edits.clicks("asm") == {3: ()}
    [(cartilage, points)] = study.edits.start_contours("acmm")[4]
    assert (cartilage, points[2].tolist()) == ("femoral", [66, 70])
    assert study.side == "left"


def test_a_study_file(folder):
    study = cartcore.open_study(folder / "study.cartcore")
    assert_holds_the_work(study)
    assert not any(map(study.is_stale, study.methods))
    np.testing.assert_array_equal(study.reference.labels, study.automatic("unet").labels)
    files = output_files(study)
    assert files["areas.csv"] == (folder / "areas.csv").read_bytes()
    stored = json.loads(zipfile.ZipFile(folder / "study.cartcore").read("study.json"))
    made_by = json.loads(files["run.json"])["methods"]["bssm"]
    assert (made_by["version"], made_by["model_hash"]) == ("0.2.0", stored["model_hash"])


def test_saved_edits(folder):
    study = cartcore.Study(cartcore.load(folder / "scan.nii.gz"), owner="local")
    study.restore()
    assert_holds_the_work(study)
    now, then = (
        pd.read_csv(io.BytesIO(table)).query("method in ('unet-corrected', 'tracing')").pixels
        for table in (output_files(study)["areas.csv"], (folder / "areas.csv").read_bytes())
    )
    assert now.tolist() == then.tolist()


def test_a_cohort(folder):
    cohort = folder / "cohort"
    before = read_cohort(cohort)
    [task] = read_tasks(cohort)
    assert (task.job.region, task.job.labelled_slices) == ("box", "all")
    assert update_edited_knees(cohort) == 0

    study = open_knee(cohort, "007_V00")
    assert (study.current("unet").labels[4, :4, :5] == 2).all()
    assert study.results["bssm"].version == "0.2.0"
    assert not any(map(study.is_stale, study.methods))
    paint(study, "unet", 9, slice(0, 2), slice(0, 5))
    assert update_knee(cohort, "007_V00", study)
    after = read_cohort(cohort)
    assert after.automatic_volume_mm3.equals(before.automatic_volume_mm3)
    gained_mm3 = (after.volume_mm3 - after.automatic_volume_mm3).tolist()
    assert gained_mm3 == pytest.approx([30 * VOXEL_MM3, 0, 0, 0, 0, 0], abs=0.01)
