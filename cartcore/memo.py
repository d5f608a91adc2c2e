"""The one cache of values that are worked out from others."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")


class Memo(dict[Hashable, tuple[Any, Any]]):
    """Keeps the latest value under each name, with the inputs that it came from."""

    def value(self, name: Hashable, inputs: Any, compute: Callable[[], Value]) -> Value:
        """Compute once, and again when `inputs` no longer equals that of the last call."""
        entry = self.get(name)
        if entry is None or entry[0] != inputs:
            entry = self[name] = inputs, compute()
        kept: Value = entry[1]
        return kept
