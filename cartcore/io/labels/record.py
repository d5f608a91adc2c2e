"""What a label map's file holds, and what our exports say in it so that they read back whole."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.geometry import Affine
from cartcore.io.sources.stack import Stack
from cartcore.segmentation import Cartilage, Provenance


@dataclass(frozen=True)
class LabelRecord:
    """`labelled_slices` are indices in the standard orientation, or None for all. So are
    `slices_by_cartilage` and, by a tissue's word, `filled_slices`.

    `true_affine_lps` is given where the header repeats a source file's false geometry.
    """

    name: str
    provenance: Provenance
    cartilages: tuple[Cartilage, ...]
    labelled_slices: tuple[int, ...] | None = None
    true_affine_lps: Affine | None = None
    simulated: bool = False
    crc32: int | None = None
    slices_by_cartilage: Mapping[Cartilage, tuple[int, ...]] = field(default_factory=dict)
    filled_slices: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def describes(self, values: NDArray[Any]) -> bool:
        """A script may change the labels and keep the header, which is then out of date."""
        return checksum(values) == self.crc32

    def to_json(self) -> str:
        slices, affine = self.labelled_slices, self.true_affine_lps
        return json.dumps(
            {
                "format": 1,
                "name": self.name,
                "provenance": self.provenance,
                "cartilages": self.cartilages,
                "labelled_slices": None if slices is None else _numbers(slices),
                "slices_by_cartilage": {
                    part: _numbers(indices) for part, indices in self.slices_by_cartilage.items()
                },
                "filled_slices": {
                    word: _numbers(indices) for word, indices in self.filled_slices.items()
                },
                "true_affine_lps": None if affine is None else affine.tolist(),
                "simulated": self.simulated,
                "crc32": self.crc32,
            }
        )

    @classmethod
    def from_json(cls, text: str) -> "LabelRecord":
        fields = json.loads(text)
        slices, affine = fields["labelled_slices"], fields["true_affine_lps"]
        if affine is not None and not abs(np.linalg.det(np.reshape(affine, (4, 4)))) > 1e-9:
            raise ValueError("The affine is singular.")
        return cls(
            str(fields["name"]),
            Provenance(fields["provenance"]),
            tuple(map(Cartilage, fields["cartilages"])),
            None if slices is None else _indices(slices),
            None if affine is None else np.array(affine, float),
            bool(fields["simulated"]),
            fields.get("crc32"),
            {
                Cartilage(part): _indices(numbers)
                for part, numbers in dict(fields.get("slices_by_cartilage", {})).items()
            },
        )


def _numbers(indices: Iterable[int]) -> list[int]:
    return [index + 1 for index in indices]


def _indices(numbers: Iterable[Any]) -> tuple[int, ...]:
    return tuple(int(number) - 1 for number in numbers)


def checksum(labels: NDArray[Any]) -> int:
    with np.errstate(all="ignore"):
        return zlib.crc32(np.ascontiguousarray(labels, np.uint8).data)


@dataclass(frozen=True)
class LabelFile:
    """`values` lie on `stack.grid`. `names` are those that the file gives to its values."""

    values: NDArray[Any]
    stack: Stack
    names: Mapping[int, str] = field(default_factory=dict)
    record: LabelRecord | None = None
