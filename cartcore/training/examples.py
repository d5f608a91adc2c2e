"""A folder of users' images and label maps, paired by name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cartcore.errors import InputError
from cartcore.io.labels import load_labels
from cartcore.io.scans import load_series
from cartcore.io.sources.files import LABEL_WORD
from cartcore.segmentation import Segmentation
from cartcore.series import Series
from cartcore.tissues import Label

_ENDING = re.compile(r"(\.seg)?\.(nii(\.gz)?|nrrd|nhdr|mha|mhd|zip)$", re.IGNORECASE)
_ROLE_WORDS = re.compile(rf"{LABEL_WORD.pattern}|images?|_0000$", re.IGNORECASE)
_TO_IMAGES = re.compile(r".*/images?(tr)?/", re.IGNORECASE)
_LAYOUTS = (
    "Use images/NAME with labels/NAME, SKI10's image-NAME with labels-NAME, or OAI-ZIB's "
    "NAME with NAME.segmentation_masks."
)


@dataclass(frozen=True)
class Example:
    image: Path
    labels: Path

    def load(self) -> tuple[Series, Segmentation]:
        try:
            series = load_series(self.image)
            truth = load_labels(self.labels, series)
            _require_patella_above_tibia(truth)
        except InputError as error:
            raise InputError(f"{self.labels.name}: {error}") from error
        return series, truth


def find_examples(data: Path) -> list[Example]:
    """Pair each label map under `data` with the volume, zip or DICOM folder of the same name."""
    if not data.is_dir():
        raise InputError(f"{data.name} is not a folder. {_LAYOUTS}")
    images: dict[str, list[Path]] = {}
    label_maps: dict[str, list[Path]] = {}
    for path in sorted(data.rglob("*")):
        if path.name.startswith(".") or not (path.is_dir() or _ENDING.search(path.name)):
            continue
        # A folder of images overrules the folders above it, as in knee_seg/imagesTr.
        is_labels = LABEL_WORD.search(_TO_IMAGES.sub("", path.relative_to(data).as_posix()))
        name = _ROLE_WORDS.sub("", _ENDING.sub("", path.name)).strip("-_. ").casefold()
        if not is_labels:
            images.setdefault(name, []).append(path)
        elif path.is_file():
            label_maps.setdefault(name, []).append(path)
    if not label_maps:
        raise InputError(f"No label map was found in {data.name}. {_LAYOUTS}")
    for name, paths in label_maps.items():
        if len(paths) > 1 or len(images.get(name, [])) != 1:
            raise InputError(
                f"{paths[0].name} does not pair with exactly one image. "
                f"Give each knee a name of its own. {_LAYOUTS}"
            )
    return [Example(images[name][0], paths[0]) for name, paths in label_maps.items()]


def read_examples(data: Path) -> Iterator[tuple[Series, Segmentation]]:
    return (example.load() for example in find_examples(data))


def _require_patella_above_tibia(truth: Segmentation) -> None:
    """Some editions of OAI-ZIB number the lateral tibial cartilage 5, which here is the patella."""
    patella, tibial = (
        np.nonzero(truth.labels == label)[1] for label in (Label.PATELLA, Label.TIBIAL_CARTILAGE)
    )
    if (
        patella.size
        and tibial.size
        and (tibial.mean() - patella.mean()) * truth.grid.spacing_mm[1] < 12
    ):
        raise InputError(
            "Label 5 lies level with the tibial cartilage, so it is not the patella. "
            "Number both tibial plates 4, the patella 5 and its cartilage 6."
        )
