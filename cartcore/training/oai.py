"""The 300 public label maps of the Osteoarthritis Initiative that give the simulator its shapes."""

import gzip
from pathlib import Path
from zipfile import ZipFile

import nibabel
import numpy as np

from cartcore.simulate.fusion import LabelMap, fuse
from cartcore.simulate.joint import Joint

ANATOMY_HELP = "The folder with the OAI label maps: sagittal.zip, coronal.zip and axial.zip."
TRAINING_KNEES = range(1, 271)
HELD_OUT_KNEES = range(271, 301)

_MOVED_BETWEEN_SCANS = {2, 11, 68, 71, 86, 95, 102, 106, 206, 208, 283, 295}
_AS_CARTCORE_LABELS = np.array([0, 1, 2, 7, 3, 4, 5, 6], dtype=np.uint8)
# Every knee is a left one, so lateral is NIfTI's negative x.
_FROM_RAS = np.array([[-1, 0, 0, 0], [0, 0, -1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def read_label_map(folder: Path, plane: str, number: int) -> LabelMap:
    with ZipFile(folder / f"{plane}.zip") as archive:
        content = gzip.decompress(archive.read(f"{number:03d}.nii.gz"))
    image = nibabel.Nifti1Image.from_bytes(content)
    labels = _AS_CARTCORE_LABELS[np.asarray(image.dataobj).T]
    return LabelMap(labels, _FROM_RAS @ image.affine[:, [2, 1, 0, 3]])


def real_joint(folder: Path, number: int) -> Joint:
    """One knee from its three maps, or from the two of a single scan if it moved."""
    planes = ["coronal", "axial"] + ["sagittal"] * (number not in _MOVED_BETWEEN_SCANS)
    return fuse([read_label_map(folder, plane, number) for plane in planes])
