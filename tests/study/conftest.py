from dataclasses import dataclass

import numpy as np
import pytest

from cartcore.locate.locator import Located
from cartcore.methods.interface import Method
from cartcore.methods.registry import METHODS
from cartcore.parameters import Parameters, parameter
from cartcore.study import Study
from cartcore.tissues import CARTILAGES, Label


@dataclass(frozen=True)
class BarParameters(Parameters):
    rows: int = parameter(2, "Rows", "The bar's height.", limits=(1, 9))
    uses_reference: bool = parameter(False, "Use the reference", "Whether the scene holds it.")


@pytest.fixture
def scenes(monkeypatch):
    """Registers `bar` and `tibial-bar`, which draw `rows` × 10 pixels, and lists their scenes."""
    seen = []

    def register(name, tissues):
        def run(scene, parameters, progress):
            seen.append(scene)
            progress(0.5, "Drawing")
            labels = np.zeros(scene.series.grid.shape, np.uint8)
            labels[:, : parameters.rows, :10] = tissues[0]
            return labels

        method = Method(name, name, "", BarParameters, run, "#000000", "a bar", tissues=tissues)
        monkeypatch.setitem(METHODS, name, method)

    register("bar", CARTILAGES)
    register("tibial-bar", (Label.TIBIAL_CARTILAGE,))
    return seen


@pytest.fixture
def new_study(knee, scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("CARTCORE_DATA", str(tmp_path / "data"))
    return lambda owner=None, series=knee.series: Study(
        series, owner=owner, located=Located(knee.anatomy, knee.truth.labels)
    )


def paint(study, target, index, rows, columns, label=2):
    labels = study.current(target).labels[index].copy()
    labels[rows, columns] = label
    study.edit_slice(target, index, labels)
