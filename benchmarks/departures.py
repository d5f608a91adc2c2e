"""What each departure from the thesis is worth: undo one at a time, and score again.

python benchmarks/departures.py

The knees are simulated and are among those used for tuning. The search region comes from their
true bones, so that the locator plays no part. For held-out figures, run accuracy.py.
"""

# ruff: noqa: E501

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
from speed_tools import print_table

from cartcore.measure.agreement.overlap import dice
from cartcore.memo import Memo
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.bssm.edges import find_edges
from cartcore.methods.ngo.nncm.classifier import probabilities_of
from cartcore.methods.registry import METHODS
from cartcore.progress import silent
from cartcore.segmentation import Cartilage
from cartcore.simulate.knee import simulate_knee
from cartcore.tissues import CARTILAGES, is_among

SEEDS = range(1000, 1008)
LEAST_AREA_MM2 = 100
STEPS = ("region", "strips", "bssm", "classifier")


@dataclass(frozen=True)
class Variant:
    """`redo` is the first of the shared `STEPS` that the change touches, if any."""

    method: str
    title: str
    redo: str | None = None
    parameters: dict = field(default_factory=dict)
    replaced: dict = field(default_factory=dict)
    region: str = "band"


def whole_pixel_edges(region, profiles, operator):
    edges, pixel_mm = find_edges(region, profiles, operator), region.grid.spacing_mm[1]
    return replace(edges, depths_mm=np.round(edges.depths_mm / pixel_mm) * pixel_mm)


def output_as_energy(*arguments):
    """Makes the snake's energy the output itself, and its balloon one that only inflates."""
    return 0.5 + probabilities_of(*arguments) / 2


# fmt: off
VARIANTS = [
    Variant("bssm", "as shipped"),
    Variant("bssm", "box", region="box"),
    Variant("bssm", "band not narrowed at the rim", "region", replaced={"anatomy.regions.search._RIM_THICKNESS_MM": 99}),
    Variant("bssm", "no taper towards the rim", "bssm", replaced={"methods.ngo.borders._RIM_SHARE": 3, "methods.ngo.borders._FULL_THICKNESS_AT_MM": 99}),
    Variant("bssm", "one brightness a cartilage", "strips", replaced={"methods.shading._SIGMAS_MM": ()}),
    Variant("bssm", "no smoothing", parameters={"smoothing_mm": 0}),
    Variant("bssm", "no agreement between slices", parameters={"slices_agree": False}),
    Variant("bssm", "no test for bright fluid", parameters={"fluid_threshold": 3}),
    Variant("bssm", "edge threshold not raised by noise", "bssm", replaced={"methods.ngo.bssm.candidates._NOISE_MARGIN": 0}),
    Variant("bssm", "edges at whole pixels", "bssm", replaced={"methods.ngo.bssm.detection.find_edges": whole_pixel_edges}),
    Variant("bssm", "no correction for thin lines", "bssm", replaced={"methods.ngo.bssm.candidates._LINE_BLUR_MM": 0}),
    Variant("bssm", "no correction for thin cartilage", "bssm", replaced={"methods.ngo.bssm.detection._LAYER_BLUR_MM": 0}),
    Variant("bssm", "no correction for a dark deep layer", "bssm", replaced={"methods.ngo.bssm.candidates._DEEP_LAYER_SHARE": 0}),
    Variant("nncm", "as shipped"),
    Variant("nncm", "box", region="box"),
    Variant("nncm", "400 patches", parameters={"training_patches": 400}),
    Variant("nncm", "patches from fall-back columns too", "classifier", replaced={"methods.ngo.nncm.teachers._LEAST_SEEN_SHARE": -1}),
    Variant("nncm", "patches not balanced by cartilage", "classifier", replaced={"methods.ngo.nncm.patches._BALANCE": 0}),
    Variant("nncm", "patch rows a pixel apart", "classifier", replaced={"methods.ngo.nncm.patches._ROWS_MM": np.arange(-4, 5) / 4}),
    Variant("nncm", "output not smoothed", "classifier", replaced={"methods.ngo.nncm.inference._SMOOTHING_MM": 0}),
    Variant("nncm", "output not calibrated", "classifier", replaced={"methods.ngo.nncm.inference._TRIED_MIDPOINTS": (0.5,)}),
    Variant("acmm", "as shipped"),
    Variant("acmm", "box", region="box"),
    Variant("acmm", "closed contours", parameters={"contour": "closed"}),
    Variant("acmm", "steps of a pixel", parameters={"step_mm": 0.31}),
    Variant("acmm", "the output itself as energy", replaced={"methods.ngo.acmm.probabilities_of": output_as_energy}),
]
# fmt: on


def tuning_knee(seed):
    return simulate_knee(
        seed, shape=(62, 352, 352), bright_fluid=bool(seed & 1), arthritic=bool(seed & 2)
    )


def scores(knee):
    """For each variant: mean Dice of the three cartilages, and the error of slice areas in %."""
    truth, shipped = knee.truth.labels, Memo()
    true_masks = {cartilage.label: knee.truth.mask(cartilage) for cartilage in Cartilage}
    true_pixels = np.count_nonzero(is_among(truth, CARTILAGES), axis=(1, 2))
    counted = true_pixels * knee.truth.grid.pixel_area_mm2 >= LEAST_AREA_MM2
    for variant in VARIANTS:
        steps = shipped
        if variant.redo:
            kept = STEPS[: STEPS.index(variant.redo)]
            steps = Memo({key: value for key, value in shipped.items() if key[0] in kept})
        scene = Scene(knee.series, knee.anatomy, variant.region, memo=steps)
        method = METHODS[variant.method]
        with ExitStack() as changes:
            for name, value in variant.replaced.items():
                changes.enter_context(patch(f"cartcore.{name}", value))
            labels = method.run(scene, method.parameters(**variant.parameters), silent)
        errors = np.count_nonzero(labels, axis=(1, 2))[counted] / true_pixels[counted] - 1
        overlaps = [dice(labels == label, mask) for label, mask in true_masks.items()]
        yield np.mean(overlaps), 100 * np.abs(errors).mean()


def main():
    means = np.mean([list(scores(tuning_knee(seed))) for seed in SEEDS], axis=0)
    rows = [
        [variant.method, variant.title, f"{overlap:.3f}", f"{error:.1f} %"]
        for variant, (overlap, error) in zip(VARIANTS, means, strict=True)
    ]
    print_table(["Method", "Variant", "Dice", "Area error"], rows)


if __name__ == "__main__":
    main()
