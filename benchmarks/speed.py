"""Time the main job on a simulated knee, beside kneeseg, and then every feature at several sizes.

    python -m venv peer && peer/bin/pip install kneeseg
    python benchmarks/speed.py --peer-python peer/bin/python

The peer is optional. It is trained on two other simulated knees, then timed and scored in this run.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from speed_features import print_features, write_dicom_folder
from speed_tools import new_process, print_machine, print_table, resampled, seconds, size_of

import cartcore
from cartcore.io.dicom.writer import dicom_zip
from cartcore.job import Job
from cartcore.measure.agreement.overlap import dice
from cartcore.measure.morphometry import measure_morphometry
from cartcore.methods.registry import METHODS
from cartcore.segmentation import Cartilage
from cartcore.simulate.knee import simulate_knee

JOB = Job(("bssm", "nncm", "acmm", "unet"))
PARTS = ("methods", "processes", "scaling", "features")
PEER_CARTILAGES = (Cartilage.FEMORAL, Cartilage.TIBIAL)  # its trainable cascade has no third class
TARGETS = {"unet": 100, "method": 500, "job": 65, "morphometry": 50}


def run_peer(python, folder, knee, training):
    """kneeseg's labels for the knee, and its seconds."""
    named = {"test-0": knee} | {f"train-{number}": each for number, each in enumerate(training)}
    for name, each in named.items():
        series, labels = each.series, each.truth.labels
        np.savez(folder / name, image=series.voxels, labels=labels, spacing_mm=series.spacing_mm)
    script = Path(__file__).with_name("peer_kneeseg.py")
    subprocess.run([python, script, folder], check=True, stdout=sys.stderr)
    with np.load(folder / "peer-test-0.npz") as result:
        return result["labels"], float(result["seconds"])


def whole_job(scan, out):
    cartcore.export(JOB.run(scan), out)


def segment_command(scan, out):
    return ["segment", scan, "--out", out, "--method", ",".join(JOB.methods)]


def print_methods(knee, scan, folder, peer):
    study = cartcore.segment(knee.series, list(METHODS))
    unet = study.automatic("unet")
    measure_morphometry(unet)

    def row(work, spent, target=None, labels=None, cartilages=()):
        ratio = f"{peer[1] / spent:.0f} (target {target})" if peer and target else ""
        scores = [
            f"{dice(labels == part.label, knee.truth.mask(part)):.3f}" if part in cartilages else ""
            for part in Cartilage
        ]
        return [work, f"{spent:.2f}", ratio, *scores]

    rows = (
        [row("kneeseg, from voxels to labels", peer[1], None, peer[0], PEER_CARTILAGES)]
        if peer
        else []
    )
    spent = seconds(lambda: cartcore.segment(knee.series, "unet"))
    rows.append(
        row("`unet`, from voxels to labels", spent, TARGETS["unet"], unet.labels, Cartilage)
    )
    for name, found in study.segmentations().items():
        if found is not unet:
            # A new study each time, so that no method profits from steps that another has run.
            spent = seconds(
                lambda name=name: cartcore.Study(knee.series, located=study.located).run(name)
            )
            work = f"`{name}`, given the locator's result"
            rows.append(row(work, spent, TARGETS["method"], found.labels, found.cartilages))
    spent = seconds(lambda: whole_job(scan, folder / "out"))
    rows.append(row(f"DICOM zip to CSV, with {', '.join(JOB.methods)}", spent, TARGETS["job"]))
    spent = seconds(lambda: measure_morphometry(unet).columns)
    rows.append(row("Full morphometry", spent, TARGETS["morphometry"]))
    dice_headings = [f"Dice, {part}" for part in Cartilage]
    print_table(["Work, in a warm process", "Seconds", "Times faster", *dice_headings], rows)


def print_processes(scan, folder):
    command = segment_command(scan, folder / "out")
    whole_job(scan, folder / "out")
    resident_mb = []
    for _ in range(4):
        gc.collect()
        resident_mb.append(psutil.Process().memory_info().rss / 1e6)
        whole_job(scan, folder / "out")
    warm = seconds(lambda: whole_job(scan, folder / "out"))
    cold, peak_mb = new_process(command)
    first, first_peak_mb = new_process(command, 1, NUMBA_CACHE_DIR=str(folder / "empty-cache"))
    helping, help_mb = new_process(["--help"], 5)
    print_table(
        ["Process", "Seconds", "More than the row above", "Peak MB"],
        [
            ["The job, warm", f"{warm:.2f}", "", ""],
            ["A new `cartcore segment`", f"{cold:.2f}", f"{cold - warm:.2f}", f"{peak_mb:.0f}"],
            ["The very first run", f"{first:.2f}", f"{first - cold:.2f}", f"{first_peak_mb:.0f}"],
            ["`cartcore --help`", f"{helping:.2f}", "", f"{help_mb:.0f}"],
        ],
    )
    growth = ", ".join(f"{megabytes - resident_mb[0]:+.0f}" for megabytes in resident_mb[1:])
    print(f"Resident memory of a warm process after three more jobs: {growth} MB.\n")


def print_scaling(knee, folder):
    slices, rows, columns = knee.series.grid.shape
    measured = {}
    for shape in (slices, rows, columns), (slices * 5 // 2, rows * 2, columns * 2):
        scan = folder / size_of(shape)
        write_dicom_folder(resampled(knee.series, knee.truth, shape)[0], scan)
        measured[shape] = new_process(segment_command(scan, folder / "out"), 1 if measured else 3)
    base_seconds, base_mb = measured[slices, rows, columns]
    print_table(
        ["A new process, from DICOM files", "Seconds", "Growth", "Peak MB", "Growth"],
        [
            [
                size_of(shape),
                f"{spent:.1f}",
                f"{spent / base_seconds:.1f}",
                f"{mb:.0f}",
                f"{mb / base_mb:.1f}",
            ]
            for shape, (spent, mb) in measured.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--peer-python", help="a Python that has kneeseg")
    parser.add_argument("--seed", type=int, default=6000)
    parser.add_argument("--largest", action="store_true", help="add 400 × 1024²: it needs 16 GB")
    parser.add_argument("--small", action="store_true", help="a small knee, to try the script")
    given = parser.parse_args()
    parts = given.parts or PARTS
    if not set(parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    geometry = {"shape": (32, 128, 128), "spacing_mm": (2.8, 0.9, 0.9)} if given.small else {}
    knee = simulate_knee(given.seed, **geometry)
    print(f"A simulated knee of {size_of(knee.series.grid.shape)}, seed {given.seed}.", end=" ")
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder, scan = Path(name), Path(name, "knee.zip")
        scan.write_bytes(dicom_zip(knee.series))
        if "methods" in parts:
            training = (simulate_knee(given.seed + step, **geometry) for step in (1, 2))
            peer = given.peer_python and run_peer(given.peer_python, folder, knee, training)
            print_methods(knee, scan, folder, peer)
        if "processes" in parts:
            print_processes(scan, folder)
        if "scaling" in parts:
            print_scaling(knee, folder)
    if "features" in parts:
        print_features(knee, given.seed + 3, given.small, given.largest)


if __name__ == "__main__":
    main()
