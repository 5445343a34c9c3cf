"""Lets threads share an estimator.

Its lock is kept outside it, since scikit-learn copies and compares all its attributes.
"""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

_LOCKS: WeakKeyDictionary[object, AbstractContextManager[Any]] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # In a child, the threads that held the locks are gone.
    os.register_at_fork(after_in_child=_LOCKS.clear)


def lock_of(estimator: object) -> AbstractContextManager[Any]:
    return _LOCKS.setdefault(estimator, threading.RLock())


class made_on_first_use:
    """A cached property that is made and stored under the lock, so no update comes in between."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make, self.__doc__ = make, make.__doc__

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        name, attributes = self._make.__name__, vars(estimator)
        with lock_of(estimator):
            if name not in attributes:
                attributes[name] = self._make(estimator)
            return attributes[name]
