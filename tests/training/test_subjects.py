from pathlib import PurePath

import pytest

from cartcore.training.subjects import subjects_of


@pytest.mark.parametrize(
    "paths, subjects",
    [
        ("labels-001.mhd labels-002.mhd", "001 002"),
        (
            "labels/9001104_V00.nii.gz labels/9001104_V01.nii.gz labels/9002430_V00.nii.gz",
            "9001104 9001104 9002430",
        ),
        (
            "V00/9001104.segmentation_masks.mhd V01/9001104.segmentation_masks.mhd",
            "9001104 9001104",
        ),
        (
            "labels/sub-01_ses-a.nii labels/sub-01_ses-b.nii labels/sub-02_ses-a.nii",
            "01 01 02",
        ),
        ("labelsTr/site1_P7_L.nii labelsTr/site1_P7_R.nii labelsTr/site1_P8_R.nii", "p7 p7 p8"),
        ("labels/oak.left.nii labels/Oak_follow-up.nii labels/elm_2021-03-04.nii", "oak oak elm"),
        ("oak/labels/knee-3f.nii oak/labels/knee-9c.nii elm/labels/knee-07.nii", "oak oak elm"),
        ("labels/knee-3fa2.nii.gz labels/knee-9c01.nii.gz", "3fa2 9c01"),
        ("labels/m01.nii labels/m02.nii", "m01 m02"),
        ("labels/膝1_v1.nii labels/膝1_v2.nii labels/膝2_v1.nii", "膝1 膝1 膝2"),
    ],
)
def test_scans_of_one_person_get_one_name(paths, subjects):
    given = [PurePath(path) for path in paths.split()]
    assert subjects_of(given) == subjects.split()
