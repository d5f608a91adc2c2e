import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cartcore.errors import InputError
from cartcore.outputs import output_files
from cartcore.segmentation import Cartilage
from cartcore.series import Side
from cartcore.study import TRACING, Study
from cartcore.study.archive import open_study, study_bytes
from tests.study.conftest import paint

FORMAT_1 = Path(__file__).with_name("format-1.cartcore")


def entries(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def altered(files=None, **content):
    parts = entries(FORMAT_1.read_bytes()) | (files or {})
    parts["study.json"] = json.dumps(json.loads(parts["study.json"]) | content)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_a_file_of_format_1_still_opens():
    study = open_study(FORMAT_1)
    assert np.array_equal(study.series.voxels.ravel(), np.arange(1024))
    assert study.series.spacing_mm == (2, 0.5, 0.5)
    volumes = study.volumes().set_index(["method", "cartilage"]).volume_mm3
    assert volumes["unet", "femoral"] == 80 * 0.5
    assert volumes["unet-corrected", "femoral"] == 85 * 0.5
    assert volumes["tracing"].to_dict() == {"tibial": 16 * 0.5}
    assert study.edits.clicks("asm")[2][0].tolist() == [[8.5, 3], [8.5, 10]]
    assert study.edits.clicks("asm")[3] == ()
    assert study.edits.start_contours("acmm")[0][0][0] is Cartilage.FEMORAL
    assert (study.series.side, study.side) == (Side.RIGHT, Side.LEFT)
    assert study.reference.slice_is_labelled.tolist() == [True, True, False, False]


def test_a_study_survives_saving_without_its_header_text(new_study, knee, scenes):
    series = replace(
        knee.series, voxels=knee.series.voxels - 0.25, description="Doe^Jane", notes=("Resliced.",)
    )
    study = new_study(series=series)
    study.run("bar", {"rows": 3}, "box")
    paint(study, "bar", 4, 30, 30)
    study.set_reference(pd.DataFrame({"slice": [5], "cartilage": ["femoral"], "area_mm2": [2.5]}))
    data = study_bytes(study)
    opened = open_study(data)
    assert b"Doe" not in entries(data)["study.json"]
    assert opened.series.voxel_hash == series.voxel_hash
    assert opened.series.notes == ("Resliced.",)
    assert opened.areas().equals(study.areas())
    assert opened.reference_areas.to_dict() == study.reference_areas.to_dict()
    opened.run("bar", {"rows": 3}, "box")
    assert len(scenes) == 1


def test_opening_a_file_overwrites_no_saved_work(tmp_path, monkeypatch):
    monkeypatch.setenv("CARTCORE_DATA", str(tmp_path))
    series = open_study(FORMAT_1).series
    paint(Study(series, owner="ada"), TRACING, 2, 0, 0)
    paint(open_study(FORMAT_1, "ada"), TRACING, 2, 8, 3, label=0)
    counts = [
        np.count_nonzero(study.edits.slices(TRACING)[2].plane)
        for study in (
            Study(series, owner="ada"),
            open_study(FORMAT_1, "ada"),
            open_study(FORMAT_1, "bo"),
        )
    ]
    assert counts == [1, 15, 16]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"not a zip", "damaged"),
        (lambda: FORMAT_1.read_bytes()[:-40], "damaged"),
        (lambda: altered(format=3), "newer format"),
        (lambda: altered(grid={"shape": [5000] * 3, "affine_lps": np.eye(4).tolist()}), "limit"),
        (lambda: altered(grid={"shape": [4, 16, 16], "affine_lps": [0] * 16}), "damaged"),
        (lambda: altered({"voxels.npy": npy(np.full((4, 16, 16), None))}), "damaged"),
        (lambda: altered({"results/unet.npy": npy(np.full((4, 16, 16), 9, "u1"))}), "damaged"),
        (lambda: altered(edits={"unet": [-1]}), "damaged"),
        (lambda: altered(results={"../unet": {}}), "no method"),
        (lambda: altered(reference=None, reference_areas=[{"a": 1}]), "slice"),
    ],
)
def test_a_bad_file_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        open_study(make())


def test_any_flipped_byte_gives_the_same_study_or_a_refusal():
    whole, generator = FORMAT_1.read_bytes(), np.random.default_rng(0)
    expected, refused = output_files(open_study(whole))["areas.csv"], 0
    for place in generator.integers(len(whole), size=150):
        data = bytearray(whole)
        data[place] ^= 1 << generator.integers(8)
        try:
            assert output_files(open_study(bytes(data)))["areas.csv"] == expected
        except InputError:
            refused += 1
    assert refused > 50
