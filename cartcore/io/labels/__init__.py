"""Reading a label map, and placing it on an image."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.geometry import Reorder, RestatedGrid, UnstatedGrid, as_stated, place_labels
from cartcore.io.images import as_source
from cartcore.io.labels.coverage import (
    carried_over,
    detect_labelled_slices,
    require_sagittal_tracing,
)
from cartcore.io.labels.files import read_label_file
from cartcore.io.labels.numbering import FIBULA, LabelMapping, parse_mapping, renumbered
from cartcore.io.labels.orientation import fits_better_reversed, upright
from cartcore.io.labels.record import LabelFile, LabelRecord
from cartcore.segmentation import Cartilage, Labels, Mask, Provenance, Segmentation
from cartcore.series import Grid, Series, Spacing
from cartcore.tissues import BONES, CARTILAGES, is_among, only

_LEAST_FRACTION_INSIDE = 0.5
_SIGNS_OF_LABELLING = (*BONES, *CARTILAGES)
"""A slice with nothing but menisci does not say that it holds no cartilage."""


def load_labels(
    source: Any,
    onto: Series | Grid | None = None,
    mapping: LabelMapping | None = None,
    *,
    labelled_slices: Literal["detect", "all", "non-empty"] | Iterable[int] = "detect",
    spacing_mm: Spacing | None = None,
    name: str | None = None,
) -> Segmentation:
    """Read a label map into CartCore's numbering, and place it on an image.

    Parameters
    ----------
    source : path, (name, bytes), list of those, nibabel image, SimpleITK image or array
        An array has the shape (slices, rows, columns), in the standard orientation.
    onto : Series or Grid, optional
        The grid of the result, on which the map is placed by its coordinates. By default, its own.
    mapping : dict or str, optional
        What each value is, as in `{1: "femoral", 8: "fibula"}` or `"1=femoral,8=fibula"`.
    labelled_slices : {"detect", "all", "non-empty"} or indices
        Which slices were looked at. By default a map traced on some slices is recognised.
    spacing_mm : (float, float, float), optional
        Between slices, rows and columns, for an array or pictures without `onto`.
    name : str, optional
        By default the one in CartCore's own exports, or else "reference".

    Returns
    -------
    Segmentation
        With uint8 `labels` of shape (slices, rows, columns).

    Examples
    --------
    >>> mask = truth.mask(Cartilage.TIBIAL)
    >>> [str(part) for part in cartcore.load_labels(mask, series, {1: "tibial"}).cartilages]
    ['tibial']
    """
    target = onto.grid if isinstance(onto, Series) else onto
    slice_mm = target.spacing_mm[0] if target else None
    file = read_label_file(as_source(source, spacing_mm, target), slice_mm)
    if isinstance(source, np.ndarray):
        onto = spacing_mm = None  # It lies on its grid already, whatever the scan's files say.
    grid, stated, values = _in_standard_orientation(file, onto, spacing_mm)
    if labelled_slices == "detect" and file.record is None:
        require_sagittal_tracing(values)
    numbers = parse_mapping(mapping) if mapping else None
    labels, held = renumbered(values, grid, numbers, file.names, is_ours=bool(file.record))
    cartilages = _cartilages(file.record, held, numbers)
    if _goes_by_anatomy(file, onto):
        turn = upright(labels, grid.spacing_mm)
        labels, stated = turn.array(labels).copy(), stated and turn.grid(stated)
        grid = turn.declared_standard(grid)[0]
        grid = _same_size(target, grid.shape) if target else grid
    elif isinstance(onto, Series) and not file.stack.states_grid:
        _require_slice_order(labels, onto)
    labelled = _labelled(file, labels, grid) if labelled_slices == "detect" else None
    fewer = file.record.slices_by_cartilage if file.record and labelled_slices == "detect" else {}
    by_cartilage = {part: np.isin(np.arange(len(labels)), at) for part, at in fewer.items()}
    if target is not None:
        _require_overlap(labels, grid, target)
        labels = place_labels(labels, grid, target)
        labelled = None if labelled is None else _labelled_on(target, labelled, grid, labels)
        by_cartilage = {p: carried_over(at, grid, target, labels) for p, at in by_cartilage.items()}
        grid = target
    elif stated:
        grid = RestatedGrid(grid.shape, grid.affine_lps, stated.affine_lps)
    fibula = labels == FIBULA if FIBULA in held else None
    if fibula is not None:
        labels[fibula] = 0
    if not isinstance(labelled_slices, str) or labelled_slices == "non-empty":
        labelled = _chosen_slices(labelled_slices, labels)
    return Segmentation(
        labels,
        grid,
        name or (file.record.name if file.record else "reference"),
        file.record.provenance if file.record else Provenance.IMPORTED,
        cartilages,
        None if labelled is None or labelled.all() else labelled,
        fibula=fibula,
        slices_by_cartilage=by_cartilage,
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


def _labelled(file: LabelFile, labels: Labels, grid: Grid) -> Mask | None:
    if file.record is None:
        return detect_labelled_slices(only(labels, _SIGNS_OF_LABELLING), grid.spacing_mm[0])
    if file.record.labelled_slices is None:
        return None
    return np.isin(np.arange(len(labels)), file.record.labelled_slices)


def _labelled_on(target: Grid, labelled: Mask, grid: Grid, labels: Labels) -> Mask:
    labelled = carried_over(labelled, grid, target, labels)
    if not labelled.any():
        raise InputError(
            "The label map is traced on some slices only, and none of them is a slice of this "
            "image. Open the series on which it was traced."
        )
    labels[~labelled] = 0
    return labelled


def _chosen_slices(choice: str | Iterable[int], labels: Labels) -> Mask:
    if choice == "non-empty":
        return np.asarray(is_among(labels, _SIGNS_OF_LABELLING).any(axis=(1, 2)))
    indices: list[Any] = list(choice)
    if not indices or not set(indices) <= set(range(len(labels))):
        raise InputError(f"The labelled slices must be among slices 1 to {len(labels)}.")
    return np.isin(np.arange(len(labels)), indices)


def _require_overlap(labels: Labels, grid: Grid, target: Grid) -> None:
    if grid.matches(target):
        return
    cartilage = np.flatnonzero(is_among(labels, CARTILAGES))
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
