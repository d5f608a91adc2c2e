"""What can be measured on real scans that nobody has traced: consistency, not accuracy.

python benchmarks/real_scans.py [sequences] [bare] [poses] [changes] [--sheets FOLDER]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from real_knees import LABELS, SCANS, load_scan, write_sheet
from scipy import ndimage
from scipy.spatial.transform import Rotation
from speed_tools import print_table

import cartcore
from cartcore.measure.areas import volume_mm3
from cartcore.methods.registry import DEFAULT_METHODS, METHODS, Preset
from cartcore.segmentation import Cartilage

PLATES = ("MT", "LT", "cMF", "cLF")
PAIRS = (("DESS", "T1ρ"), ("PD fat-sat", "T1"))
# Turns about the three axes, in degrees, and shifts along them, in millimetres.
POSES = [
    ((4, 0, 0), (0, 1.1, -0.7)),
    ((0, 4, 0), (0.5, -0.6, 1.3)),
    ((0, 0, -4), (-0.7, 0.9, 0.4)),
    ((-2.3, -2.3, 2.3), (0.75, -1.4, -1)),
]


def with_noise(voxels):
    noise = np.random.default_rng(0).standard_normal(voxels.shape, dtype=np.float32)
    return np.abs(voxels + 0.02 * np.percentile(voxels, 99) * noise)


# In the standard orientation, mirroring the knee is reversing its slices.
CHANGES = {
    "Mirrored": lambda voxels: voxels[::-1],
    "× 0.1": lambda voxels: voxels * 0.1,
    "× 10": lambda voxels: voxels * 10,
    "Shifted 3, 5 px": lambda voxels: ndimage.shift(voxels, (0, 3, 5), order=0),
    "Turned 5°": lambda voxels: np.stack([ndimage.rotate(s, 5, reshape=False) for s in voxels]),
    "2 % noise": with_noise,
}


def volumes(study, method):
    result = study.run(method)
    return np.array([volume_mm3(result, cartilage) for cartilage in result.cartilages])


def thicknesses_mm(study):
    study.run("unet")
    rows = study.morphometry("unet").rows
    return np.array([rows[plate]["thickness_total_mm"] for plate in PLATES])


def print_sequences(studies):
    """One knee in two sequences."""
    for title, parts, measure, form in (
        ("Volume, mm³", Cartilage, lambda study: volumes(study, "unet"), ",.0f"),
        ("ThCtAB, mm", PLATES, thicknesses_mm, ".2f"),
    ):
        rows = []
        for first, second in PAIRS:
            pairs = zip(measure(studies[first]), measure(studies[second]), strict=True)
            cells = [f"{a:{form}} / {b:{form}} ({100 * (b / a - 1):+.1f} %)" for a, b in pairs]
            rows.append([f"{first} / {second}", *cells])
        print_table([title, *parts], rows)


def print_bare_bone(studies):
    """These knees show no hole to the eye, so bare bone is an error."""
    rows = []
    for scan, study in studies.items():
        study.choose_methods(DEFAULT_METHODS)
        study.update()
        for method in study.results:
            found = study.morphometry(method).rows
            bare = (f"{found[plate]['denuded_percent']:.0f} %" for plate in (*PLATES, "P"))
            rows.append([scan, f"`{method}`", *bare])
    print_table(["dAB", "Method", *PLATES, "P"], rows)


def posed(series, turn_deg, shift_mm):
    spacing_mm, middle = np.array(series.spacing_mm), (np.array(series.grid.shape) - 1) / 2
    turn = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    matrix = turn * spacing_mm / spacing_mm[:, None]
    offset = middle - matrix @ middle + shift_mm / spacing_mm
    voxels = ndimage.affine_transform(series.voxels, matrix, offset, mode="nearest")
    return replace(series, voxels=voxels)


def print_poses(studies, model):
    """The coefficient of variation of each plate's ThCtAB over the scan and four poses of it."""
    rows = []
    for scan, study in studies.items():
        moved = [cartcore.Study(posed(study.series, *pose), model=model) for pose in POSES]
        for each in moved:
            each.side_override = study.morphometry("unet").side
        found_mm = np.array([thicknesses_mm(each) for each in (study, *moved)])
        percents = 100 * found_mm.std(axis=0, ddof=1) / found_mm.mean(axis=0)
        rows.append([scan, *(f"{percent:.1f} %" for percent in percents)])
    print_table(["CV over poses", *PLATES], rows)


def print_invariance(scan, study, model):
    """The largest change of any one cartilage's volume."""
    rows = {method: [method] for method in Preset.IMPROVED.applied_to(METHODS)}
    for change in CHANGES.values():
        voxels = np.ascontiguousarray(change(study.series.voxels), dtype=np.float32)
        changed = cartcore.Study(replace(study.series, voxels=voxels), model=model)
        for method, row in rows.items():
            ratios = volumes(changed, method) / volumes(study, method)
            row.append(f"{100 * np.abs(ratios - 1).max():.1f} %")
    print_table([scan, *CHANGES], rows.values())


def write_sheets(studies, methods, folder):
    """Up to sixteen of the slices that hold cartilage."""
    folder.mkdir(parents=True, exist_ok=True)
    for scan, study in studies.items():
        for method in methods:
            try:
                labels = study.run(method).labels
            except cartcore.InputError:
                continue
            holding = np.flatnonzero(np.isin(labels, list(LABELS.values())).any(axis=(1, 2)))
            shown = np.unique(holding[np.linspace(0, len(holding) - 1, 16).round().astype(int)])
            tiles = [(study.series.voxels[index], labels[index], None) for index in shown]
            write_sheet(folder / f"{scan} {method}.png", tiles)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["sequences", "bare", "poses", "changes"])
    parser.add_argument("--model", type=Path, help="other weights than the shipped ones")
    parser.add_argument("--sheets", type=Path, help="gets the overlays")
    parser.add_argument("--methods", default=",".join(METHODS), help="those to draw")
    given = parser.parse_args()
    studies = {scan: cartcore.Study(load_scan(scan), model=given.model) for scan in SCANS}
    for study in studies.values():
        study.run("unet")
    if given.sheets:
        write_sheets(studies, given.methods.split(","), given.sheets)
    if "sequences" in given.tables:
        print_sequences(studies)
    if "bare" in given.tables:
        print_bare_bone(studies)
    if "poses" in given.tables:
        print_poses(studies, given.model)
    if "changes" in given.tables:
        for scan, _ in PAIRS:
            print_invariance(scan, studies[scan], given.model)


if __name__ == "__main__":
    main()
