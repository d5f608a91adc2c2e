"""What CartCore's readers buy over the one library call that reads each format.

    python -m benchmarks.library_readers --count 150

Both get the damaged files of `damaged_files`. A library runs in a process of its own, with 2 GiB
and 10 s. It misreads a file if it gives other voxels than the whole one's where CartCore refuses.
"""

import argparse
import hashlib
import multiprocessing
import os
import random
import resource
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import highdicom
import nibabel
import nrrd
import numpy as np
import pydicom
import SimpleITK

from benchmarks.damaged_files import Files, damaged, readers_by_form
from cartcore.errors import InputError

LIBRARIES = {
    ".nii": lambda path: nibabel.load(path).get_fdata(),
    ".nii.gz": lambda path: nibabel.load(path).get_fdata(),
    ".nrrd": lambda path: nrrd.read(path)[0],
    ".mha": lambda path: SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path)),
    "DICOM, explicit": lambda path: pydicom.dcmread(path).pixel_array,
    "DICOM, jpeg lossless": lambda path: pydicom.dcmread(path).pixel_array,
    "labels.dcm": lambda path: highdicom.seg.segread(path).get_volume().array,
}


def _library_reading(form: str, files: Files) -> str:
    """A digest of the first file's voxels, or "refusal", or "crash"."""

    def read() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        try:
            values = np.ascontiguousarray(LIBRARIES[form](str(path)))
            sending.send(f"{values.shape} {hashlib.sha1(values.data).hexdigest()}")
        except Exception:
            sending.send("refusal")

    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(files[0][0]).name)
        path.write_bytes(files[0][1])
        child = context.Process(target=read)
        child.start()
        child.join(10)
        child.kill()
    return receiving.recv() if receiving.poll() else "crash"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=150)
    count, readers = parser.parse_args().count, readers_by_form()
    print("| Form | CartCore refuses | Of those, the library misreads | It crashes or hangs |")
    print("|---|---|---|---|")
    for form in LIBRARIES:
        whole, read = readers[form]
        expected, tally = _library_reading(form, whole), Counter[str]()
        assert expected not in ("refusal", "crash"), form
        for trial in range(count):
            files = [(whole[0][0], damaged(whole[0][1], random.Random(trial))[1]), *whole[1:]]
            theirs = _library_reading(form, files)
            tally["crash"] += theirs == "crash"
            with suppress(InputError):
                read(files)
                continue
            tally["refused"] += 1
            tally["misread"] += theirs not in (expected, "refusal", "crash")
        print(
            f"| {form} | {tally['refused']} | {tally['misread']} | {tally['crash']} |", flush=True
        )


if __name__ == "__main__":
    main()
