"""A sandwich's sums for each cluster, in pieces that merge by key."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.caching import cached_property
from gramian._core import keys as core
from gramian._core.sandwich import Sandwich
from gramian._data.key_numbers import without_negatives
from gramian._data.keys import Keys, code_column
from gramian._data.series import series_columns

# A column for each way of clustering, with an entry for each cluster.
KeyColumns: TypeAlias = tuple[NDArray[Any], ...]


class KeyedSums:
    """The keys are fetched on first use: rows that come in one piece seldom need them."""

    def __init__(self, sums: Sandwich, count: int, find_keys: Callable[[], KeyColumns]) -> None:
        self.sums, self.count, self._find_keys = sums, count, find_keys

    @cached_property
    def keys(self) -> KeyColumns:
        keys = self._find_keys()
        del self._find_keys  # It holds on to the rows.
        return keys

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyedSums, (self.sums, self.count, partial(tuple, self.keys))


def piled(first: list[KeyedSums], second: list[KeyedSums], threads: int) -> list[KeyedSums]:
    """Pieces wait until they outnumber the first one's clusters, which keeps the time linear."""
    pile = first + second
    if sum(piece.count for piece in pile[1:]) >= pile[0].count:
        return [joined(pile, threads)]
    for piece in second:
        _ = piece.keys
    return pile


def joined(pile: Sequence[KeyedSums], threads: int) -> KeyedSums:
    if len(pile) == 1:
        return pile[0]
    keys, places = union([piece.keys for piece in pile], threads)
    sums = Sandwich.joined([piece.sums for piece in pile], places, len(keys[0]))
    return KeyedSums(sums, len(keys[0]), partial(tuple, keys))


def union(sets: Sequence[KeyColumns], threads: int) -> tuple[KeyColumns, list[NDArray[np.int32]]]:
    """The keys of all the sets in ascending order, and the places among them of each set's."""
    columns = [_stacked(parts) for parts in zip(*sets, strict=True)]
    coder = joint_coder([code_column(x, None, "cluster", threads) for x in columns], threads)
    ends, rows = np.cumsum([len(keys[0]) for keys in sets]), coder.first_rows()
    return tuple(x[rows] for x in columns), np.split(coder.codes(threads), ends[:-1])


def _stacked(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    parts = [keys for keys in parts if len(keys)] or parts[:1]
    # NumPy would round long integers to join them with floats.
    alike = len({keys.dtype.kind for keys in parts}) == 1
    return np.concatenate(parts, dtype=None if alike else object)


def joint_coder(ways: Sequence[Keys], threads: int) -> core.Coder:
    """Numbers the combinations of keys, in the order of the first way's, then the second's."""
    coder = ways[0].coder
    for way in ways[1:]:
        joint = core.join(coder, way.coder, threads)
        complete = max(coder.first_missing, way.first_missing) < 0
        numbers = joint if complete else without_negatives(joint)
        coder = core.Coder(series_columns(numbers, "", "second").view, threads)
    return coder


def key_columns(ways: Sequence[Keys], coder: core.Coder) -> KeyColumns:
    """The keys that the ways' joint coder has numbered."""
    if len(ways) == 1:
        return (ways[0].values,)
    rows = coder.first_rows()
    return tuple(way.values[way.coder.codes()[rows]] for way in ways)
