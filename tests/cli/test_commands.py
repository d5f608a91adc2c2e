import json
import queue
import runpy
import socket
import subprocess
import sys
import webbrowser
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numba
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import cartcore
from cartcore.cli.scans import announcing_compilation
from cartcore.io.dicom.writer import dicom_zip
from cartcore.io.exports import nifti_bytes
from cartcore.methods.registry import METHODS
from cartcore.resources import APP_FILE
from cartcore.segmentation import Cartilage
from cartcore.series import Grid, Series
from cartcore.study.owner import owner_token
from tests.study.test_archive import FORMAT_1

VOXEL_MM3 = 2.8 * 0.45**2


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "cartcore", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "segment" in ended.stdout
    assert "typer" in ended.stderr
    assert "numpy" not in ended.stderr


def test_segment_writes_the_fixed_outputs_and_agrees_with_python(run, scan_files, tmp_path):
    scan, truth = scan_files / "scan.nii.gz", scan_files / "truth.nii.gz"
    choices = "--method", "unet,bssm", "--set", "bssm.edge_operator=prewitt", "--reference", truth
    assert run("segment", scan, "--out", tmp_path, *choices).status == 0

    study = cartcore.segment(
        cartcore.load(scan), "unet,bssm", parameters={"bssm": {"edge_operator": "prewitt"}}
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "areas.csv"), study.areas())
    volumes = pd.read_csv(tmp_path / "volumes.csv")
    assert list(volumes) == ["method", "cartilage", "volume_mm3"]
    image = sitk.ReadImage(scan)
    for method, cartilage, volume_mm3 in volumes.to_numpy():
        mask = sitk.ReadImage(tmp_path / f"{method}.nii.gz")
        assert mask.IsSameImageGeometryAs(image)
        voxels = np.sum(sitk.GetArrayFromImage(mask) == Cartilage(cartilage).label)
        assert volume_mm3 == pytest.approx(voxels * VOXEL_MM3, rel=1e-5)
    assert pd.read_csv(tmp_path / "agreement.csv").dice.min() > 0.6
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["voxel_hash"] == study.series.voxel_hash
    assert (
        record["methods"]["bssm"]["parameters"].keys() == METHODS["bssm"].parameters.specs().keys()
    )
    assert record["seconds"].keys() == {"load", "locate", "unet", "bssm", "export"}
    assert str(scan_files) not in json.dumps(record)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info {missing}", "no file or folder"),
        ("segment {missing} --out {out}", "no file or folder"),
        ("segment {scan} --out {out} --method [/b]", "'[/b]'"),
        ("segment {scan} --out {out} --method ,", "No method"),
        ("segment {scan} --out {out} --set bssm", "METHOD.NAME=VALUE"),
        ("segment {scan} --out {out} --set bssm.size=1", "no parameter"),
        ("segment {scan} --out {out} --set bssm.tolerance_mm=nan", "Use a value"),
        ("segment {scan} --out {out} --set canny.carry_mm=1", "not among"),
        ("segment {scan} --out {out} --spacing 1,2", "three numbers"),
        ("segment {scan} --out {out} --spacing 0,nan,1", "spacing"),
        ("segment {scan} --out {out} --region ring", "band or box"),
        ("segment {scan} --out {out} --side up", "left or right"),
        ("segment {scan} --out {out} --series 7", "no series 7"),
        ("segment {scan} --out {out} --export gif", "no export"),
        ("segment {scan} --out {out} --export dicom-seg", "DICOM"),
        ("segment {scan} --out {out} --model {scan}", "not a CartCore model"),
        ("segment {scan} --out {out} --shape-model {scan}", "shape model"),
        ("segment {scan} --out {out} --reference {scan}", "label map"),
        ("measure {scan} --out {out}", "label map"),
        ("measure {truth} --out {out} --mapping 2=gristle", "mapping"),
        ("export {scan} --out {out}", "not a CartCore study"),
        ("batch {missing} --out {out}", "no file or folder"),
        ("batch {scan} --out {out} --jobs 0", "at least 1"),
        ("train {missing} --out {out} --shapes", "not a folder"),
    ],
)
def test_refusals_are_one_plain_line_and_write_nothing(
    run, scan_files, tmp_path, arguments, message
):
    paths = {name: scan_files / f"{name}.nii.gz" for name in ("scan", "truth", "missing")}
    ended = run(*(word.format(out=tmp_path / "out", **paths) for word in arguments.split()))
    assert (ended.status, ended.out, ended.err.count("\n")) == (2, "", 1)
    assert message in ended.err
    assert not (tmp_path / "out").exists()


def test_info_lists_series_and_leaves_their_text_as_text(run, tmp_path):
    grid = Grid.sagittal((3, 8, 8), (2, 0.5, 0.25))
    series = Series(np.ones(grid.shape, np.float32), grid, number=4, description="[red]PD\x07 fs")
    (tmp_path / "knee.zip").write_bytes(dicom_zip(series))
    [listed] = json.loads(run("info", tmp_path / "knee.zip", "--json").out)
    expected = {
        "number": 4,
        "plane": "sagittal",
        "slices": 3,
        "echoes": 1,
        "spacing_mm": [2, 0.5, 0.25],
    }
    assert listed.items() >= expected.items()
    printed = run("info", tmp_path / "knee.zip").out
    assert "[red]PD" in printed
    assert "\x07" not in printed


def test_measure_takes_another_numbering_only_with_a_mapping(run, knee, scan_files, tmp_path):
    other = sitk.ReadImage(scan_files / "truth.nii.gz") * 10
    sitk.WriteImage(other, tmp_path / "other.mha")
    command = "measure", tmp_path / "other.mha", "--out", tmp_path
    assert run(*command).status == 2
    assert (
        run(
            *command, "--mapping", "40=tibial,30=tibia", "--side", "right", "--meshes", "ply"
        ).status
        == 0
    )
    assert list(tmp_path.glob("tibial*.ply"))
    table = pd.read_csv(tmp_path / "morphometry.csv")
    assert list(table)[:3] == ["region", "volume_mm3", "thickness_mm"]
    volumes = table.set_index("region").volume_mm3
    true_mm3 = knee.truth.mask(Cartilage.TIBIAL).sum() * VOXEL_MM3
    assert volumes["tibial"] == pytest.approx(true_mm3, rel=1e-4)
    assert volumes["MT"] + volumes["LT"] == pytest.approx(true_mm3, rel=0.02)


def test_compare_with_a_map_and_with_a_table(run, knee, scan_files, tmp_path):
    labels = knee.truth.labels.copy()
    labels.flat[np.flatnonzero(labels == 6)[::2]] = 0
    (tmp_path / "half.nii.gz").write_bytes(nifti_bytes(replace(knee.truth, labels=labels)))
    rows = json.loads(
        run("compare", tmp_path / "half.nii.gz", scan_files / "truth.nii.gz", "--json").out
    )
    dice = {row["cartilage"]: row["dice"] for row in rows}
    assert (dice["femoral"], dice["patellar"]) == (1, pytest.approx(2 / 3, abs=0.001))
    pixels = np.sum(labels[9] == 2)
    (tmp_path / "areas.csv").write_text(f"slice;cartilage;pixels\n10;femoral;{2 * pixels}\n")
    assert "−50.0" in run("compare", tmp_path / "half.nii.gz", tmp_path / "areas.csv").out


def test_empty_reference_slices_count_only_if_told_to(run, knee, scan_files, tmp_path):
    image = sitk.ReadImage(scan_files / "truth.nii.gz")
    partial = sitk.GetImageFromArray(knee.truth.labels * (np.arange(32) == 9)[:, None, None])
    partial.CopyInformation(image)
    sitk.WriteImage(partial, tmp_path / "one.mha")
    command = "compare", scan_files / "truth.nii.gz", tmp_path / "one.mha", "--json"
    rows = [json.loads(run(*command, *more).out)[0] for more in ([], ["--traced-slices=all"])]
    assert [row["slices_compared"] for row in rows] == [1, 32]


def test_change_finds_the_volume_that_was_removed(run, knee, tmp_path):
    before = knee.truth.labels * np.isin(knee.truth.labels, (5, 6))
    after, index = before.copy(), np.argmax(np.sum(before == 6, axis=(1, 2)))
    after[index].flat[np.flatnonzero(after[index] == 6)[:100]] = 0
    for name, labels in ("a", before), ("b", after):
        patella = replace(knee.truth, labels=labels, cartilages=(Cartilage.PATELLAR,))
        (tmp_path / f"{name}.nii.gz").write_bytes(nifti_bytes(patella))
    assert (
        run("change", tmp_path / "a.nii.gz", tmp_path / "b.nii.gz", "--out", tmp_path).status == 0
    )
    change = pd.read_csv(tmp_path / "change.csv").set_index("region").change_volume_mm3
    assert change["patellar"] == pytest.approx(-100 * VOXEL_MM3, abs=0.01)


def test_a_saved_study_is_exported_in_every_form(run, tmp_path):
    command = "export", FORMAT_1, "--out", tmp_path
    assert run(*command, "--export", "nrrd,png,xlsx,study", "--morphometry", "--report").status == 0
    assert {path.name for path in tmp_path.iterdir()} >= {
        *("unet-corrected.seg.nrrd", "tracing.nii.gz", "overlays", "tables.xlsx"),
        *("study.cartcore", "morphometry.csv", "report.html"),
    }
    assert run(*command, "--training", "unet").status == 0
    assert len(list(tmp_path.glob("*s/knee-*.nii.gz"))) == 2
    assert run("report", FORMAT_1, "--out", tmp_path / "alone.html").status == 0
    assert "corrected" in (tmp_path / "alone.html").read_text()


def test_every_parameter_is_listed_in_the_form_that_set_takes(run):
    for name, method in METHODS.items():
        lines = [
            line.split()[1] for line in run("methods", name).out.splitlines() if line[:5] == "--set"
        ]
        values = dict(line.removeprefix(f"{name}.").split("=") for line in lines)
        assert values.keys() == method.parameters.specs().keys()
        assert method.parameters.from_values(values) == method.parameters()


def test_app_binds_to_this_machine_and_lets_in_the_browser_that_it_opens(run, monkeypatch):
    opened = queue.Queue()

    def serve(*_, **__):
        with socket.create_server(("127.0.0.1", port)):
            assert "not free" in run("app", "--port", port).err
            pages.append(Path(url2pathname(urlsplit(opened.get(timeout=60)).path)))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, pages = probe.getsockname()[1], []
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(runpy, "run_module", serve)
    monkeypatch.setattr(webbrowser, "open", opened.put)
    assert run("app", "--port", port).status == 0
    assert sys.argv[2:5] == [str(APP_FILE), "--server.address=127.0.0.1", f"--server.port={port}"]
    assert owner_token() not in " ".join([*sys.argv, str(pages[0])])
    assert f"http://127.0.0.1:{port}/?token={owner_token()}" in pages[0].read_text()
    assert pages[0].parent.stat().st_mode & 0o077 == 0


def test_compiling_is_announced_once(capsys):
    with announcing_compilation():
        assert capsys.readouterr().err == ""
        double = numba.njit(lambda value: 2 * value)
        double(1), double(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_the_published_preset_runs_the_theses_forms_under_their_own_names(
    run, scan_files, tmp_path
):
    scan = scan_files / "scan.nii.gz"
    assert run("segment", scan, "--out", tmp_path, "--preset", "published").status == 0
    methods = pd.read_csv(tmp_path / "volumes.csv").method.unique().tolist()
    assert methods == ["bssm-published", "nncm-published", "acmm-published", "unet"]
    assert run("segment", scan, "--out", tmp_path, "--preset", "thesis").status != 0
