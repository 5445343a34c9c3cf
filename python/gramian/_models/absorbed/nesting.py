"""Which effects are nested in the clusters: those of which no level has rows in two of them."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import formula as core
from gramian._data.keys import Keys
from gramian._models.absorbed.levels import Codes, Levels, join_keys, plain_keys
from gramian._models.absorbed.projection import WithinSample

_FIRST_ROWS = 1 << 14  # They show nearly every effect that is not nested.


class Homes(NamedTuple):
    """Some levels, and the key of each one's cluster."""

    levels: Codes
    clusters: NDArray[Any]


# For each pair of an effect and a way of clustering that may be nested.
Nesting: TypeAlias = dict[tuple[int, int], Homes]


def find_nesting(within: WithinSample, unknown: list[tuple[int, int]], threads: int) -> Nesting:
    """In one sample less the effects, for these pairs."""
    found = {}
    for e, way in unknown:
        if (
            homes := _homes(within, within.cells.codes[e], within.clusters[way], threads)
        ) is not None:
            found[e, way] = homes
    return found


def merge_nesting(threads: int, first: Nesting, second: Nesting) -> Nesting:
    merged = {}
    for pair in first.keys() & second.keys():
        levels = np.concatenate([first[pair].levels, second[pair].levels])
        clusters = join_keys(first[pair].clusters, second[pair].clusters)
        rows = _row_of_each(levels, Levels((clusters,)).codes(threads))
        if rows is not None:
            merged[pair] = Homes(levels[rows], clusters[rows])
    return merged


def _homes(within: WithinSample, levels: Codes, way: Keys, threads: int) -> Homes | None:
    clusters = way.coder.codes(threads)
    for end in sorted({min(_FIRST_ROWS, len(levels)), len(levels)}):
        counted = np.flatnonzero(_counts(within, end))
        rows = _row_of_each(levels[counted], clusters[counted])
        if rows is None:
            return None
    rows = counted[rows]
    return Homes(levels[rows], plain_keys(way.distinct)[clusters[rows]])


def _counts(within: WithinSample, end: int) -> NDArray[np.bool_]:
    """For each of the first rows, whether it is in the fit."""
    counted: NDArray[np.bool_] = ~np.isnan(core.floats(core.slice(within.target, 0, end)))
    if within.weights is not None:
        counted &= core.floats(core.slice(within.weights.view, 0, end)) > 0
    return counted


def _row_of_each(levels: Codes, clusters: Codes) -> NDArray[np.intp] | None:
    """A row of each level; None unless the level's other rows have that row's cluster."""
    rows = np.full(levels.max(initial=-1) + 1, -1)
    rows[levels] = np.arange(len(levels))
    if not np.array_equal(clusters[rows].take(levels), clusters):
        return None
    return rows[rows >= 0]
