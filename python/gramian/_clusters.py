"""Sums of scores by cluster, in pieces that merge by key."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core.cells import Cells
from gramian._core.inference import Frame
from gramian._input import Sample, Source
from gramian._types import Floats


@dataclass(frozen=True, slots=True)
class ClusterSums:
    keys: NDArray[Any]
    sums: Floats  # Clusters by targets by the frame's coordinates.
    cells: Cells | None  # In a frame by level.


def sum_clusters(frame: Frame, source: Source, whiten: bool, threads: int) -> ClusterSums:
    """Of the clusters that have a row that counts."""
    joins = not isinstance(source, Sample)  # Only then are the keys worth fetching.
    return source.reduce(partial(_sum, frame, whiten, joins, threads), _join)


def _sum(frame: Frame, whiten: bool, joins: bool, threads: int, sample: Sample) -> ClusterSums:
    assert sample.clusters is not None
    sums, seen, cells = frame.sum_clusters(sample.data, whiten, sample.clusters.coder, threads)
    keys = sample.clusters.values if joins else np.arange(len(seen))
    if seen.all():
        return ClusterSums(keys, sums, cells)
    return ClusterSums(keys[seen], sums[seen], cells and Cells([(cells, np.cumsum(seen) - 1)]))


def _join(first: ClusterSums, second: ClusterSums) -> ClusterSums:
    if len(first.sums) == 0 or len(second.sums) == 0:
        return second if len(second.sums) else first
    parts = first.keys, second.keys
    # NumPy would round long integers to join them with floats.
    dtype = None if parts[0].dtype.kind == parts[1].dtype.kind else object
    keys, places = np.unique(np.concatenate(parts, dtype=dtype), return_inverse=True)
    early, late = places[: len(first.sums)], places[len(first.sums) :]
    sums = np.zeros((len(keys), *first.sums.shape[1:]))
    sums[early] = first.sums
    sums[late] += second.sums
    cells = first.cells and second.cells and Cells([(first.cells, early), (second.cells, late)])
    return ClusterSums(keys, sums, cells)
