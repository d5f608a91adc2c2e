import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from cartcore.batch.knees import find_knees
from cartcore.errors import InputError
from cartcore.io.dicom.writer import dicom_datasets, dicom_zip
from cartcore.job import Job
from cartcore.series import Grid, Series, Side

TINY = Series(np.ones((2, 8, 8), np.float32), Grid.sagittal((2, 8, 8), (2, 1, 1)))


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")


def write_series(folder, grey, side=None):
    """Each `grey` is another series of one study."""
    folder.mkdir(parents=True)
    for number, image in enumerate(
        dicom_datasets(replace(TINY, voxels=TINY.voxels * grey, side=side))
    ):
        image.StudyInstanceUID, image.SeriesNumber = "1.2.3", grey
        image.save_as(folder / str(number), enforce_file_format=True)


def described(source):
    return [(k.name, k.subject, k.visit, k.side) for k in find_knees(source).knees]


def test_a_tree_reads_as_subject_visit_and_side(tmp_path):
    touch(tmp_path, "s10/v0.nii.gz", "s2/v0/left.zip", "s2/v0/R.mhd", "s2/v0/R.raw", "s2/notes.txt")
    touch(tmp_path, "s10/v0_seg.nii.gz", ".hidden/a.zip", "s10/._v0.nii.gz", "broken/1.dcm")
    touch(tmp_path, *(f"pictures/{number}.png" for number in range(9)), "s2/screenshot.png")
    (tmp_path / "s2" / "loop").symlink_to(tmp_path)
    assert described(tmp_path) == [
        ("broken", "broken", "", None),
        ("pictures", "pictures", "", None),
        ("s2_v0_R", "s2", "v0", Side.RIGHT),
        ("s2_v0_left", "s2", "v0", Side.LEFT),
        ("s10_v0", "s10", "v0", None),
    ]
    assert find_knees(tmp_path).label_maps == [tmp_path / "s10" / "v0_seg.nii.gz"]


def test_our_own_results_in_the_tree_are_not_knees(tmp_path):
    touch(tmp_path, "a/scan.zip", "a/unet.nii.gz", "out/cohort.json", "out/a/unet.nii.gz")
    (tmp_path / "a" / "run.json").write_text('{"files": {"unet.nii.gz": ""}}')
    assert described(tmp_path) == [("a_scan", "a", "scan", None)]


def test_a_study_in_series_folders_is_one_knee_for_each_side(tmp_path):
    for grey, folder in enumerate(["one/v0/sag", "one/v0/cor"], start=1):
        write_series(tmp_path / folder, grey)
    write_series(tmp_path / "both/v0/a", 3, Side.LEFT)
    write_series(tmp_path / "both/v0/b", 4, Side.RIGHT)
    for visit in "v0", "v1":
        write_series(tmp_path / "copied" / visit, 5)
    knees = find_knees(tmp_path).knees
    assert [k.name for k in knees] == [
        "both_v0_left",
        "both_v0_right",
        "copied_v0",
        "copied_v1",
        "one_v0",
    ]
    assert [Job().load(k.paths, k.side).voxels.max() for k in knees[:2]] == [3, 4]


def test_loose_dicom_files_do_not_swallow_the_folders_beside_them(tmp_path):
    write_series(tmp_path / "a" / "b", 1)
    zipfile.ZipFile(io.BytesIO(dicom_zip(TINY))).extractall(tmp_path / "loose")
    (tmp_path / "a").rename(tmp_path / "loose" / "knee" / "a")
    assert [len(knee.paths) for knee in find_knees(tmp_path / "loose").knees] == [2, 1]


def test_any_subject_gets_a_safe_folder_of_its_own(tmp_path):
    subjects = ["../up", "a b", "a/b", "A-B", "007", "膝", "=1+1", "cohort.csv"]
    manifest = tmp_path / "knees.csv"
    rows = [f"{subject},x.zip\n" for subject in subjects]
    manifest.write_text("subject,path\n" + "".join(rows))
    names = {knee.subject: knee.name for knee in find_knees(manifest).knees}
    assert list(names) == subjects
    assert len({name.lower() for name in names.values()}) == len(subjects)
    assert all(name.isascii() and name.replace("-", "").isalnum() for name in names.values())
    manifest.write_text("subject,path\n" + "".join(reversed(rows)))
    assert {knee.subject: knee.name for knee in find_knees(manifest).knees} == names


def test_a_folder_without_scans_is_refused(tmp_path):
    touch(tmp_path, "README")
    with pytest.raises(InputError, match="holds no scans"):
        find_knees(tmp_path)
