"""For immutable values whose costly parts are made on first use."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Keeper:
    """What is kept is no part of a pickle or a copy. Threads that meet may each make it."""

    __slots__ = ("_kept",)

    _kept: dict[Hashable, Any]

    def _keep(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        try:
            return self._kept[key]  # type: ignore[no-any-return]
        except (AttributeError, KeyError):
            pass
        value = make(*arguments)
        object.__setattr__(self, "_kept", {**getattr(self, "_kept", {}), key: value})
        return value

    def __getstate__(self) -> Any:
        state: Any = super().__getstate__()
        return state[0], {name: value for name, value in state[1].items() if name != "_kept"}
