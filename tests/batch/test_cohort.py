"""Resuming, redoing and correcting, with the work done in this process to save starting workers."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from filelock import FileLock

import cartcore
from cartcore.batch import Job, cohort, read_cohort, run_cohort
from cartcore.batch.review import open_knee, update_edited_knees, update_knee
from cartcore.batch.table import thumbnail_path
from cartcore.errors import InputError
from cartcore.io.exports import image_nifti_bytes
from cartcore.locate.locator import Located
from cartcore.segmentation import Cartilage
from tests.study.conftest import paint

UNET = Job(("unet",))


@pytest.fixture
def worked_on(monkeypatch, knee):
    """Lists the knees worked on. The truth stands in for the network; `fatal` kills its worker."""
    names = []

    def run_here(work, tasks, jobs):
        for task in tasks:
            names.append(task.knee.name)
            yield task, None if task.knee.subject == "fatal" else work(task)

    monkeypatch.setenv("CARTCORE_THREADS", "1")
    monkeypatch.setattr(cohort, "run_locally", run_here)
    located = Located(knee.anatomy, knee.truth.labels)
    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: located)
    return names


@pytest.fixture
def manifest(scan_files, tmp_path):
    def write(*rows):
        for name in "a", "b", "truth":
            if not (copy := tmp_path / f"{name}.nii.gz").exists():
                shutil.copy(scan_files / f"{'scan' if name != 'truth' else name}.nii.gz", copy)
        (tmp_path / "knees.csv").write_text("\n".join(["subject,visit,side,path,reference", *rows]))
        return tmp_path / "knees.csv"

    return write


def test_failures_are_recorded_and_the_rest_go_on(manifest, worked_on, knee, tmp_path):
    rows = "fatal,0,,a.nii.gz,", "<i>gone,0,,gone.zip,", "007,01,L,a.nii.gz,truth.nii.gz"
    status = run_cohort(manifest(*rows), tmp_path / "out", UNET)
    assert worked_on == ["fatal_0", "i-gone_0", "007_01_left", "fatal_0"]
    assert set(status.failures) == {"fatal_0", "i-gone_0"}
    table = read_cohort(tmp_path / "out")
    assert table.status.tolist() == ["failed", "failed", "ok", "ok", "ok"]
    assert "worker died" in table.reason[0]
    assert "gone.zip" in table.reason[1]
    good = table.iloc[2]
    assert good[["subject", "visit", "side", "cartilage", "dice"]].tolist() == [
        "007",
        "01",
        "left",
        "femoral",
        1,
    ]
    true_mm3 = knee.truth.mask(Cartilage.FEMORAL).sum() * 2.8 * 0.45**2
    assert good.volume_mm3 == good.reference_volume_mm3 == pytest.approx(true_mm3)
    assert (
        thumbnail_path(tmp_path / "out", table, good.knee, "unet")
        .read_bytes()
        .startswith(b"\x89PNG")
    )
    assert 'src="007_01_left/thumbnail.png"' in (tmp_path / "out" / "thumbnails.html").read_text()


def test_only_what_changed_is_done_again(manifest, worked_on, tmp_path):
    out, both = tmp_path / "out", ("a,,,a.nii.gz,", "b,,,b.nii.gz,")

    def redone(rows=both, job=UNET):
        worked_on.clear()
        run_cohort(manifest(*rows), out, job)
        assert read_cohort(out).knee.tolist() == [row[0] for row in rows for _ in Cartilage]
        return "".join(worked_on)

    assert redone(both[:1]) == "a"
    assert redone() == "b"
    assert redone() == ""
    os.utime(tmp_path / "a.nii.gz", (0, 0))
    assert redone() == "a"
    (out / "b" / "unet.nii.gz").unlink()
    assert redone() == "b"
    assert redone(both[1:], Job(("unet",), region="box")) == "b"


def test_a_correction_updates_the_table_and_outlives_a_rerun(manifest, worked_on, tmp_path):
    out, knees = tmp_path / "out", manifest("a,,,a.nii.gz,")
    run_cohort(knees, out, UNET)
    study = open_knee(out, "a")
    assert not update_knee(out, "a", study)
    labels = study.current("unet").labels[9].copy()
    labels[:10, :10] = Cartilage.FEMORAL.label
    study.edit_slice("unet", 9, labels)
    assert update_knee(out, "a", study)
    for job in UNET, Job(("unet",), region="box"):
        run_cohort(knees, out, job)
        row = read_cohort(out).iloc[0]
        assert row.provenance == "corrected"
        assert row.volume_mm3 - row.automatic_volume_mm3 == pytest.approx(100 * 2.8 * 0.45**2)
        assert np.array_equal(
            cartcore.load_labels(out / "a" / "unet-corrected.nii.gz").labels[9], labels
        )
    assert worked_on == ["a", "a"]

    open_knee(out, "a").revert("unet")
    (tmp_path / "a.nii.gz").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="lacks the latest corrections of a"):
        update_edited_knees(out)
    (tmp_path / "moved").rename(tmp_path / "a.nii.gz")
    assert [update_edited_knees(out), update_edited_knees(out)] == [1, 0]
    assert set(read_cohort(out).provenance) == {"automatic"}
    assert not (out / "a" / "unet-corrected.nii.gz").exists()


def correct(out, knee, pixels=100):
    study = open_knee(out, knee)
    paint(study, "unet", 9, 0, slice(0, pixels))
    update_knee(out, knee, study)


def pixels_added(out):
    rows = read_cohort(out).query("cartilage == 'femoral'")
    added = (rows.volume_mm3 - rows.automatic_volume_mm3) / (2.8 * 0.45**2)
    return dict(zip(rows.subject, added.round(), strict=True))


@pytest.fixture
def other_scan(knee, tmp_path):
    brighter = replace(knee.series, voxels=knee.series.voxels + 1)
    (tmp_path / "other.nii.gz").write_bytes(image_nifti_bytes(brighter))


def test_a_correction_follows_its_scan_to_another_row(manifest, worked_on, other_scan, tmp_path):
    out = tmp_path / "out"
    run_cohort(manifest("a,,,a.nii.gz,", "b,,,other.nii.gz,"), out, UNET)
    correct(out, "a")
    for rows, expected in (
        (("a,,right,a.nii.gz,", "b,,,other.nii.gz,"), {"a": 100, "b": 0}),
        (("a,,right,other.nii.gz,", "b,,,a.nii.gz,"), {"a": 0, "b": 100}),
        (("a,,,a.nii.gz,",), {"a": 100}),
    ):
        status = run_cohort(manifest(*rows), out, UNET)
        assert pixels_added(out) == expected
        assert status.kept + status.done == status.total


def test_corrections_follow_moved_scans_of_any_subject(manifest, worked_on, other_scan, tmp_path):
    out = tmp_path / "out"
    run_cohort(manifest("膝,,,a.nii.gz,", "肘,,,other.nii.gz,"), out, UNET)
    for name, pixels in zip(read_cohort(out).knee.unique(), (10, 20), strict=True):
        correct(out, name, pixels)
    (tmp_path / "moved").mkdir()
    for name in "a.nii.gz", "other.nii.gz":
        (tmp_path / name).rename(tmp_path / "moved" / name)
    run_cohort(manifest("膝,,,moved/a.nii.gz,", "肘,,,moved/other.nii.gz,"), out, UNET)
    assert pixels_added(out) == {"膝": 10, "肘": 20}


def test_a_scan_that_is_listed_twice_keeps_its_corrections_apart(manifest, worked_on, tmp_path):
    out, knees = tmp_path / "out", manifest("a,,,a.nii.gz,", "b,,,a.nii.gz,")
    run_cohort(knees, out, UNET)
    correct(out, "a")
    run_cohort(knees, out, Job(("unet",), region="box"))
    assert pixels_added(out) == {"a": 100, "b": 0}


def test_a_knee_that_fails_by_its_own_clicks_can_be_mended(manifest, worked_on, tmp_path):
    out, knees, job = tmp_path / "out", manifest("a,,,a.nii.gz,"), Job(("unet", "asm"))
    run_cohort(knees, out, job)
    table = read_cohort(out)
    first, second = (thumbnail_path(out, table, "a", name).read_bytes() for name in job.methods)
    assert first != second
    open_knee(out, "a").edits.set_clicks("asm", 9, [np.array([[150, 100], [150, 101]])])
    assert "mm apart" in run_cohort(knees, out, job).failures["a"]
    open_knee(out, "a").edits.set_clicks("asm", 9, None)
    assert run_cohort(knees, out, job).failures == {}


def test_a_second_run_into_the_same_folder_is_refused(manifest, tmp_path):
    with FileLock(tmp_path / "out" / ".run.lock"), pytest.raises(InputError, match="Another run"):
        run_cohort(manifest("a,,,a.nii.gz,"), tmp_path / "out", UNET)


def test_results_never_go_into_a_scans_folder(manifest, tmp_path):
    (tmp_path / "dicom").mkdir()
    with pytest.raises(InputError, match="scans' own"):
        run_cohort(manifest("dicom,,,dicom,"), tmp_path, UNET)


def test_a_folder_that_holds_no_cohort_is_refused(tmp_path):
    for action in (lambda: read_cohort(tmp_path), lambda: open_knee(tmp_path, "a")):
        with pytest.raises(InputError, match="no cohort"):
            action()
