"""The passes that sum scores by cluster, and the search for what rests on one cluster alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from gramian._base.memory import physical_memory
from gramian._core.inference import Whitening
from gramian._core.sandwich import Sandwich, jackknife_bytes
from gramian._data import Sample, Source
from gramian._inference.keyed_sums import (
    KeyColumns,
    KeyedSums,
    joined,
    joint_coder,
    key_columns,
    piled,
    union,
)

# Places among a sample's columns of keys. Rows that agree in all of them are one cluster.
Ways: TypeAlias = tuple[int, ...]
# The core's Covariance, as a dict of arrays and numbers; and whether it has lost digits.
Found: TypeAlias = tuple[dict[str, Any], bool]
_Piles: TypeAlias = dict[Ways, list[KeyedSums]]

_MOST_OF_MEMORY = 0.25  # While sums grow and merge, they take up to three times their room.
_FEW_GROUPS = 4


@dataclass(frozen=True)
class ClusterPass:
    whitening: Whitening
    kind: str
    threads: int
    ways: Ways | None = None  # None for each way, and for each intersection of some.
    # Whether an intersection that has a cluster for each row of a sample may be summed by row.
    by_row: bool = False
    coordinates: str = "cheapest"
    only: KeyColumns | None = None  # The keys of the clusters to sum, if not all.
    groups: int = 0  # Those are dealt out to so many groups, each summed as one cluster.
    probed: bool = False

    def united(self, piles: _Piles) -> dict[Ways, KeyedSums]:
        return {ways: joined(pile, self.threads) for ways, pile in piles.items()}

    def sums(self, source: Source) -> KeyedSums:
        assert self.ways is not None
        return self.united(source.reduce(self.sum, self.join))[self.ways]

    def sum(self, sample: Sample) -> _Piles:
        if self.ways:
            return {self.ways: [self._sum_ways(self.ways, sample)]}
        count = len(sample.clusters)
        if self.kind == "CR3" and count > 1:
            raise ValueError(f'cov="CR3" takes one column of clusters, not {count}: use "cluster"')
        subsets = (ways for size in range(count) for ways in combinations(range(count), size + 1))
        return {ways: [self._sum_ways(ways, sample)] for ways in subsets}

    def _sum_ways(self, ways: Ways, sample: Sample) -> KeyedSums:
        columns = [sample.clusters[way] for way in ways]
        coder = joint_coder(columns, self.threads)
        self._check_room(coder.count)
        kind, count, groups = self.kind, coder.count, None
        find_keys = partial(key_columns, columns, coder)
        if self.by_row and not self.ways and len(ways) > 1 and count == sample.x.rows:
            kind, count, find_keys = "HC0", 0, partial(tuple, ())
        if self.only is not None:
            keys, (places, wanted) = union([find_keys(), self.only], self.threads)
            by_place = np.full(len(keys[0]), -1, np.int32)
            by_place[wanted] = np.arange(len(wanted)) % self.groups
            count, groups = self.groups, by_place[places]
            find_keys = partial(tuple, [np.arange(count)])
        options = self.coordinates, coder, groups, self.probed, self.threads
        return KeyedSums(Sandwich(self.whitening, sample.data, kind, 0, *options), count, find_keys)

    def join(self, first: _Piles, second: _Piles) -> _Piles:
        piles = {ways: piled(first[ways], second[ways], self.threads) for ways in first}
        for pile in piles.values():
            self._check_room(pile[0].count)
        return piles

    def _check_room(self, clusters: int) -> None:
        if self.kind != "CR3" or self.only is not None:
            return
        needed = jackknife_bytes(self.whitening, clusters)
        memory = physical_memory()
        if needed > _MOST_OF_MEMORY * memory:
            raise ValueError(
                f'cov="CR3" keeps a matrix for each cluster. For {clusters:,} clusters that is '
                f"{needed / 1e9:.3g} GB, more than {_MOST_OF_MEMORY:.0%} of this machine's memory: "
                'use cov="cluster", which keeps a vector for each'
            )


def settled(scores: ClusterPass, keyed: KeyedSums, source: Source) -> Found:
    """The covariance of what a pass has summed, with its blind directions: see blind.hpp."""
    whitening, threads = scores.whitening, scores.threads
    arrays, rough, doubt = keyed.sums.finish(whitening, None, threads)
    if doubt["wants_probe"]:
        keyed = replace(scores, probed=True).sums(source)
        arrays, rough, doubt = keyed.sums.finish(whitening, None, threads)
    # A look at a suspect takes a matrix. Whitened sums have the leverage, which clears most.
    if len(doubt["suspects"]) > 2 * whitening.width and not keyed.sums.whitened:
        keyed = replace(scores, coordinates="whitened").sums(source)
        arrays, rough, doubt = keyed.sums.finish(whitening, None, threads)
    suspects, at_once = doubt["suspects"], doubt["at_once"]
    if not len(suspects):
        return arrays, rough

    def grams(places: Sequence[int], groups: int) -> Sandwich:
        only = tuple(column[places] for column in keyed.keys)
        return replace(scores, kind="CR3", only=only, groups=groups).sums(source).sums

    # A group of clusters has all their blind directions, so one pass may clear them all.
    if len(suspects) > at_once and not grams(suspects, _FEW_GROUPS).has_blind(threads):
        return arrays, rough
    for first in range(0, len(suspects), at_once):
        some = suspects[first : first + at_once]
        keyed.sums.add_blind(grams(some, min(at_once, len(suspects))), threads)
    return keyed.sums.finish(whitening, None, threads)[:2]
