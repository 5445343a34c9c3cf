"""For immutable values whose costly parts are made on first use."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Cache(dict[Hashable, Any]):
    """It has no lock for a fork to inherit, so threads that meet may each make a value."""

    def made(self, key: Hashable, make: Callable[..., T], *arguments: Any) -> T:
        if key not in self:
            self[key] = make(*arguments)
        return self[key]  # type: ignore[no-any-return]
