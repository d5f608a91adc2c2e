"""Knees an hour, and memory, of `cartcore batch --method unet` on simulated DICOM zips.

Simulating a knee takes longer than segmenting it, so the cohort is a few people, each scanned many
times with fresh noise. Every zip holds other voxels, and nothing is shared between knees.
"""

import argparse
import contextlib
import io
import subprocess
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from speed_tools import COMMAND, new_process, print_machine, print_table, size_of

from cartcore.batch import read_cohort
from cartcore.io.dicom.writer import dicom_datasets
from cartcore.simulate.knee import simulate_knee
from cartcore.threads import thread_count


def write_scan(series, number, path):
    noise = np.random.default_rng(number).integers(0, 3, series.grid.shape, np.uint8)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for index, image in enumerate(
            dicom_datasets(replace(series, voxels=series.voxels + noise))
        ):
            content = io.BytesIO()
            image.save_as(content, enforce_file_format=True)
            packed.writestr(f"{index}.dcm", content.getvalue())


def watch(arguments, out):
    """Run the command, and return its seconds and samples of (knees done, resident megabytes)."""
    started, samples = time.perf_counter(), []
    run = psutil.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            resident = sum(each.memory_info().rss for each in (run, *run.children(recursive=True)))
            samples.append((len(list(out.glob("*/knee.json"))), resident / 1e6))
        time.sleep(0.25)
    return time.perf_counter() - started, np.array(samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--knees", type=int, default=200)
    parser.add_argument("--people", type=int, default=4)
    parser.add_argument("--seed", type=int, default=6100)
    parser.add_argument("--small", action="store_true", help="small knees, to try the script")
    given = parser.parse_args()
    geometry = {"shape": (32, 128, 128), "spacing_mm": (2.8, 0.9, 0.9)} if given.small else {}
    people = [
        simulate_knee(
            given.seed + n, arthritic=n % 2 == 1, bright_fluid=n % 4 > 1, **geometry
        ).series
        for n in range(given.people)
    ]
    with tempfile.TemporaryDirectory() as name:
        scans, out = Path(name, "scans"), Path(name, "out")
        scans.mkdir()
        with ThreadPoolExecutor(thread_count()) as pool:
            numbers = range(given.knees)
            list(
                pool.map(
                    lambda n: write_scan(people[n % len(people)], n, scans / f"{n}.zip"), numbers
                )
            )
        arguments = ["batch", scans, "--out", out, "--method", "unet"]
        spent, samples = watch(arguments, out)
        table = read_cohort(out)
        done = table[table.status == "ok"].knee.nunique()
        resumed, _ = new_process(arguments, 1)
    print(f"{given.knees} scans of {given.people} simulated knees, each", end=" ")
    print(f"{size_of(people[0].grid.shape)}.", end=" ")
    print_machine()
    print_table(
        ["Knees segmented", "Seconds", "Knees an hour", "Seconds to find that all are done"],
        [[str(done), f"{spent:.0f}", f"{3600 * done / spent:.0f}", f"{resumed:.1f}"]],
    )
    quarters = np.minimum(4 * samples[:, 0] // given.knees, 3)
    print_table(
        ["Quarter of the run", "1", "2", "3", "4"],
        [
            [
                "Peak MB, all processes",
                *(f"{samples[quarters == q, 1].max(initial=0):.0f}" for q in range(4)),
            ]
        ],
    )


if __name__ == "__main__":
    main()
