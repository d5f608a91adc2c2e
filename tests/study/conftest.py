from dataclasses import dataclass

import numpy as np
import pytest

from cartcore.locate.locator import Located
from cartcore.methods.interface import Method
from cartcore.methods.registry import METHODS
from cartcore.parameters import Parameters, setting
from cartcore.segmentation import Cartilage
from cartcore.study import Study


@dataclass(frozen=True)
class BarParameters(Parameters):
    rows: int = setting(2, "Rows", "The bar's height.", limits=(1, 9))
    uses_reference: bool = setting(False, "Use the reference", "Whether the scene holds it.")


@pytest.fixture
def scenes(monkeypatch):
    """Registers `bar` and `tibial-bar`, which draw `rows` × 10 pixels, and lists their scenes."""
    seen = []

    def register(name, cartilages):
        def run(scene, parameters, progress):
            seen.append(scene)
            progress(0.5, "Drawing")
            labels = np.zeros(scene.series.grid.shape, np.uint8)
            labels[:, : parameters.rows, :10] = cartilages[0].label
            return labels

        monkeypatch.setitem(METHODS, name, Method(name, name, "", BarParameters, run, cartilages))

    register("bar", tuple(Cartilage))
    register("tibial-bar", (Cartilage.TIBIAL,))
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
