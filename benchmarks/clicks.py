"""Score canny, asm and asm-cootes on simulated knees, from clicks up to 1 mm off and from none.

python benchmarks/clicks.py 271 301
python benchmarks/clicks.py 1 9 --departures
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from accuracy import benchmark_knee

from cartcore.locate.locator import locate
from cartcore.measure.agreement.overlap import dice
from cartcore.measure.agreement.statistics import paired_statistics, total_error_percent
from cartcore.methods.cheong.outline import PIXEL_MM, along, outlines_of, to_points
from cartcore.methods.interface import Points, Scene
from cartcore.methods.registry import METHODS
from cartcore.progress import silent
from cartcore.segmentation import Cartilage, Mask, Segmentation
from cartcore.simulate.knee import SimulatedKnee

CLICKED_METHODS = [name for name, method in METHODS.items() if method.clicks]
MOST_OFF_MM = 1.0
SHORTEST_CLICKED_MM = 5.0
AS_PUBLISHED = {
    "follow_bone": False,
    "part_touching": False,
    "darken_fluid": False,
    "bare_below": 0.0,
    "steady": False,
    "starts": 1,
    "subpixel": False,
    "weigh_matches": False,
    "any_contrast": False,
}


@dataclass(frozen=True)
class Score:
    dice: float
    true_areas: np.ndarray
    found_areas: np.ndarray


def simulated_clicks(truth: Segmentation, seed: int) -> dict[int, tuple[Points, ...]]:
    """Eight points along each true plate, each anywhere within 1 mm of where it was aimed.

    As in the paper, the user sees which slices hold cartilage, and marks the others as empty.
    """
    rng, spacing_mm = np.random.default_rng(seed), truth.grid.spacing_mm
    clicks = {}
    for index, mask in enumerate(truth.mask(Cartilage.TIBIAL)):
        plates = []
        for outline in outlines_of(mask, spacing_mm):
            aimed = along((outline.upper + outline.lower) / 2, np.linspace(0, 1, 8))
            off_mm = MOST_OFF_MM * np.sqrt(rng.random(8)) * np.exp(2j * np.pi * rng.random(8))
            if (aimed[-1] - aimed[0]).real * PIXEL_MM >= SHORTEST_CLICKED_MM:
                points = to_points(aimed + off_mm / PIXEL_MM, spacing_mm)
                plates.append(points.clip(0, np.array(mask.shape) - 1))
        clicks[index] = tuple(plates)
    return clicks


def score(scene: Scene, name: str, truth: Mask, values: Mapping[str, Any]) -> Score:
    method = METHODS[name]
    if method.clicks == 2:
        ends = {i: tuple(points[[0, -1]] for points in sets) for i, sets in scene.clicks.items()}
        scene = replace(scene, clicks=ends)
    found = method.run(scene, method.parameters(**values), silent) > 0
    areas = np.array([truth.sum(axis=(1, 2)), found.sum(axis=(1, 2))], dtype=float)
    return Score(dice(found, truth), *areas[:, areas.any(axis=0)])


def variants(name: str, departures: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "defaults", {}
    if departures:
        known = METHODS[name].parameters.specs()
        published = {key: value for key, value in AS_PUBLISHED.items() if key in known}
        yield from ((f"without {key}", {key: value}) for key, value in published.items())
        yield "as published", published


def summary(scores: list[Score]) -> dict[str, float]:
    """Area r² is over slices where either has cartilage: of all knees, and within each."""
    true, found = (
        np.concatenate([getattr(each, areas) for each in scores])
        for areas in ("true_areas", "found_areas")
    )
    within = [paired_statistics(s.true_areas, s.found_areas).r_squared.value for s in scores]
    return {
        "dice": float(np.mean([each.dice for each in scores])),
        "lowest_dice": min(each.dice for each in scores),
        "r2_pooled": paired_statistics(true, found).r_squared.value,
        "r2_within_knee": float(np.mean(within)),
        "volume_error_percent": total_error_percent(true, found),
    }


def score_knees(
    knees: Iterable[SimulatedKnee], true_bones: bool = False, departures: bool = False
) -> pd.DataFrame:
    """One row for each method, way of starting and variant."""
    scores: dict[tuple[str, str, str], list[Score]] = {}
    for number, knee in enumerate(knees):
        truth = knee.truth.mask(Cartilage.TIBIAL)
        proposed = Scene(knee.series, knee.anatomy if true_bones else locate(knee.series).anatomy)
        clicked = replace(proposed, clicks=simulated_clicks(knee.truth, number))
        for name in CLICKED_METHODS:
            for variant, values in variants(name, departures):
                result = score(clicked, name, truth, values)
                scores.setdefault((name, "clicks", variant), []).append(result)
            result = score(proposed, name, truth, {})
            scores.setdefault((name, "no clicks", "defaults"), []).append(result)
    table = pd.DataFrame({key: summary(results) for key, results in scores.items()}).T
    return table.rename_axis(["method", "start", "variant"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first_seed", type=int)
    parser.add_argument("stop_seed", type=int)
    parser.add_argument("--true-bones", action="store_true", help="in place of the locator's")
    parser.add_argument("--departures", action="store_true", help="also switch off each in turn")
    given = parser.parse_args()
    knees = map(benchmark_knee, range(given.first_seed, given.stop_seed))
    print(score_knees(knees, given.true_bones, given.departures).round(3).to_string())


if __name__ == "__main__":
    main()
