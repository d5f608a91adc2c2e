"""Write the sample knee and its follow-up: `python -m cartcore.simulate.sample`."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cartcore import resources
from cartcore.io.dicom.writer import dicom_zip
from cartcore.io.exports import nifti_bytes
from cartcore.io.sources.atomic import write_file
from cartcore.segmentation import Cartilage
from cartcore.simulate.fields import Field
from cartcore.simulate.knee import simulate_knee
from cartcore.simulate.phantom import Defect

_BRIGHTNESS = np.float32(0.625)
SEED = 10
LESION = Defect(Cartilage.FEMORAL, centre_mm=(-22, -2, 0), radius_mm=7, depth_mm=1.0)
"""Under the middle of the medial condyle, in the follow-up only."""


def _without_air(voxels: Field) -> Field:
    """Blank the noise around the leg, as many scanners do. Noise is most of the files' size."""
    smooth = ndimage.gaussian_filter(voxels, (0, 2, 2))
    tissue = smooth > 1.5 * np.percentile(smooth, 10)
    tissue = ndimage.binary_opening(tissue, np.ones((1, 21, 1)))
    leg = np.logical_or.accumulate(tissue, axis=2)
    leg &= np.logical_or.accumulate(tissue[..., ::-1], axis=2)[..., ::-1]
    return np.rint(voxels * leg * _BRIGHTNESS)


def write_sample() -> None:
    baseline = simulate_knee(SEED)
    follow_up = simulate_knee(SEED, shape=(62, 352, 352), visit=1, defects=(LESION,))
    for knee, name, scan_file, truth_file in (
        (baseline, "Simulated knee", resources.SAMPLE_SCAN, resources.SAMPLE_TRUTH),
        (follow_up, "Simulated follow-up", resources.FOLLOW_UP_SCAN, resources.FOLLOW_UP_TRUTH),
    ):
        series = replace(
            knee.series,
            description=f"{name}, sagittal T1 fat-sat",
            voxels=_without_air(knee.series.voxels),
        )
        write_file(scan_file, dicom_zip(series))
        write_file(truth_file, nifti_bytes(knee.truth, series))


if __name__ == "__main__":
    write_sample()
