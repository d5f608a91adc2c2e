"""Refusals that a page can answer by asking the user, and the wording for damaged files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cartcore.errors import Cancelled, InputError


class MissingSpacing(InputError):
    """The input does not say how large its voxels are. Load it again with `spacing_mm`."""


class MappingNeeded(InputError):
    """A label map is numbered in another way. Load it again with `mapping`.

    `volumes_mm3` has the volume of each value in the map, and `names` any names that it gives.
    """

    def __init__(
        self,
        message: str,
        volumes_mm3: Mapping[int, float] | None = None,
        names: Mapping[int, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.volumes_mm3 = dict(volumes_mm3 or {})
        self.names = dict(names or {})


def damaged(file_name: str, fault: str = "is damaged or cut short") -> InputError:
    return InputError(f"The file '{file_name}' {fault}. Copy or export it again.")


@contextmanager
def refusing_damage(file_name: str) -> Iterator[None]:
    """Turn whatever a parser raises into a refusal.

    The parser's own text is dropped, since it may quote the patient's details.
    """
    try:
        yield
    except (InputError, Cancelled):
        raise
    except PermissionError:
        raise InputError(f"The file '{file_name}' may not be read. Check its rights.") from None
    except MemoryError:
        raise InputError(
            f"The file '{file_name}' needs more memory than is free. If it is whole, crop it to "
            "the knee or close other programs."
        ) from None
    except Exception:
        raise damaged(file_name) from None
