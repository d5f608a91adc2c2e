"""How much each method's measures vary between simulated rescans of an unchanged knee.

`benchmarks/repeatability.py` measures the figures and writes the file that is read here.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

from scipy.special import stdtrit

FIGURES_FILE = Path(__file__).with_name("repeatability.json")


@cache
def repeatability() -> dict[str, Any]:
    """The count of `knees`, their `spacing_mm`, and a scan's `sd` by method, region and measure."""
    return json.loads(FIGURES_FILE.read_text(encoding="utf-8"))


def detectable_change(method: str, plate: str, measure: str) -> float:
    """What two scans of an unchanged knee differ by less than, 19 times in 20.

    It is NaN for a correction, a tracing or an imported map, whose repeatability is not known.
    """
    figures = repeatability()
    sd = figures["sd"].get(method, {}).get(plate, {}).get(measure, math.nan)
    # Student's t, since the SD comes from few knees.
    return float(stdtrit(figures["knees"], 0.975) * math.sqrt(2) * sd)
