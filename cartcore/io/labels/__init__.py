"""Reading a label map, and placing it on an image."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import Reorder, RestatedGrid, UnstatedGrid, as_stated, place_labels
from cartcore.io.labels.contents import LabelFile
from cartcore.io.labels.coverage import carried_over, require_sagittal_tracing, traced_slices
from cartcore.io.labels.files import read_label_file
from cartcore.io.labels.numbering import LabelMapping, parse_mapping, renumbered
from cartcore.io.labels.orientation import fits_better_reversed, upright
from cartcore.io.labels.record import LabelRecord
from cartcore.io.sources.files import Source
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.segmentation import Cartilage, Labels, Mask, Provenance, Segmentation
from cartcore.series import Grid, Series, Spacing

__all__ = ["MappingNeeded", "load_labels", "parse_mapping"]

_LEAST_FRACTION_INSIDE = 0.5


def load_labels(
    source: Source,
    onto: Series | Grid | None = None,
    mapping: LabelMapping | None = None,
    *,
    labelled_slices: Literal["detect", "all", "non-empty"] | Iterable[int] = "detect",
    spacing_mm: Spacing | None = None,
    name: str | None = None,
) -> Segmentation:
    """A label map in our numbering, on the grid of `onto` or else on its own.

    `labelled_slices` says which slices were looked at: by default a map traced on some slices is
    recognised; otherwise all, those with a label, or the given indices of the result. `name`
    defaults to the one in our own exports, and to "reference".
    """
    target = onto.grid if isinstance(onto, Series) else onto
    file = read_label_file(source, target.spacing_mm[0] if target else None)
    grid, stated, values = _in_standard_orientation(file, onto, spacing_mm)
    if labelled_slices == "detect" and file.record is None:
        require_sagittal_tracing(values)
    labels, held = renumbered(values, grid, mapping, file.names, is_ours=bool(file.record))
    cartilages = _cartilages(file.record, held, mapping)
    if _goes_by_anatomy(file, onto):
        turn = upright(labels, grid.spacing_mm)
        labels, stated = turn.array(labels).copy(), stated and turn.grid(stated)
        grid = turn.declared_standard(grid)[0]
        grid = _same_size(target, grid.shape) if target else grid
    elif isinstance(onto, Series) and not file.stack.states_grid:
        _require_slice_order(labels, onto)
    traced = _traced(file, labels, grid) if labelled_slices == "detect" else None
    if target is not None:
        _require_overlap(labels, grid, target)
        labels = place_labels(labels, grid, target)
        traced = None if traced is None else _traced_on(target, traced, grid, labels)
        grid = target
    elif stated:
        grid = RestatedGrid(grid.shape, grid.affine_lps, stated.affine_lps)
    if not isinstance(labelled_slices, str) or labelled_slices == "non-empty":
        traced = _chosen_slices(labelled_slices, labels)
    return Segmentation(
        labels,
        grid,
        name or (file.record.name if file.record else "reference"),
        file.record.provenance if file.record else Provenance.IMPORTED,
        cartilages,
        None if traced is None or traced.all() else traced,
    )


def _in_standard_orientation(
    file: LabelFile, onto: Series | Grid | None, spacing_mm: Spacing | None
) -> tuple[Grid, Grid | None, NDArray[Any]]:
    """The true grid; the same voxels as the file states them, if that differs; and the values."""
    own_grid = _own_grid(file, onto, spacing_mm)
    reorder = Reorder.to_standard(own_grid.affine_lps)
    stated = reorder.grid(as_stated(own_grid)) if isinstance(own_grid, RestatedGrid) else None
    return reorder.grid(own_grid), stated, reorder.array(file.values)


def _own_grid(file: LabelFile, onto: Series | Grid | None, spacing_mm: Spacing | None) -> Grid:
    """Where the file's voxels truly lie, in the space of `onto` if there is one."""
    stack = file.stack
    if onto is None:
        if file.record and file.record.true_affine_lps is not None:
            return RestatedGrid(
                stack.grid.shape, file.record.true_affine_lps, stack.grid.affine_lps
            )
        return stack.grids(spacing_mm)[1]
    image = (onto.source_grid or onto.grid) if isinstance(onto, Series) else onto
    if isinstance(onto, Grid) and not stack.states_grid:
        return Grid.sagittal(stack.grid.shape, onto.spacing_mm)
    # Pictures have no coordinates. They follow the image's own pictures, or else the viewer.
    if isinstance(image, UnstatedGrid):
        return _same_size(image, stack.grid.shape)
    if isinstance(onto, Series) and not stack.states_grid:
        as_viewed = type(image) is Grid and stack.grid.shape == onto.grid.shape
        return _same_size(onto.grid if as_viewed else image, stack.grid.shape)
    if isinstance(image, RestatedGrid):
        truth_from_stated = image.affine_lps @ np.linalg.inv(image.stated_affine_lps)
        return Grid(stack.grid.shape, truth_from_stated @ stack.grid.affine_lps)
    if not stack.orientation_known and not stack.grid.matches(image):
        raise InputError(
            "The label map has no position or orientation in its header, so it cannot be placed "
            "on this image. Save it again with the image's geometry."
        )
    return stack.grid


def _goes_by_anatomy(file: LabelFile, onto: Series | Grid | None) -> bool:
    if onto is None:
        return not (file.stack.orientation_known or file.record)
    return isinstance(onto, Grid) and not file.stack.states_grid


def _same_size(image: Grid, shape: tuple[int, ...]) -> Grid:
    if shape != image.shape:
        masks, images = ("{} slices of {} × {}".format(*size) for size in (shape, image.shape))
        raise InputError(
            f"The masks are {masks} pixels, and the image is {images}. Give one mask of the same "
            "size for every slice, blank where nothing was traced."
        )
    return Grid(image.shape, image.affine_lps)


def _require_slice_order(labels: Labels, series: Series) -> None:
    if fits_better_reversed(labels, series.voxels):
        raise InputError(
            "The masks fit the image better in the reverse order. Number them as the image's "
            "pictures are numbered or, for other formats, as the viewer numbers the slices."
        )


def _cartilages(
    record: LabelRecord | None, held: set[int], mapping: LabelMapping | None
) -> tuple[Cartilage, ...]:
    looked_for = record.cartilages if record and mapping is None else ()
    cartilages = tuple(part for part in Cartilage if part.label in held or part in looked_for)
    if not cartilages:
        raise InputError(
            "The label map holds no cartilage. Check that it is the right file"
            + ("." if mapping is None else ", and that the mapping names values that it has.")
        )
    return cartilages


def _traced(file: LabelFile, labels: Labels, grid: Grid) -> Mask | None:
    if file.record is None:
        return traced_slices(labels, grid.spacing_mm[0])
    if file.record.labelled_slices is None:
        return None
    return np.isin(np.arange(len(labels)), file.record.labelled_slices)


def _traced_on(target: Grid, traced: Mask, grid: Grid, labels: Labels) -> Mask:
    traced = carried_over(traced, grid, target, labels)
    if not traced.any():
        raise InputError(
            "The label map is traced on some slices only, and none of them is a slice of this "
            "image. Open the series on which it was traced."
        )
    labels[~traced] = 0
    return traced


def _chosen_slices(choice: str | Iterable[int], labels: Labels) -> Mask:
    if choice == "non-empty":
        return np.asarray(labels.any(axis=(1, 2)))
    indices: list[Any] = list(choice)
    if not indices or not set(indices) <= set(range(len(labels))):
        raise InputError(f"The labelled slices must be among slices 1 to {len(labels)}.")
    return np.isin(np.arange(len(labels)), indices)


def _require_overlap(labels: Labels, grid: Grid, target: Grid) -> None:
    if grid.matches(target):
        return
    cartilage = np.flatnonzero((labels > 0) & (labels & 1 == 0))
    if not len(cartilage):
        return
    points = np.array(np.unravel_index(cartilage[:: len(cartilage) // 5000 + 1], labels.shape))
    points_mm = grid.affine_lps @ np.vstack([points, np.ones(points.shape[1])])
    indices = np.rint(np.linalg.inv(target.affine_lps) @ points_mm)[:3].T
    inside = ((indices >= 0) & (indices < target.shape)).all(axis=1).mean()
    if inside < _LEAST_FRACTION_INSIDE:
        centres_mm = (
            points_mm.mean(axis=1),
            target.affine_lps @ (*(np.array(target.shape) - 1) / 2, 1),
        )
        ours, theirs = ("({:.0f}, {:.0f}, {:.0f})".format(*centre) for centre in centres_mm)
        raise InputError(
            f"The label map does not overlap the image: {inside:.0%} of its cartilage lies inside. "
            f"It is centred at {ours} mm and the image at {theirs} mm. Give the labels of this "
            "scan, saved with its geometry."
        )
