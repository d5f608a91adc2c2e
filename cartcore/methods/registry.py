"""Every method by name. A new method is one module and one line here."""

from typing import Any

from cartcore.errors import InputError
from cartcore.methods import unet
from cartcore.methods.cheong import asm, canny
from cartcore.methods.interface import Method
from cartcore.methods.ngo import acmm, bssm, nncm

METHODS = {
    method.name: method
    for method in (
        bssm.METHOD,
        nncm.METHOD,
        acmm.METHOD,
        canny.METHOD,
        asm.METHOD,
        asm.COOTES_METHOD,
        unet.METHOD,
    )
}
DEFAULT_METHODS = ("bssm", "nncm", "acmm")
RECOMMENDED = "unet"


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def title_of(subject: Any) -> str:
    """What people call a name, or a segmentation or its footprint, as in "BSSM, corrected"."""
    if not isinstance(subject, str):
        return title_of(subject.method) + ", corrected" * (subject.name != subject.method)
    return METHODS[subject].title if subject in METHODS else subject[:1].upper() + subject[1:]
