"""Dask arrays, and Dask data frames passed as X or y, as a source of one sample for each block."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from gramian import _core
from gramian._input.arrays import is_dask
from gramian._input.dask_tasks import Work, da, merged, stacked
from gramian._input.sample import Sample, T
from gramian._input.series import is_instance
from gramian._types import Floats


@dataclass(frozen=True, slots=True)
class DaskArrays:
    """X, y, weights and cluster keys that are cut alike. It is a Source."""

    read: Callable[..., Sample]  # Makes a sample of blocks of X, y and weights.
    explain: Callable[[_core.BadValue], ValueError]
    arrays: Sequence[Any]  # None for those that were not given.
    progress: bool = False

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        self._check(lambda sample: None)
        return merged(self._map(task), merge, self.progress)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        return stacked(self._map(task), _lengths(self.arrays[0]), self._check(task).shape[1:])

    def _check(self, task: Callable[[Sample], Any]) -> Any:
        """Run a task on no rows, so that a wrong shape or dtype is found before any work."""
        return _on_blocks(self.read, self.explain, task, 0, 0, *map(no_rows, self.arrays))

    def _map(self, task: Callable[[Sample], Any]) -> Work:
        run = partial(_on_blocks, self.read, self.explain, task)
        starts = [0, *accumulate(_lengths(self.arrays[0]))][:-1]
        tasks = [partial(run, k, start) for k, start in enumerate(starts)]
        return Work(tasks, [None if x is None else _blocks(x) for x in self.arrays])


def _on_blocks(
    read: Callable[..., Sample],
    explain: Callable[[_core.BadValue], ValueError],
    task: Callable[[Sample], T],
    k: int,
    start: float,
    *blocks: Any,
) -> T:
    X, y, weights, keys = blocks
    try:
        sample = read(X, y, weights)
        if keys is not None:
            sample.set_clusters(keys)
        return task(sample)
    except _core.BadValue as fault:
        if not math.isnan(start) and (row := fault.args[3]) >= 0:
            fault.args = (*fault.args[:3], row + int(start))
            raise explain(fault) from None
        raise ValueError(f"in block {k}, {explain(fault)}") from None
    except ValueError as error:
        raise ValueError(f"in block {k}, {error}") from None


def _is_frame(values: Any) -> bool:
    return is_instance(values, "dask.dataframe", "DataFrame", "Series")


def no_rows(values: Any) -> Any:
    if values is None:
        return None
    return values._meta if _is_frame(values) else np.empty((0, *values.shape[1:]), values.dtype)


def _lengths(values: Any) -> Sequence[float]:
    return [math.nan] * values.npartitions if _is_frame(values) else values.chunks[0]


def _blocks(values: Any) -> list[Any]:
    return list(values.to_delayed() if _is_frame(values) else values.to_delayed().flat)


def aligned(given: Sequence[Any]) -> list[Any]:
    """Each with whole rows in a block, and with the blocks of the first Dask collection."""
    lengths = _lengths(next(filter(is_dask, given)))
    known = not math.isnan(sum(lengths))
    arrays = []
    for role, values in zip(("X", "y", "weights", "cluster"), given, strict=True):
        if values is not None and not _is_frame(values):
            values = da.asanyarray(values)
            if values.ndim not in (1, 2):
                raise ValueError(f"{role} must have one or two dimensions, not {values.shape}")
            cuts: dict[int, Any] = {1: -1} if values.ndim == 2 else {}
            if known and not math.isnan(rows := values.shape[0]):
                if rows != sum(lengths):
                    raise ValueError(
                        f"the lengths differ: {role} has shape {values.shape}, "
                        f"but the others have {sum(lengths)} rows"
                    )
                cuts[0] = tuple(lengths)
            values = values.rechunk(cuts)
        if values is not None and len(_lengths(values)) != len(lengths):
            raise ValueError(
                f"{role} is cut into other blocks than the rest, and their lengths are unknown: "
                "partition them alike, or call compute_chunk_sizes()"
            )
        arrays.append(values)
    return arrays
