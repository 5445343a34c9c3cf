"""Sums of scores by cluster, in pieces that merge by key."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich, jackknife_bytes
from gramian._data import Sample, Source

_MOST_OF_MEMORY = 0.25  # While sums grow and merge, they take up to three times their room.
_FEW_GROUPS = 4


class _Keyed(NamedTuple):
    keys: NDArray[Any]  # For each of the sums' places.
    sums: Sandwich


@dataclass(frozen=True)
class _Pass:
    whitening: Whitening
    kind: str
    threads: int
    joins: bool  # Only if there are pieces to join are the keys worth fetching.
    coordinates: str = "cheapest"
    only: NDArray[Any] | None = None  # The keys of the clusters to sum, if not all.
    groups: int = 0  # Those are dealt out to so many groups, each summed as one cluster.
    probed: bool = False

    def over(self, source: Source) -> _Keyed:
        return source.reduce(self.sum, self.join)

    def sum(self, sample: Sample) -> _Keyed:
        assert sample.clusters is not None
        coder = sample.clusters.coder
        self.check_room(coder.count)
        keys = sample.clusters.values if self.joins else np.arange(coder.count)
        groups = None
        if self.only is not None:
            _, places, wanted_places = _union(keys, self.only)
            by_place = np.full(len(keys) + len(self.only), -1)
            by_place[wanted_places] = np.arange(len(self.only)) % self.groups
            keys, groups = np.arange(self.groups), by_place[places]
        sums = Sandwich(
            self.whitening,
            sample.data,
            self.kind,
            0,
            self.coordinates,
            coder,
            groups,
            self.probed,
            self.threads,
        )
        return _Keyed(keys, sums)

    def join(self, first: _Keyed, second: _Keyed) -> _Keyed:
        keys, early, late = _union(first.keys, second.keys)
        self.check_room(len(keys))
        return _Keyed(keys, first.sums.joined(early, second.sums, late, len(keys)))

    def check_room(self, clusters: int) -> None:
        if self.kind != "CR3" or self.only is not None:
            return
        needed = jackknife_bytes(self.whitening, clusters)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if needed > _MOST_OF_MEMORY * memory:
            raise ValueError(
                f'cov="CR3" keeps a matrix for each cluster. For {clusters:,} clusters that is '
                f"{needed / 1e9:.3g} GB, more than {_MOST_OF_MEMORY:.0%} of this machine's memory: "
                'use cov="cluster", which keeps a vector for each'
            )


def by_cluster(
    kind: str, whitening: Whitening, source: Source, threads: int
) -> tuple[dict[str, Any], bool]:
    """The core's Covariance, and whether it has lost digits. See also inference/blind.hpp."""
    scores = _Pass(whitening, kind, threads, joins=not isinstance(source, Sample))
    keys, sums = scores.over(source)
    arrays, rough, doubt = sums.finish(whitening, None, threads)
    if doubt["wants_probe"]:
        keys, sums = replace(scores, probed=True).over(source)
        arrays, rough, doubt = sums.finish(whitening, None, threads)
    # A look at a suspect takes a matrix. Whitened sums have the leverage, which clears most.
    if len(doubt["suspects"]) > 2 * whitening.width and not sums.whitened:
        keys, sums = replace(scores, coordinates="whitened").over(source)
        arrays, rough, doubt = sums.finish(whitening, None, threads)
    suspects, at_once = keys[doubt["suspects"]], doubt["at_once"]
    if not len(suspects):
        return arrays, rough
    grams = replace(scores, kind="CR3", only=suspects, groups=_FEW_GROUPS)
    # A group of clusters has all their blind directions, so one pass may clear them all.
    if len(suspects) > at_once and not grams.over(source).sums.has_blind(threads):
        return arrays, rough
    for first in range(0, len(suspects), at_once):
        grams = replace(
            grams, only=suspects[first : first + at_once], groups=min(at_once, len(suspects))
        )
        sums.add_blind(grams.over(source).sums, threads)
    return sums.finish(whitening, None, threads)[:2]


def _union(first: NDArray[Any], second: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The keys of both, and the places among them of the first's and the second's."""
    parts = [keys for keys in (first, second) if len(keys)] or [first]
    # NumPy would round long integers to join them with floats.
    dtype = None if parts[0].dtype.kind == parts[-1].dtype.kind else object
    keys, places = np.unique(np.concatenate(parts, dtype=dtype), return_inverse=True)
    return keys, places[: len(first)], places[len(first) :]
