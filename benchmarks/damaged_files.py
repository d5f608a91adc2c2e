"""Damage files of every form at random, and check that each gives a result or a plain refusal.

    python -m benchmarks.damaged_files --count 4000

A cut file (other than CSV) or a damaged zip that still loads must give exactly what the whole one
gives. Other damage can hit a pixel or a digit that no reader could check.
"""

import argparse
import random
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cartcore.errors import InputError
from cartcore.io import exports
from cartcore.io.exports.dicom_seg import dicom_seg_bytes
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series, open_input
from cartcore.io.tables.areas import read_area_table
from cartcore.io.tables.manifests import read_manifest
from cartcore.io.tables.writing import csv_bytes, xlsx_bytes
from cartcore.segmentation import Segmentation
from tests.io import forms

Files = list[tuple[str, bytes]]
_ENDS_ANYWHERE = ("areas.csv", "manifest.csv")
_EXTREME_WORDS = (b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"-1  ", b"nan ", b"9e99")


@dataclass(frozen=True)
class Outcome:
    form: str
    damage: str
    ending: str
    fault: str | None
    seconds: float


def _read_image(files: Files, spacing_mm: tuple[float, float, float] | None = None) -> object:
    catalogue = open_input(files)
    for entry in catalogue.series:
        entry.as_json()
    series = catalogue.load(spacing_mm=spacing_mm)
    assert np.isfinite(series.voxels).all() and min(series.spacing_mm) > 0
    # A thumbnail of compressed pixels would only run the same decoder again.
    if spacing_mm is None and not files[0][0].startswith("packed"):
        assert catalogue.default.thumbnail.size
    return series.voxel_hash, series.grid.affine_lps.round(3).tolist()


def _read_manifest(files: Files) -> object:
    with tempfile.TemporaryDirectory() as folder:
        path = forms.saved(files, Path(folder)) / files[0][0]
        return [(knee.subject, knee.visit) for knee in read_manifest(path)]


def readers_by_form() -> dict[str, tuple[Files, Callable[[Files], object]]]:
    volume = forms.random_volume(shape=(3, 40, 48))
    images = forms.mr_images(volume)
    series = load_series(forms.dicom_files(images))
    labels = Segmentation(forms.knee_labels()[3:6], series.grid, "bssm")
    areas = {"slice": [1, 2, 3], "cartilage": ["femoral"] * 3, "area_mm2": [1.5, 20.25, 0.0]}

    scans = {
        f"DICOM, {syntax}": forms.dicom_files(images, syntax)
        for syntax in ("explicit", "implicit", "big-endian", "deflated", "no preamble")
    }
    scans |= {
        f"DICOM, {syntax}": forms.dicom_files(images, syntax, "packed")
        for syntax in forms.GDCM_SYNTAXES
    }
    scans["DICOM, enhanced"] = forms.dicom_files([forms.enhanced(images)])
    scans["zip"] = [forms.zipped(scans["DICOM, explicit"])]
    for suffix in (".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"):
        scans[suffix] = forms.volume_files(volume, suffix, compress=suffix in (".nrrd", ".mha"))
    found: dict[str, tuple[Files, Callable[[Files], object]]] = {
        name: (files, _read_image) for name, files in scans.items()
    }
    for suffix in (".png", ".tif", ".jpg", ".bmp"):
        options = {"compression": "tiff_lzw"} if suffix == ".tif" else {}
        pictures = forms.picture_files((volume.voxels // 16).astype("u1"), suffix, **options)
        found[suffix] = pictures, lambda files: _read_image(files, (1.5, 0.4, 0.5))
    for name, content in (
        ("labels.nii.gz", exports.nifti_bytes(labels, series)),
        ("labels.seg.nrrd", exports.seg_nrrd_bytes(labels, series)),
        ("labels.dcm", dicom_seg_bytes(labels, series)),
    ):
        found[name] = [(name, content)], lambda files: load_labels(files, series).labels.tobytes()
    for name, content in (
        ("areas.csv", csv_bytes(areas)),
        ("areas.xlsx", xlsx_bytes({"areas": areas})),
    ):
        found[name] = [(name, content)], lambda files: read_area_table(files).to_dict()
    manifest = b'subject,visit,side,path\n007,00,left,"a,b.zip"\n008,12,R,c\n'
    found["manifest.csv"] = [("manifest.csv", manifest)], _read_manifest
    return found


def damaged(content: bytes, rng: random.Random) -> tuple[str, bytes]:
    kind = rng.choice(["cut", "bytes", "bytes", "word", "word", "digit", "insert", "delete"])
    # Most damage goes to the header, where it does most harm.
    place = rng.randrange(min(len(content), rng.choice([400, 1200, len(content)])))
    if kind == "cut":
        return kind, content[:place]
    if kind == "insert":
        return kind, content[:place] + rng.randbytes(rng.randint(1, 9)) + content[place:]
    if kind == "delete":
        return kind, content[:place] + content[place + rng.randint(1, 99) :]
    if kind == "digit":
        digits = [at for at, byte in enumerate(content[:1500]) if chr(byte) in "0123456789"]
        place, new = rng.choice(digits or [place]), rng.choice("0189-.e").encode()
    else:
        new = rng.choice(_EXTREME_WORDS) if kind == "word" else rng.randbytes(rng.randint(1, 3))
    return kind, content[:place] + new + content[place + len(new) :]


def damage_and_load(count: int, seed: int) -> list[Outcome]:
    catalogue = list(readers_by_form().items())
    expected = {form: read(whole) for form, (whole, read) in catalogue}
    outcomes = []
    for trial in range(count):
        rng = random.Random(f"{seed} {trial}")
        form, (whole, read) = catalogue[trial % len(catalogue)]
        files = list(whole)
        index = rng.randrange(len(files))
        damage, content = damaged(files[index][1], rng)
        files[index] = files[index][0], content
        started, ending, fault = time.perf_counter(), "result", None
        try:
            result = read(files)
            is_checkable = form == "zip" or (damage == "cut" and form not in _ENDS_ANYWHERE)
            if is_checkable and result != expected[form]:
                fault = "It was misread."
        except InputError as refusal:
            ending = "refusal"
            if any(secret in str(refusal).lower() for secret in forms.IDENTIFYING_TEXT):
                fault = "The message names the patient."
        except Exception:
            ending, fault = "traceback", traceback.format_exc()
        seconds = time.perf_counter() - started
        outcomes.append(Outcome(form, f"{damage} (trial {trial})", ending, fault, seconds))
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    outcomes = damage_and_load(options.count, options.seed)
    faulty = [outcome for outcome in outcomes if outcome.fault]
    for outcome in faulty:
        print(f"{outcome.form}, {outcome.damage}: {outcome.fault}")
    slowest = max(outcomes, key=lambda outcome: outcome.seconds)
    print(f"{len(outcomes)} damaged files in {len({o.form for o in outcomes})} forms")
    print(dict(Counter(outcome.ending for outcome in outcomes)), f"{len(faulty)} faults")
    print(f"Slowest: {slowest.seconds:.1f} s ({slowest.form}, {slowest.damage})")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main())
