"""Scans that a method cannot work on."""

from functools import partial

from cartcore.errors import InputError
from cartcore.measure.contrast import marrow_ratio
from cartcore.methods.interface import Method, Scene

BRIGHT_MARROW_RATIO = 0.9
"""Marrow this bright, as a fraction of the layer on the joint surface, is not fat-suppressed."""


def require_usable_contrast(scene: Scene, method: Method) -> None:
    """Refuse a method that needs dark marrow on a scan without fat suppression."""
    ratio = partial(marrow_ratio, scene.series, scene.anatomy)
    if method.needs_dark_marrow and scene.memo.value("marrow", None, ratio) > BRIGHT_MARROW_RATIO:
        raise InputError(
            f"{method.name} cannot work on this series: the marrow is as bright as the cartilage "
            "or brighter. Use the unet method, or a fat-suppressed series."
        )
