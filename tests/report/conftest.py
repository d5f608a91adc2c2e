from dataclasses import replace

import numpy as np
import pytest

from cartcore.locate.locator import Located
from cartcore.methods.registry import METHODS
from cartcore.study import Study
from tests.boxes import box_anatomy, box_labels, box_series
from tests.measure.conftest import measured, rescan

__all__ = ["measured", "rescan"]


@pytest.fixture
def new_study(monkeypatch):
    """Every method finds the boxes, so that each figure is known."""
    cartilage = box_labels() * (box_labels() % 2 == 0)
    for name, method in METHODS.items():
        found = cartilage * np.isin(cartilage, [part.label for part in method.cartilages])
        monkeypatch.setitem(METHODS, name, replace(method, run=lambda *_, found=found: found))

    def make(*methods, **details):
        study = Study(box_series(**details), located=Located(box_anatomy(), box_labels()))
        study.run_all(methods)
        return study

    return make
