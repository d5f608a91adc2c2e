"""The real command on real processes, killed midway. Every socket is on loopback."""

import subprocess
import sys
import time

import psutil
import pytest
from distributed import LocalCluster

from cartcore.batch import Job, read_cohort, run_cohort
from cartcore.io.exports import image_nifti_bytes
from cartcore.series import Grid, Series

KNEES = 4


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def tree(knee, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    for number in range(KNEES):
        voxels = knee.series.voxels[5 + number : 11 + number]
        slab = Series(voxels, Grid.sagittal(voxels.shape, knee.series.spacing_mm))
        (folder / f"s{number}.nii.gz").write_bytes(image_nifti_bytes(slab))
    (folder / "torn.zip").write_bytes(b"PK")
    return folder


@pytest.fixture(scope="module")
def resumed(tree, tmp_path_factory):
    """A local run that was killed after its first knee, then run again."""
    out = tmp_path_factory.mktemp("local")
    command = [
        sys.executable,
        "-m",
        "cartcore",
        "batch",
        tree,
        "--out",
        out,
        "--method=unet",
        "--jobs=1",
    ]
    first = psutil.Popen(command, stderr=subprocess.DEVNULL)
    wait_until((out / "s0" / "knee.json").exists)
    workers = first.children(recursive=True)
    first.kill()
    first.wait()
    wait_until(lambda: not any(map(is_working, workers)))
    done = {path: path.stat().st_mtime_ns for path in out.glob("*/knee.json")}
    return out, done, subprocess.run(command, capture_output=True, text=True)


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_killed_run_resumes_without_redoing_or_duplicating(resumed):
    out, done, second = resumed
    assert 1 <= len(done) < KNEES
    assert done == {path: path.stat().st_mtime_ns for path in done}
    assert second.returncode == 1
    assert f"[{KNEES + 1}/{KNEES + 1}, 0:00:00 left] torn failed." in second.stderr
    rows_by_knee = read_cohort(out).knee.value_counts().to_dict()
    assert rows_by_knee == {f"s{number}": 3 for number in range(KNEES)} | {"torn": 1}


def test_a_knee_past_the_time_limit_is_recorded_as_failed(tree, tmp_path):
    (tmp_path / "one.csv").write_text(f"subject,path\ns0,{tree / 's0.nii.gz'}\n")
    status = run_cohort(tmp_path / "one.csv", tmp_path / "out", Job(("unet",)), limit_minutes=1e-4)
    assert "over 0.0001 minutes" in status.failures["s0"]
    assert read_cohort(tmp_path / "out").status.tolist() == ["failed"]


def test_dask_gives_the_same_table_though_a_worker_is_killed(tree, resumed, tmp_path):
    killed = []

    def kill_a_busy_worker(status):
        if status.done == 1:
            states = cluster.scheduler.workers.values()
            busiest = max(states, key=lambda worker: len(worker.processing))
            killed.append(len(busiest.processing))
            psutil.Process(cluster.workers[busiest.name].pid).kill()

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        local_directory=str(tmp_path / "dask"),
    ) as cluster:
        address = cluster.scheduler_address
        run_cohort(
            tree, tmp_path / "out", Job(("unet",)), scheduler=address, report=kill_a_busy_worker
        )
    assert killed[0] > 0
    assert read_cohort(tmp_path / "out").equals(read_cohort(resumed[0]))
