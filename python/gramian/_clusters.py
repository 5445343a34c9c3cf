"""Sums of scores by cluster, in pieces that merge by key."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core.cells import Cells
from gramian._core.inference import Frame, times_transpose
from gramian._input import Sample, Source
from gramian._types import Floats

_BLOCK = 2048  # Clusters whose scores are multiplied at once.


@dataclass(frozen=True, slots=True)
class ClusterSums:
    keys: NDArray[Any]
    sums: Floats  # Clusters by targets by the frame's coordinates.
    cells: Cells | None  # In a frame by level.


def sum_clusters(frame: Frame, source: Source, whiten: bool, threads: int) -> ClusterSums:
    """Of the clusters that have a row that counts."""
    return source.reduce(partial(_sum, frame, whiten, threads), _join)


def outer_products(sums: Floats, rows: Floats | None, threads: int) -> Floats:
    """For each target, the sum over the clusters of (rows @ sum)(rows @ sum)'."""
    size = sums.shape[2] if rows is None else len(rows)
    total = np.zeros((sums.shape[1], size, size))
    for start in range(0, len(sums), _BLOCK):
        for target, products in enumerate(total):
            block = sums[start : start + _BLOCK, target]
            scores = block.T.copy() if rows is None else times_transpose(rows, block, threads)
            products += times_transpose(scores, scores, threads)
    return total


def _sum(frame: Frame, whiten: bool, threads: int, sample: Sample) -> ClusterSums:
    assert sample.clusters is not None
    sums, seen, cells = frame.sum_clusters(sample.data, whiten, sample.clusters.coder, threads)
    keys = sample.clusters.values
    if seen.all():
        return ClusterSums(keys, sums, cells)
    return ClusterSums(keys[seen], sums[seen], cells and Cells([(cells, np.cumsum(seen) - 1)]))


def _join(first: ClusterSums, second: ClusterSums) -> ClusterSums:
    if len(first.keys) == 0 or len(second.keys) == 0:
        return second if len(second.keys) else first
    # NumPy would round long integers to join them with floats.
    dtype = None if first.keys.dtype.kind == second.keys.dtype.kind else object
    joined = np.concatenate([first.keys, second.keys], dtype=dtype)
    keys, places = np.unique(joined, return_inverse=True)
    early, late = places[: len(first.keys)], places[len(first.keys) :]
    sums = np.zeros((len(keys), *first.sums.shape[1:]))
    sums[early] = first.sums
    sums[late] += second.sums
    cells = first.cells and second.cells and Cells([(first.cells, early), (second.cells, late)])
    return ClusterSums(keys, sums, cells)
