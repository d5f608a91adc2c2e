"""Stacks of PNG, TIFF, JPEG or BMP pictures: one stack a folder, in the natural order of names."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cartcore.errors import InputError
from cartcore.io.sources import limits
from cartcore.io.sources.decoding import Decoder, for_each
from cartcore.io.sources.files import LABEL_WORD, PICTURE_SUFFIXES, InputFile
from cartcore.io.sources.refusals import refusing_damage
from cartcore.io.sources.stack import Stack
from cartcore.progress import Progress, silent
from cartcore.series import Grid

_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class _Page:
    file: InputFile
    index: int
    shape: tuple[int, int]


def is_picture(file: InputFile) -> bool:
    return file.has_suffix(*PICTURE_SUFFIXES)


def picture_stacks(files: Sequence[InputFile], as_labels: bool = False) -> list[Stack]:
    """With `as_labels`, a colour becomes the value 0xRRGGBB and not a grey."""
    groups: dict[tuple[str, str], list[_Page]] = {}
    for file in files:
        pages = _pages(file)
        # Names that differ in more than their numbers, as scan_1 and mask_1 do, are two stacks.
        pattern = file.path if len(pages) > 1 else _name_pattern(file)
        groups.setdefault((posixpath.dirname(file.path), pattern), []).extend(pages)
    stacks = [pages for pages in groups.values() if len(pages) > 1]
    alone = [pages[0] for pages in groups.values() if len(pages) == 1]
    if not stacks:
        stacks, alone = [alone], []
    return [_stack(pages, alone, as_labels) for pages in stacks]


def _stem(file: InputFile) -> str:
    return posixpath.splitext(posixpath.basename(file.path))[0]


def _name_pattern(file: InputFile) -> str:
    return re.sub(r"\d+", "#", _stem(file).lower())


def _pages(file: InputFile) -> list[_Page]:
    """Only headers are parsed here, which Pillow does in Python."""

    with refusing_damage(file.name), file.open() as stream:
        try:
            picture: Any = Image.open(stream, formats=("PNG", "TIFF", "JPEG", "BMP"))
        except Image.DecompressionBombError:
            raise InputError(
                f"The picture '{file.name}' is past the limit of {limits.MAX_SIDE_PIXELS:,} "
                "pixels a side. Crop it to the knee."
            ) from None
        count = picture.n_frames if picture.format == "TIFF" else 1
        limits.check_shape((count, picture.height, picture.width), f"The picture '{file.name}'")
        return [_Page(file, index, (picture.height, picture.width)) for index in range(count)]


def _stack(pages: list[_Page], others: list[_Page], as_labels: bool) -> Stack:
    shape = Counter(page.shape for page in pages).most_common(1)[0][0]
    problem = _numbering_fault(pages)
    if odd := next((page for page in pages if page.shape != shape), None):
        problem = (
            f"The picture '{odd.file.name}' has {odd.shape[0]} × {odd.shape[1]} pixels, and the "
            f"others {shape[0]} × {shape[1]}. Keep only one scan's slices in the folder."
        )
    elif odd := next((page for page in others if page.shape == shape), None):
        problem = (
            f"The picture '{odd.file.name}' is not named like the others, so its place in the "
            "stack is unknown. Rename it or remove it."
        )
    return Stack(
        Grid.sagittal((len(pages), *shape), (1, 1, 1)),
        lambda echo, progress: _read(pages, as_labels, progress),
        "Stack of pictures",
        slice_axis=0,
        orientation_known=False,
        states_grid=False,
        spacing_doubt="Pictures do not say how large their pixels are.",
        problem=problem,
        read_middle=lambda: _read([pages[len(pages) // 2]], as_labels, silent)[0],
        is_secondary=bool(LABEL_WORD.search("/".join(pages[0].file.path.split("/")[-2:]))),
    )


def _numbering_fault(pages: list[_Page]) -> str | None:
    numbers = [tuple(map(int, re.findall(r"\d+", _stem(page.file)))) for page in pages]
    if pages[0].file is pages[-1].file:
        return None
    if any(numbers) and len({_name_pattern(page.file) for page in pages}) > 1:
        return (
            f"Names such as '{pages[0].file.name}' and '{pages[1].file.name}' do not give the "
            "order of the slices. Give the pictures one name, with a rising number."
        )
    changing = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    if not changing:
        return _repeat_message(*pages[:2]) if any(numbers) else None
    steps = [second - first for first, second in itertools.pairwise(changing[0])]
    for step, (before, after) in zip(steps, itertools.pairwise(pages), strict=True):
        if step == 0:
            return _repeat_message(before, after)
        if step > 1.5 * min(abs(other) for other in steps if other):
            return (
                f"A slice is missing between '{before.file.name}' and '{after.file.name}'. Add "
                "it or, if none is missing, number the pictures without gaps."
            )
    return None


def _repeat_message(first: _Page, second: _Page) -> str:
    return (
        f"'{first.file.name}' and '{second.file.name}' have the same slice number. Keep one "
        "picture a slice, and one scan a folder."
    )


def _read(pages: list[_Page], as_labels: bool, progress: Progress) -> NDArray[np.float32]:
    shape = (len(pages), *pages[0].shape)
    limits.check_shape(shape, "The stack of pictures")
    volume = np.empty(shape, np.float32)
    depths: dict[int, str] = {}
    multi_page = pages[0].file.read() if pages[-1].index else None

    def read(index: int, decoder: Decoder) -> None:
        file = pages[index].file
        # A decoder keeps the last file, so that one with many pages crosses to it only once.
        content = None if multi_page and decoder.is_running else multi_page or file.read()
        kind, size, pixels = decoder.decode(
            file.name, "picture", content, pages[index].index, as_labels
        )
        with refusing_damage(file.name):
            values = np.frombuffer(pixels, kind).reshape(size)
            depths[values.itemsize] = file.name
            volume[index] = _one_channel(values, as_labels)

    for_each(range(len(pages)), read, progress, "Reading the pictures")
    if len(depths) > 1 and not as_labels:
        first, second, *_ = depths.values()
        raise InputError(
            f"'{first}' and '{second}' differ in bit depth. Save all the slices in the same way."
        )
    return volume


def _one_channel(values: NDArray[Any], as_labels: bool) -> NDArray[Any]:
    if values.ndim == 2:
        return values
    red, green, blue = np.moveaxis(values, 2, 0)
    is_grey = (red == green) & (green == blue)
    return np.where(is_grey, red, values @ ((2**16, 2**8, 1) if as_labels else _LUMA))
