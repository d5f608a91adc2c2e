"""What the reader of any kind of label map gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cartcore.io.labels.numbering import label_named
from cartcore.io.labels.record import LabelRecord
from cartcore.io.sources.stack import Stack


@dataclass(frozen=True)
class LabelFile:
    """`values` lie on `stack.grid`. `names` are those that the file gives to its values."""

    values: NDArray[Any]
    stack: Stack
    names: Mapping[int, str] = field(default_factory=dict)
    record: LabelRecord | None = None


def painting_order(names: Mapping[int, str]) -> list[int]:
    """Where segments overlap, cartilage goes over bone, and bone over the rest."""

    def rank(number: int) -> int:
        label = label_named(names[number])
        return 0 if label is None else 2 - label % 2

    return sorted(names, key=rank)
