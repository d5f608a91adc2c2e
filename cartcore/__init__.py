"""CartCore finds and measures knee cartilage in MRI.

import cartcore
study = cartcore.segment(cartcore.load("knee.zip"))
areas = study.areas()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cartcore.api import (
        InputError,
        Study,
        export,
        load,
        load_labels,
        open_study,
        save_study,
        segment,
    )

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Study",
    "export",
    "load",
    "load_labels",
    "open_study",
    "save_study",
    "segment",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `cartcore --help` waits for no numerical library."""
    if name in __all__:
        return getattr(import_module("cartcore.api"), name)
    raise AttributeError(f"module 'cartcore' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
