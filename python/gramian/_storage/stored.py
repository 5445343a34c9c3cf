"""Pickles, copies and files of a model, all by way of its plain state."""

import copyreg
import os
from typing import Any, ClassVar, Self

from gramian._storage.container import Container, interpreting
from gramian._storage.state import VERSION, State, check_version, decode, encode

Pickled = tuple[int, str, list[Any], list[Any]]  # The version, the JSON, its arrays and objects.


class Stored:
    """A pickle names only the class, so a subclass sets `__module__` to its public home."""

    __slots__ = ()

    _KIND: ClassVar[str]

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Fill an instance that `__init__` has not seen."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls.__new__(cls)
        model._restore(state)
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        # Left to themselves, protocols 0 and 1 cannot make an instance of an extension's class.
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> Pickled:
        """The arrays are left whole for pickle: a file's checksum would double its time."""
        text, arrays, objects = encode(self._state())
        return VERSION, text, arrays, [foreign.value for foreign in objects]

    def __setstate__(self, pickled: Pickled) -> None:
        check_version(pickled[0], "the pickle")
        _, text, arrays, objects = pickled
        remaining = iter(arrays)
        self._restore(decode(text, lambda dtype, shape: next(remaining), objects))


class Saved(Stored):
    """A model that also goes into a file."""

    __slots__ = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that `gramian.load` reads. The write is atomic."""
        Container(self._KIND, self._state()).save(path)

    @classmethod
    def _from_file(cls, container: Container, what: str) -> Self:
        with interpreting(what):
            return cls._from_state(container.state)
