"""Self-describing parameters, from which controls, options and `run.json` derive."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

from cartcore.errors import InputError


class Region(StrEnum):
    """Where methods search: a band along the bone, or the thesis's box."""

    BAND = "band"
    BOX = "box"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"There is no search region {value!r}. Use {' or '.join(cls)}.")


@dataclass(frozen=True)
class ParameterSpec:
    """How one parameter is shown and which values it takes."""

    label: str
    help: str
    unit: str = ""
    limits: tuple[float, float] | None = None
    step: float | None = None
    choices: tuple[str, ...] = ()


def parameter(default: Any, label: str, help: str, **details: Any) -> Any:
    """A dataclass field that carries a `ParameterSpec`."""
    return field(default=default, metadata={"spec": ParameterSpec(label, help, **details)})


@dataclass(frozen=True)
class Parameters:
    """Base of a method's parameters. Fields are bool, int, float or str, made by `parameter`."""

    def __post_init__(self) -> None:
        for name, described in self.specs().items():
            value = getattr(self, name)
            if described.choices and value not in described.choices:
                raise InputError(f"{name} is {value!r}. Use one of {', '.join(described.choices)}.")
            if described.limits and not described.limits[0] <= value <= described.limits[1]:
                low, high = described.limits
                raise InputError(f"{name} is {value}. Use a value from {low:g} to {high:g}.")

    @classmethod
    def specs(cls) -> dict[str, ParameterSpec]:
        return {entry.name: entry.metadata["spec"] for entry in fields(cls)}

    def departures(self) -> list[str]:
        """The values that are not the defaults, in words."""
        return [
            f"{spec.label.lower()} {getattr(self, name)} {spec.unit}".strip()
            for name, spec in self.specs().items()
            if getattr(self, name) != getattr(type(self), name)
        ]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Build from values that may be text, as on a command line."""
        defaults = {entry.name: entry.default for entry in fields(cls)}
        converted = {}
        for name, value in values.items():
            if name not in defaults:
                known = ", ".join(defaults) or "none"
                raise InputError(f"There is no parameter {name!r}. This method has: {known}.")
            kind: Any = type(defaults[name])
            try:
                converted[name] = _TRUTHS[str(value).lower()] if kind is bool else kind(value)
            except (KeyError, ValueError):
                raise InputError(
                    f"{name} is {value!r}. Give a value like its default, {defaults[name]!r}."
                ) from None
        return cls(**converted)


_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
