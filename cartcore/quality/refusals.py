"""Scans that a method cannot work on."""

from cartcore.anatomy.bones import Anatomy
from cartcore.errors import InputError
from cartcore.measure.contrast import marrow_ratio
from cartcore.methods.interface import Method
from cartcore.series import Series

BRIGHT_MARROW_RATIO = 0.9
"""Marrow this bright, as a fraction of the layer on the joint surface, is not fat-suppressed."""


def require_usable_contrast(series: Series, anatomy: Anatomy, method: Method) -> None:
    """Refuse a method that needs dark marrow on a scan without fat suppression."""
    if method.needs_dark_marrow and marrow_ratio(series, anatomy) > BRIGHT_MARROW_RATIO:
        raise InputError(
            f"{method.name} cannot work on this series: the marrow is as bright as the cartilage "
            "or brighter. Use the unet method, or a fat-suppressed series."
        )
