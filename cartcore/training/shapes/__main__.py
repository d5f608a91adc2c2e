"""Fit the shape model that ships, from simulated knees: `python -m cartcore.training.shapes`."""

from collections.abc import Iterator

from cartcore.io.sources.atomic import write_file
from cartcore.methods.cheong.shape_model import SHIPPED_MODEL
from cartcore.simulate.knee import simulate_knee
from cartcore.training.shapes.fit import Tracing, fit_shape_model

SEEDS = range(200, 220)


def simulated_tracings() -> Iterator[Tracing]:
    """Half of the knees are arthritic, and half have bright fluid."""
    for seed in SEEDS:
        knee = simulate_knee(
            seed,
            shape=(116, 186, 212),
            spacing_mm=(0.75, 0.42, 0.42),
            arthritic=bool(seed & 1),
            bright_fluid=bool(seed & 2),
        )
        yield knee.series, knee.truth


if __name__ == "__main__":
    write_file(SHIPPED_MODEL, fit_shape_model(simulated_tracings()).to_bytes())
