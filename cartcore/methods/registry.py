"""Every method by name. A new method is one module and one line here."""

from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import Any

from cartcore.errors import InputError
from cartcore.methods import unet
from cartcore.methods.cheong import asm, canny
from cartcore.methods.interface import Method
from cartcore.methods.ngo import acmm, bssm, nncm, published

METHODS = {
    method.name: method
    for method in (
        bssm.METHOD,
        published.BSSM,
        nncm.METHOD,
        published.NNCM,
        acmm.METHOD,
        published.ACMM,
        canny.METHOD,
        asm.METHOD,
        asm.COOTES_METHOD,
        unet.METHOD,
    )
}
DEFAULT_METHODS = ("bssm", "nncm", "acmm", "unet")
RECOMMENDED = "unet"
_PUBLISHED = {"bssm": published.BSSM.name, "nncm": published.NNCM.name, "acmm": published.ACMM.name}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


class Preset(StrEnum):
    """Which form of the thesis's three methods runs. A published one has a name of its own."""

    IMPROVED = "improved"
    PUBLISHED = "published"
    BOTH = "both"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"There is no preset {value!r}. Use one of {', '.join(cls)}.")

    @classmethod
    def of(cls, names: Collection[str]) -> "Preset":
        if not any(name in names for name in _PUBLISHED.values()):
            return cls.IMPROVED
        return cls.BOTH if any(name in names for name in _PUBLISHED) else cls.PUBLISHED

    def applied_to(self, names: Iterable[str]) -> tuple[str, ...]:
        """These methods in this preset. Those that have only one form stay as they are."""
        chosen: list[str] = []
        for name in map(family_of, names):
            both = name, _PUBLISHED.get(name, name)
            chosen += {self.IMPROVED: both[:1], self.PUBLISHED: both[1:], self.BOTH: both}[self]
        return tuple(dict.fromkeys(chosen))


def family_of(name: str) -> str:
    """The improved form of a published method, and any other name as it is."""
    return next((own for own, other in _PUBLISHED.items() if other == name), name)


def title_of(subject: Any) -> str:
    """What people call a name, or a segmentation or its footprint, as in "BSSM, corrected"."""
    if not isinstance(subject, str):
        return title_of(subject.method) + ", corrected" * (subject.name != subject.method)
    return METHODS[subject].title if subject in METHODS else subject[:1].upper() + subject[1:]
