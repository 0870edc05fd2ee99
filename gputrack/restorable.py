"""Pickling and copying objects that own scratch buffers, views of buffers or recorded graphs."""

from functools import cached_property
from typing import Any


class Restorable:
    """Whatever is a ``cached_property`` is left out of a pickle or a copy, which makes it again when it is needed."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not self._is_cached(name)}

    def forget_cached(self) -> None:
        for name in list(filter(self._is_cached, vars(self))):
            delattr(self, name)

    def _is_cached(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)
