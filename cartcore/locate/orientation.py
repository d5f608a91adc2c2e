"""Which way up a stack of pictures lies, judged from the knee in it."""

from dataclasses import replace

from cartcore.errors import InputError
from cartcore.io.scans.turning import IN_PLANE_TURNS, Turn, turned
from cartcore.locate.model import load_model
from cartcore.locate.predict import find_joint, predict, spread_slices
from cartcore.progress import silent
from cartcore.series import Grid, Series


def orient_by_anatomy(series: Series) -> Series:
    """Turn or mirror the slices so that the femur is at the top and the patella on the left.

    Slice order stays as it is: a left knee in reverse order looks just like a right one.
    """
    odds = {turn: _upright_odds(turned(_middle_of(series), turn)) for turn in IN_PLANE_TURNS}
    best = max(odds, key=odds.__getitem__)
    if odds[best] < 0:
        raise InputError(
            "No sagittal knee was found in these pictures, whichever way they are turned. "
            "Check that they show one, and that the spacing given is right."
        )
    found = "were upright" if best == Turn() else "have been turned upright"
    note = f"Judging by the anatomy, the pictures {found}."
    return replace(turned(series, best), orientation_known=True, notes=(*series.notes, note))


def _middle_of(series: Series) -> Series:
    """The middle half of the slices, which is enough to judge by."""
    quarter = len(series.voxels) // 4
    voxels = series.voxels[quarter : len(series.voxels) - quarter]
    return Series(voxels, Grid.sagittal(voxels.shape, series.spacing_mm))


def _upright_odds(series: Series) -> float:
    model = load_model()
    joint = find_joint(series, model)
    if joint is None:
        return float("-inf")
    indices = spread_slices(joint.slices, series.spacing_mm[0])
    return predict(series, model, joint.window, indices, silent).upright
