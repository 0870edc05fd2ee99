"""Users' names for zones and classes."""

import re
from collections.abc import Mapping
from typing import Any

from gputrack.arrays import as_count

_LONGEST = 200
NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
"""What XML cannot hold, or would break a line."""


def as_name(name: Any, what: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be text, got {name!r}")
    if not 0 < len(name.strip()) <= _LONGEST or NOT_TEXT.search(name):
        raise ValueError(f"{what} must be one line of 1 to {_LONGEST} characters, got {name[: 2 * _LONGEST]!r}")
    return name.strip()


class Classes:
    """Each object's class. A child has its parent's, unless it is given its own.

    Args:
        given: One name for all objects, or names by id. The key None names those that are not listed.
    """

    def __init__(self, given: str | Mapping[int | None, str] | None) -> None:
        if not isinstance(given, str | Mapping | None):
            raise TypeError(f"classes must be a name, or a dict of names by id, got {type(given).__name__}")
        named = {None: given} if isinstance(given, str) else dict(given or {})
        named = {id_: as_name(name, "a class name") for id_, name in named.items()}
        self.names = list(dict.fromkeys(named.values())) or ["object"]
        """In the order given. "object" joins them once an object needs it."""
        self._default = named.get(None, "object")
        self._by_id = {as_count(id_, "an id in classes", 1): name for id_, name in named.items() if id_ is not None}

    def inherit(self, parents: Mapping[int, int]) -> None:
        for child, parent in parents.items():
            if parent in self._by_id:
                self._by_id.setdefault(child, self._by_id[parent])

    def name_of(self, id_: int) -> str:
        return self._by_id.get(id_, self._default)

    def index_of(self, id_: int) -> int:
        if (name := self.name_of(id_)) not in self.names:
            self.names.append(name)
        return self.names.index(name)
