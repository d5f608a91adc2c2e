"""How each method is asked to run."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from cartcore.errors import InputError
from cartcore.methods.registry import find_method
from cartcore.parameters import Parameters, Region
from cartcore.study.edits import Edits
from cartcore.study.results import Result
from cartcore.study.store import Key


@dataclass(frozen=True)
class Request:
    """How a method is asked to run."""

    parameters: Parameters
    region: Region

    def record(self) -> dict[str, Any]:
        return {"parameters": asdict(self.parameters), "region": self.region}

    @classmethod
    def from_record(cls, method: str, record: Mapping[str, Any]) -> "Request":
        """A value that another version stored and this one does not take gives way to a default."""
        kind, taken = find_method(method).parameters, {}
        for name, value in record["parameters"].items():
            with suppress(InputError):
                kind.from_values({name: value})
                taken[name] = value
        return cls(kind.from_values(taken), Region(record["region"]))


class Requests:
    """A request for every method. `region` is that of the methods that were never asked for.

    The request of a method that holds work is a part of that work. It is saved with it, so it
    outlasts a restart, and it is the same in every tab.
    """

    def __init__(self, edits: Edits, results: Mapping[str, Result]) -> None:
        self._edits = edits
        self._asked = {name: Request.from_record(name, r.record()) for name, r in results.items()}
        self.region = Region.BAND
        earlier = [name for name in (*edits.methods(), *results) if not find_method(name).region]
        if earlier:
            self.region = self[earlier[0]].region

    def __getitem__(self, method: str) -> Request:
        saved = self._edits.read(Key("settings", method))
        if saved and method in self._edits.worked_on():
            self._asked[method] = Request.from_record(method, saved)
        return self._asked.get(method) or Request(find_method(method).parameters(), self.region)

    def __setitem__(self, method: str, request: Request) -> None:
        self._edits.store.refresh()
        if method in self._edits.worked_on() and request != self[method]:
            self._edits.write(Key("settings", method), request.record())
        self._asked[method] = request

    def search(self, region: Region) -> None:
        """Have every method search this region."""
        for method in {*self._asked, *self._edits.methods()}:
            self[method] = Request(self[method].parameters, region)
        self.region = region
