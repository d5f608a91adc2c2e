"""The two public label maps that generated knees are blended with."""

from pathlib import Path

import numpy as np

from cartcore.simulate.atlas import AtlasLabels, skeleton_from_labels
from cartcore.simulate.skeleton import BoneShape, Skeleton

ANATOMY_HELP = "The folder with the two public label maps."
_ATLASES = {
    "spl_atlas.nrrd": AtlasLabels(95, 96, 98, 83, 85, 84, 86),
    "pymskt_knee.nrrd": AtlasLabels(5, 6, 7, 1, 2, 3, 4),
}


def atlas_skeletons(anatomy: Path, work: Path) -> list[Skeleton]:
    """The two public label maps in the model's frame, kept in `work` for later runs."""
    kept = work / "skeletons.npz"
    if not kept.exists():
        import SimpleITK

        found = []
        for name, numbers in _ATLASES.items():
            image = SimpleITK.DICOMOrient(SimpleITK.ReadImage(anatomy / name), "PIR")
            skeleton = skeleton_from_labels(
                SimpleITK.GetArrayFromImage(image), image.GetSpacing()[::-1], numbers
            )
            found.append([(bone.level, bone.cover_mm.clip(-20, 20)) for bone in skeleton])
        np.savez_compressed(kept, fields=np.rint(np.array(found) * 32).astype(np.int16))
    return [
        (BoneShape(*femur), BoneShape(*tibia), BoneShape(*patella))
        for femur, tibia, patella in np.load(kept)["fields"].astype(np.float32) / 32
    ]
