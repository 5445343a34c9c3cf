"""For immutable values whose costly parts are made on first use.

There is no lock for a fork to inherit, so threads that meet may each make a value.
"""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cache(dict[Hashable, Any]):
    def made(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        if key not in self:
            self[key] = make(*arguments)
        return self[key]  # type: ignore[no-any-return]


class cached_property(Generic[T]):
    """That of `functools` has one lock for all instances, before Python 3.12."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make
        self.__doc__ = make.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        made: T = vars(instance).setdefault(self._make.__name__, self._make(instance))
        return made
