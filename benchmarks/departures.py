"""What each departure from the thesis is worth: undo one at a time, and score again.

python benchmarks/departures.py

The simulated knees are among those used for tuning, and the real masks guided the design too, so
the figures rank the departures and are not the methods' accuracy.
"""

# ruff: noqa: E501

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from unittest.mock import patch

import numpy as np
from accuracy import benchmark_knee
from speed_tools import print_table
from traced import Case, load_sets

from cartcore import Study
from cartcore.memo import Memo
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.bssm.edges import find_edges
from cartcore.methods.registry import METHODS
from cartcore.progress import silent
from cartcore.tissues import CARTILAGES

TUNING_KNEES = range(1, 5)


@dataclass(frozen=True)
class Variant:
    """`replaced` holds module constants or functions, by their path under `cartcore.methods`."""

    method: str
    title: str
    parameters: dict = field(default_factory=dict)
    replaced: dict = field(default_factory=dict)
    region: str = "band"


def whole_pixel_edges(region, profiles, operator):
    edges, pixel_mm = find_edges(region, profiles, operator), region.grid.spacing_mm[1]
    return replace(edges, depths_mm=np.round(edges.depths_mm / pixel_mm) * pixel_mm)


# fmt: off
VARIANTS = [
    Variant("bssm", "as shipped"),
    Variant("bssm", "in boxes", region="box"),
    Variant("bssm", "one brightness a cartilage", replaced={"shading._SIGMAS_MM": ()}),
    Variant("bssm", "no smoothing", {"smoothing_mm": 0}),
    Variant("bssm", "no agreement between slices", {"slices_agree": False}),
    Variant("bssm", "no test for fluid", {"fluid_threshold": 3}),
    Variant("bssm", "edge threshold not raised by noise", replaced={"ngo.bssm.candidates._NOISE_MARGIN": 0}),
    Variant("bssm", "edges at whole pixels", replaced={"ngo.bssm.detection.find_edges": whole_pixel_edges}),
    Variant("bssm", "no correction for thin lines", replaced={"ngo.bssm.candidates._line_spread_mm": lambda *_: 0}),
    Variant("bssm", "no correction for a dark deep layer", replaced={"ngo.bssm.candidates._HALFWAY_AT_MM": 99}),
    Variant("nncm", "as shipped"),
    Variant("nncm", "in boxes", region="box"),
    Variant("nncm", "output not smoothed", replaced={"ngo.nncm.inference._SMOOTHING_MM": 0}),
    Variant("acmm", "as shipped"),
    Variant("acmm", "in boxes", region="box"),
    Variant("acmm", "closed contours", {"contour": "closed"}),
    Variant("acmm", "whole steps of a pixel", {"step_mm": 0.31}, {"ngo.acmm.snake._HALVINGS": 0}),
]
# fmt: on


def counts(case):
    """By variant and cartilage: the voxels in both masks, and in each of the two."""
    regions = Memo()
    for variant in VARIANTS:
        scene = Scene(case.study.series, case.study.anatomy, variant.region, memo=Memo(regions))
        method = METHODS[variant.method]
        with ExitStack() as changes:
            for name, value in variant.replaced.items():
                changes.enter_context(patch(f"cartcore.methods.{name}", value))
            found = method.run(scene, method.parameters(**variant.parameters), silent)
        regions |= {key: value for key, value in scene.memo.items() if key[0] == "region"}
        masks = [(found == label, case.published == label) for label in map(int, CARTILAGES)]
        yield [[np.count_nonzero(each) for each in (a & b, a, b)] for a, b in masks]


def main():
    sets = load_sets(None)
    del sets["PD, mask b"]
    knees = map(benchmark_knee, TUNING_KNEES)
    sets["Simulated"] = [Case(Study(knee.series), knee.truth.labels) for knee in knees]
    columns = []
    for cases in sets.values():
        both, found, true = np.sum([list(counts(case)) for case in cases], axis=0).T
        columns.append([f"{each:.3f}" for each in (2 * both / (found + true)).mean(axis=0)])
    rows = [[f"`{v.method}`", v.title, *row] for v, *row in zip(VARIANTS, *columns, strict=True)]
    print_table(["Method", "Variant", *sets], rows)


if __name__ == "__main__":
    main()
