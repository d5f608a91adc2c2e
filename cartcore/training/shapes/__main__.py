"""Fit the shape model that ships: `python -m cartcore.training.shapes --help`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cartcore.io.sources.atomic import write_file
from cartcore.methods.cheong.shape_model import SHIPPED_MODEL
from cartcore.simulate.knee import simulate_knee
from cartcore.training.oai import ANATOMY_HELP, real_joint
from cartcore.training.shapes.fit import Tracing, fit_shape_model

OAI_KNEES = range(200, 230)


def simulated_tracings(anatomy: Path) -> Iterator[Tracing]:
    """Real label maps in simulated scans. Half get more arthritis, and half bright fluid."""
    for number in OAI_KNEES:
        knee = simulate_knee(
            number,
            real=real_joint(anatomy, number),
            shape=(116, 186, 212),
            spacing_mm=(0.75, 0.42, 0.42),
            arthritic=bool(number & 1),
            bright_fluid=bool(number & 2),
        )
        yield knee.series, knee.truth


def fit_shipped_model(anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)]) -> None:
    """Fit the tibial shape model to real label maps, in place."""
    write_file(SHIPPED_MODEL, fit_shape_model(simulated_tracings(anatomy)).to_bytes())


if __name__ == "__main__":
    typer.run(fit_shipped_model)
