"""The one signature that every method has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.anatomy.bones import Anatomy
from cartcore.memo import Memo
from cartcore.parameters import Parameters, Region
from cartcore.progress import Progress
from cartcore.segmentation import Cartilage, Labels, Segmentation
from cartcore.series import Series
from cartcore.tissues import CARTILAGES, Label

Points = NDArray[np.float64]
"""Shape (n, 2): (row, column) in pixels, with pixel centres at whole numbers."""


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a method may see of one knee.

    `network_labels` is given only to a method that is the network. `clicks` holds, by slice
    index, one set of points for each plate clicked; `start_contours` the outlines drawn to start
    a snake. If `slices` is set, only those slices need a result, as for a preview. `memo` holds
    the steps that methods share, under names that say all else that a step depends on.
    """

    series: Series
    anatomy: Anatomy
    region: Region = Region.BAND
    reference: Segmentation | None = None
    clicks: Mapping[int, tuple[Points, ...]] = field(default_factory=dict)
    start_contours: Mapping[int, tuple[tuple[Cartilage, Points], ...]] = field(default_factory=dict)
    slices: tuple[int, ...] | None = None
    shape_model: Path | None = None
    network_labels: Labels | None = None
    memo: Memo = field(default_factory=Memo, repr=False)


@dataclass(frozen=True)
class Method:
    """All that the command line, the pages and the report know of a method.

    `run` returns the labels of its `tissues` on the series' grid; the study adds the bones.
    `phrase` ends the report's sentence "Cartilage was segmented by", and `citation` is its source.
    `account` is a further sentence, on what its result rests on.
    Colours are from Okabe and Ito's set or Paul Tol's muted one, and none is a tissue's.

    A method with a `region` searches that one, whichever is asked for.

    A user may guide it with `clicks` points for each plate, for which `propose_clicks` gives its
    own on one slice; with start contours; or with a shape model.
    """

    name: str
    title: str
    summary: str
    parameters: type[Parameters]
    run: Callable[[Scene, Any, Progress], Labels]
    colour: str
    phrase: str
    citation: str = ""
    account: str = ""
    tissues: tuple[Label, ...] = CARTILAGES
    clicks: int = 0
    propose_clicks: Callable[[Scene, Any, int], list[Points]] | None = None
    takes_contours: bool = False
    takes_shape_model: bool = False
    needs_dark_marrow: bool = True
    is_network: bool = False
    region: Region | None = None

    @property
    def cartilages(self) -> tuple[Cartilage, ...]:
        return tuple(part for part in Cartilage if part.tissue in self.tissues)
