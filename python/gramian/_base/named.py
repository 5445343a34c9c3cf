"""Arrays of figures that can also be indexed by the names of their terms."""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from gramian._base.errors import listing
from gramian._base.types import Floats

# Gives the names along an axis. It is called only for a look-up: a model may have millions.
Names = Callable[[], Sequence[str]]


class NamedArray(np.ndarray[Any, np.dtype[np.float64]]):
    """`values["educ"]` looks along the axis of terms, and so does a list of names.

    What is computed or cut from one has no names, since its entries may no longer match them.
    Its pickle is that of a plain array.
    """

    _axes: Sequence[Names | None] = ()
    _term_axis = 0

    @staticmethod
    def of(values: Floats, axes: Sequence[Names | None], term_axis: int) -> Floats:
        array = values.view(NamedArray)
        array._axes, array._term_axis = axes, term_axis
        return array

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[self._positions(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        np.asarray(self)[self._positions(key)] = value

    def copy(self, order: Any = "C") -> Any:
        return NamedArray.of(np.array(self, order=order), self._axes, self._term_axis)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # The operation was in place.
            return self
        return np.asarray(array)[()] if array.ndim == 0 else np.asarray(array)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        plain = tuple(np.asarray(x) if isinstance(x, NamedArray) else x for x in arguments)
        return super().__array_function__(function, types, plain, keywords)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def _positions(self, key: Any) -> Any:
        if _is_named(key):
            key = (slice(None),) * self._term_axis + (key,)
        if not isinstance(key, tuple) or not any(map(_is_named, key)):
            return key
        # Past an ellipsis, the axes are counted from the last.
        gap = next((k for k, part in enumerate(key) if part is Ellipsis), len(key))
        return tuple(
            self._look_up(part, k if k < gap else k + self.ndim - len(key))
            for k, part in enumerate(key)
        )

    def _look_up(self, key: Any, axis: int) -> Any:
        if not _is_named(key):
            return key
        get_names = self._axes[axis] if 0 <= axis < len(self._axes) else None
        if get_names is None:
            raise IndexError(f"axis {axis} of this array has no names to find {key!r} among")
        names = get_names()
        return position(names, key) if isinstance(key, str) else [position(names, x) for x in key]


def without_intercept(params: Floats) -> Floats:
    """All but the first along the last axis, with their names if they have any."""
    if not isinstance(params, NamedArray) or (names := params._axes[-1]) is None:
        return params[..., 1:]
    axes = [*params._axes[:-1], lambda: names()[1:]]
    return NamedArray.of(params[..., 1:], axes, params._term_axis)


def position(names: Sequence[str], name: str) -> int:
    """Raises a KeyError unless the name is there just once."""
    if (times := names.count(name)) == 1:
        return names.index(name)
    packed = [other.replace(" ", "") for other in names]  # I(x**2) is called I(x ** 2).
    if times == 0 and packed.count(name.replace(" ", "")) == 1:
        return packed.index(name.replace(" ", ""))
    raise KeyError(f"{times} terms are named {name!r}" if times else lacks(names, name))


def lacks(names: Sequence[str], name: str) -> str:
    if near := get_close_matches(name, names[:10_000]):
        return f"the model has no {name!r}; did you mean {listing(near)}?"
    return f"the model has no {name!r}; it has {listing(names)}"


def _is_named(key: Any) -> bool:
    if isinstance(key, list):
        return bool(key) and all(isinstance(name, str) for name in key)
    return isinstance(key, str)
