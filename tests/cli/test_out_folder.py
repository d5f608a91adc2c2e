"""No command loses an input or anyone's work, and nothing of an earlier knee passes for this."""

import json
import shutil
from dataclasses import replace

import pytest

import cartcore
from cartcore.batch.knees import find_knees
from cartcore.locate.locator import Located
from cartcore.study import Study
from tests.study.conftest import paint
from tests.study.test_archive import FORMAT_1

WORK = ("study.cartcore", "tracing.nii.gz", "unet-corrected.nii.gz", "unet-corrected.seg.nrrd")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def segment(run, scan_files, knee, out, monkeypatch):
    located = Located(knee.anatomy, knee.truth.labels)
    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: located)
    return lambda *more, method="unet": run(
        "segment", scan_files / "scan.nii.gz", "--out", out, "--method", method, *more
    )


def contents(folder, names):
    return [(folder / name).read_bytes() for name in names]


def test_a_study_file_is_exported_into_its_own_folder(segment, run, out):
    segment("--export", "study")
    for more in [], ["--export", "study"], []:
        assert run("export", out / "study.cartcore", "--out", out, *more).status == 0
        assert list(cartcore.open_study(out / "study.cartcore").results) == ["unet"]


def test_a_reference_in_the_folder_is_neither_removed_nor_replaced(segment, out):
    segment()
    before = contents(out, ["unet.nii.gz", "areas.csv"])
    for name in "unet.nii.gz", "areas.csv":
        ended = segment("--reference", out / name)
        assert (ended.status, "is an input" in ended.err) == (2, True)
    assert contents(out, ["unet.nii.gz", "areas.csv"]) == before
    assert segment("--reference", out / "unet.nii.gz", method="bssm").status == 0
    assert contents(out, ["unet.nii.gz"]) == before[:1]


def test_work_is_left_by_other_runs_and_moved_aside_when_in_their_way(segment, run, out, knee):
    run("export", FORMAT_1, "--out", out, "--export", "study,nrrd")
    before = contents(out, WORK)
    for _ in range(2):
        assert "not this one's: study.cartcore, tracing.nii.gz" in segment().out
        assert contents(out, WORK) == before
    assert not (out / "unet.seg.nrrd").exists()

    study = Study(knee.series)
    study.run("unet")
    paint(study, "unet", 3, 0, 0)
    paint(study, "tracing", 3, 0, 0)
    cartcore.export(study, out, ["study", "nrrd"])
    assert contents(out / "earlier" / "1", WORK) == before

    corrected = (out / "study.cartcore").read_bytes()
    assert "to earlier/2/study.cartcore" in segment("--export", "study").out
    assert (out / "earlier" / "2" / "study.cartcore").read_bytes() == corrected
    assert "Moved" not in segment("--export", "study").out

    (out / "scan.zip").touch()
    assert [each.name for each in find_knees(out).knees] == ["scan"]


def test_a_mask_corrected_in_another_program_is_moved_aside(segment, out):
    segment()
    (out / "unet.nii.gz").write_text("corrected elsewhere")
    segment()
    assert (out / "earlier" / "1" / "unet.nii.gz").read_text() == "corrected elsewhere"
    assert cartcore.load_labels(out / "unet.nii.gz").name == "unet"


@pytest.mark.parametrize("other_knee_was_segmented", [False, True])
def test_another_knees_table_does_not_stay(segment, out, knee, other_knee_was_segmented):
    if other_knee_was_segmented:
        other = Study(replace(knee.series, voxels=knee.series.voxels + 1))
        other.run("unet")
        cartcore.export(other, out)
    out.mkdir(exist_ok=True)
    (out / "morphometry.csv").write_text("the other knee's")
    segment()
    assert not (out / "morphometry.csv").exists()
    assert (out / "earlier" / "1" / "morphometry.csv").read_text() == "the other knee's"

    (out / "morphometry.csv").write_text("this knee's, from `measure`")
    segment()
    assert (out / "morphometry.csv").is_file()


def test_what_a_killed_write_left_goes(segment, run, out):
    segment("--export", "png")
    for name in ".bssm.nii.gz.0123abcd.part", "overlays/.a.png.0123abcd.part", ".mine.part":
        (out / name).touch()
    segment()
    (out / ".report.html.0123abcd.part").touch()
    run("report", FORMAT_1, "--out", out / "report.html")
    assert [path.name for path in out.rglob("*.part")] == [".mine.part"]


def test_a_run_record_cannot_reach_outside_its_folder(segment, out, tmp_path):
    segment()
    shutil.copy(out / "unet.nii.gz", tmp_path / "outside")
    record = json.loads((out / "run.json").read_text())
    record["files"]["../outside"] = record["files"]["unet.nii.gz"]
    (out / "run.json").write_text(json.dumps(record))
    segment()
    assert (tmp_path / "outside").is_file()


@pytest.mark.parametrize(
    "command",
    [
        "report {0}/knee.cartcore --out {0}/knee.cartcore",
        "report {0}/knee.cartcore --out {0}/tracing.nii.gz",
        "train {0} --shapes --out {0}/tracing.nii.gz",
        "batch {0}/cohort.csv --out {0}",
    ],
)
def test_no_other_command_writes_over_data(run, tmp_path, command):
    shutil.copy(FORMAT_1, tmp_path / "knee.cartcore")
    (tmp_path / "tracing.nii.gz").write_text("a tracing")
    (tmp_path / "cohort.csv").write_text("subject,path\na,a.zip")
    names = [path.name for path in tmp_path.iterdir()]
    before = contents(tmp_path, names)
    ended = run(*command.format(tmp_path).split())
    assert (ended.status, "--out" in ended.err) == (2, True)
    assert contents(tmp_path, names) == before
