"""Sums of scores by cluster, in pieces that merge by key."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich
from gramian._data import Sample, Source


class ClusterSums(NamedTuple):
    keys: NDArray[Any]  # For each of the sums' places.
    sums: Sandwich


def sum_clusters(
    whitening: Whitening,
    source: Source,
    threads: int,
    kind: str,
    coordinates: str,
    only: NDArray[Any] | None = None,
) -> ClusterSums:
    """Of every cluster, or of those that have these keys."""
    joins = not isinstance(source, Sample)  # Only then are the keys worth fetching.
    return source.reduce(partial(_sum, whitening, kind, coordinates, only, joins, threads), _join)


def _sum(
    whitening: Whitening,
    kind: str,
    coordinates: str,
    only: NDArray[Any] | None,
    joins: bool,
    threads: int,
    sample: Sample,
) -> ClusterSums:
    assert sample.clusters is not None
    coder = sample.clusters.coder
    keys = sample.clusters.values if joins else np.arange(coder.count)
    wanted = None
    if only is not None:
        _, places, wanted_places = _union(keys, only)
        wanted = np.isin(places, wanted_places)
    sums = Sandwich(whitening, sample.data, kind, 0, coordinates, coder, wanted, threads)
    return ClusterSums(keys, sums)


def _join(first: ClusterSums, second: ClusterSums) -> ClusterSums:
    keys, early, late = _union(first.keys, second.keys)
    return ClusterSums(keys, first.sums.joined(early, second.sums, late, len(keys)))


def _union(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The keys of both, and the places among them of the first's and the second's."""
    parts = [keys for keys in (first, second) if len(keys)] or [first]
    # NumPy would round long integers to join them with floats.
    dtype = None if parts[0].dtype.kind == parts[-1].dtype.kind else object
    keys, places = np.unique(np.concatenate(parts, dtype=dtype), return_inverse=True)
    return keys, places[: len(first)], places[len(first) :]
