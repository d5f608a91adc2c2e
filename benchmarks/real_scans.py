"""What can be measured on real scans that nobody has traced: consistency, not accuracy.

python benchmarks/real_scans.py [--sheets FOLDER]
"""

import argparse
import io
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from speed_tools import print_table

import cartcore
from cartcore.io.exports.overlays import overlay_png_bytes
from cartcore.measure.agreement.overlap import dice
from cartcore.measure.areas import volume_mm3
from cartcore.methods.registry import METHODS
from cartcore.segmentation import Cartilage

KNEES = Path(os.environ.get("CARTCORE_SHARED", Path(__file__).parents[2] / "shared")) / "knees"
SCANS = {
    "DESS": ("dess.zip", None),
    "T1ρ": ("t1rho.zip", None),
    "PD fat-sat": ("clinical_study.zip", 3),
    "T1": ("clinical_study.zip", 6),
    "Multi-echo": ("multi_echo.zip", None),
}
OUTLINES = {"DESS": "dess_outlines.nii.gz", "PD fat-sat": "clinical_study_outlines.nii.gz"}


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


def print_repeat_scans(studies):
    rows = []
    for first, second in (("DESS", "T1ρ"), ("PD fat-sat", "T1")):
        pairs = zip(volumes(studies[first], "unet"), volumes(studies[second], "unet"), strict=True)
        cells = [f"{a:,.0f} / {b:,.0f} ({100 * (b / a - 1):+.1f} %)" for a, b in pairs]
        rows.append([f"{first} / {second}", *cells])
    print_table(["`unet`, mm³", *map(str.title, Cartilage)], rows)


def print_model_labelled_dice(studies):
    rows = []
    for scan, file in OUTLINES.items():
        outlines = cartcore.load_labels(KNEES / file, studies[scan].series).mask(Cartilage.FEMORAL)
        drawn = outlines.any(axis=(1, 2))
        found = [studies[scan].run(name).mask(Cartilage.FEMORAL) for name in WHOLE_KNEE_METHODS]
        rows.append([scan, *(f"{dice(mask[drawn], outlines[drawn]):.2f}" for mask in found)])
    print_table(["Femoral Dice", *WHOLE_KNEE_METHODS], rows)


def print_invariance(scan, study):
    """The largest change of any one cartilage's volume."""
    rows = {method: [method] for method in METHODS}
    for change in CHANGES.values():
        voxels = np.ascontiguousarray(change(study.series.voxels), dtype=np.float32)
        changed = cartcore.Study(replace(study.series, voxels=voxels))
        for method, row in rows.items():
            ratios = volumes(changed, method) / volumes(study, method)
            row.append(f"{100 * np.abs(ratios - 1).max():.1f} %")
    print_table([scan, *CHANGES], rows.values())


def write_sheet(study, method, path):
    """Every slice that holds cartilage, cut to the joint."""
    result = study.run(method)
    slices, rows, columns = np.nonzero((result.labels > 0) & (result.labels % 2 == 0))
    tiles = []
    for index in np.unique(slices):
        picture = Image.open(io.BytesIO(overlay_png_bytes(study.series, result, int(index))))
        scale = picture.width / result.labels.shape[2]
        box = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * scale
        tiles.append(picture.crop((box + 24 * np.array([-1, -1, 1, 1])).round().tolist()))
    width, height = tiles[0].size
    across = int(np.ceil(np.sqrt(len(tiles))))
    sheet = Image.new("RGB", (across * width, -(-len(tiles) // across) * height))
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % across * width, number // across * height))
    sheet.save(path)


WHOLE_KNEE_METHODS = [name for name, method in METHODS.items() if not method.clicks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheets", type=Path, help="write contact sheets here instead")
    folder = parser.parse_args().sheets
    studies = {
        scan: cartcore.Study(cartcore.load(KNEES / file, series=number))
        for scan, (file, number) in SCANS.items()
    }
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for scan, study in studies.items():
            for method in METHODS if scan in ("DESS", "T1ρ", "PD fat-sat") else ["unet"]:
                write_sheet(study, method, folder / f"{scan} {method}.png")
        return
    print_repeat_scans(studies)
    print_model_labelled_dice(studies)
    for scan in OUTLINES:
        print_invariance(scan, studies[scan])


if __name__ == "__main__":
    main()
