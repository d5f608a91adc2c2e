"""Score every method against the published masks of real knees.

python benchmarks/traced.py [--methods unet,bssm] [--model FILE] [--pictures FOLDER]
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import control
import matplotlib.pyplot as plt
import numpy as np
from real_knees import KNEES, LABELS, write_sheet
from scipy import ndimage
from speed_tools import print_table

import cartcore
from cartcore.measure.agreement.overlap import dice, surface_distances
from cartcore.methods.registry import METHODS
from cartcore.segmentation import Cartilage

SETS = {
    "Nine DESS slices": [(f"dess_{n}", f"dess_{n}_mask") for n in range(1, 10)],
    "PD, mask a": [("pd", "pd_mask_a")],
    "PD, mask b": [("pd", "pd_mask_b")],
}
DEPTH_EDGES_MM = np.arange(-2.8, 4.5, 0.4)
BESIDE_MASK_MM = 3.0


@dataclass(frozen=True)
class Case:
    """One scan with one mask. A method that refuses the scan has found nothing."""

    study: cartcore.Study
    published: np.ndarray

    def found(self, method):
        if method == control.NAME:
            return control.fixed_layer(self.study.scene("bssm"))
        try:
            return self.study.run(method).labels
        except cartcore.InputError:
            return np.zeros_like(self.published)


def load_sets(model):
    studies, sets = {}, defaultdict(list)
    for title, pairs in SETS.items():
        for scan, mask in pairs:
            if scan not in studies:
                series = cartcore.load(KNEES / "traced" / f"{scan}.nii.gz")
                studies[scan] = cartcore.Study(series, model=model)
            path = KNEES / "traced" / f"{mask}.nii.gz"
            published = cartcore.load(path).voxels.astype(np.uint8)
            sets[title].append(Case(studies[scan], published))
    return sets


def cell(cases, method, label):
    """Dice, signed size error and mean distance between the outlines, over all slices at once."""
    found = np.concatenate([case.found(method) == label for case in cases])
    published = np.concatenate([case.published == label for case in cases])
    if not (found.any() and published.any()):
        return ""
    spacing_mm = cases[0].study.series.spacing_mm
    apart = surface_distances(found, published, spacing_mm, within_slices=True)
    size_percent = 100 * (found.sum() / published.sum() - 1)
    return f"{dice(found, published):.3f}, {size_percent:+.0f} %, {apart.mean_mm:.2f} mm"


def profile(cases, methods, cartilage):
    """By distance from the locator's bone, within slices: mean intensity and each mask's share."""
    samples = defaultdict(list)
    for case in cases:
        pixel_mm = case.study.series.spacing_mm[1:]
        published = case.published == cartilage.label
        if not published.any():
            continue
        voxels = case.study.series.voxels
        curves = {"intensity / cartilage's median": voxels / np.median(voxels[published])}
        curves["published mask"] = published
        curves |= {method: case.found(method) == cartilage.label for method in methods}
        bones = case.study.anatomy.bones == cartilage.bone_label
        for index in np.flatnonzero(published.any(axis=(1, 2)) & bones.any(axis=(1, 2))):
            outside, inside, to_mask = (
                ndimage.distance_transform_edt(mask, pixel_mm)
                for mask in (~bones[index], bones[index], ~published[index])
            )
            near = to_mask < BESIDE_MASK_MM
            depth_mm = (outside - inside)[near]
            samples["depth"].append(depth_mm - np.sign(depth_mm) * pixel_mm[0] / 2)
            for name, values in curves.items():
                samples[name].append(values[index][near])
    depth_mm = np.concatenate(samples.pop("depth"))
    counts = np.histogram(depth_mm, DEPTH_EDGES_MM)[0]
    return {
        name: np.histogram(depth_mm, DEPTH_EDGES_MM, weights=np.concatenate(values) * 1.0)[0]
        / counts
        for name, values in samples.items()
    }


def write_profiles(sets, methods, path):
    figure, axes = plt.subplots(len(sets), 3, figsize=(13, 3.3 * len(sets)), layout="constrained")
    for row, (title, cases) in zip(axes, sets.items(), strict=True):
        for axis, cartilage in zip(row, Cartilage, strict=True):
            for name, curve in profile(cases, methods, cartilage).items():
                axis.plot((DEPTH_EDGES_MM[1:] + DEPTH_EDGES_MM[:-1]) / 2, curve, label=name)
            axis.set(title=f"{title}: {cartilage}", xlabel="mm from the bone")
            axis.grid()
    axes[0, 0].legend(fontsize=7)
    figure.savefig(path)


def write_pictures(sets, methods, folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_profiles(sets, methods, folder / "profiles.png")
    for title, cases in sets.items():
        for method in methods:
            tiles = [
                tile
                for case in cases
                for tile in zip(
                    case.study.series.voxels, case.found(method), case.published, strict=True
                )
                if np.isin(tile[1:], list(LABELS.values())).any()
            ]
            write_sheet(folder / f"{title} {method}.png", tiles, across=3 if len(tiles) < 10 else 4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default=",".join([*METHODS, control.NAME]))
    parser.add_argument("--model", type=Path, help="other weights than the shipped ones")
    parser.add_argument("--pictures", type=Path, help="gets the overlays and the profile plot")
    given = parser.parse_args()
    methods, sets = given.methods.split(","), load_sets(given.model)
    for title, cases in sets.items():
        rows = [
            [f"`{method}`", *(cell(cases, method, label) for label in LABELS.values())]
            for method in methods
        ]
        print_table([title, *map(str.title, LABELS)], rows)
    if given.pictures:
        write_pictures(sets, methods, given.pictures)


if __name__ == "__main__":
    main()
