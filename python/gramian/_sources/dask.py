"""Dask arrays and data frames. A task runs where its partition lives, and only its result travels.

Results are merged in a tree that the number of partitions fixes, so the bits depend neither on the
scheduler nor on the order in which tasks finish.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from gramian import _core
from gramian._errors import require
from gramian._input import Sample, Schema
from gramian._input.arrays import is_dask
from gramian._input.sample import T, explain
from gramian._input.series import is_instance
from gramian._sources.frame import Frame, Table, Wanted
from gramian._sources.memory import MemoryTable
from gramian._sources.progress import Progress
from gramian._types import Floats

dask, da = require("dask", "dask"), require("dask.array", "dask")
_FAN_IN = 8


class DaskTable(Table):
    def __init__(self, data: Any, progress: bool) -> None:
        self._data, self._progress = data, progress
        self._labels = {str(label): label for label in data.columns}
        self.columns = list(self._labels)

    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return _merged(self._map(wanted, task), merge, self._progress)

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Any:
        tail = _on_partition(wanted, task, 0, self._narrowed(wanted)._meta).shape[1:]
        return _stacked(self._map(wanted, task), [math.nan] * self._data.npartitions, tail)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        raise TypeError(
            f"{purpose} needs all the rows at once, and a Dask data frame is never gathered: "
            "compute it beforehand, or call compute() on the data if it fits in memory"
        )

    def _narrowed(self, wanted: Wanted) -> Any:
        return self._data[[self._labels[self.require(name)] for name in wanted.columns]]

    def _map(self, wanted: Wanted, task: Callable[[Frame], Any]) -> list[Any]:
        run = _delayed(partial(_on_partition, wanted, task), "gramian-partition")
        return [run(k, part) for k, part in enumerate(self._narrowed(wanted).to_delayed())]


def _on_partition(wanted: Wanted, task: Callable[[Frame], T], k: int, partition: Any) -> T:
    frame = MemoryTable(partition, False).gather(wanted, "")
    return task(replace(frame, place=partial("partition {}, row {}".format, k)))


@dataclass(frozen=True, slots=True)
class DaskArrays:
    """X, y, weights and cluster keys that are cut alike. It is a Source."""

    schema: Schema
    arrays: Sequence[Any]  # None for those that were not given.
    drop: bool
    progress: bool = False

    @staticmethod
    def read(
        given: Sequence[Any], missing: str, time_unit: str, progress: bool
    ) -> tuple[Schema, "DaskArrays"]:
        """The first data that a model sees."""
        arrays = _aligned(given)
        X, y, weights, _ = map(_no_rows, arrays)
        schema, _ = Schema.read(X, y, weights, missing, time_unit)
        schema.check_width(len(X))
        return schema, DaskArrays(schema, arrays, schema.drop, progress)

    @staticmethod
    def of(schema: Schema, given: Sequence[Any], drop: bool) -> "DaskArrays":
        return DaskArrays(schema, _aligned(given), drop)

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        self._check(lambda sample: None)
        return _merged(self._map(task), merge, self.progress)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        return _stacked(self._map(task), _lengths(self.arrays[0]), self._check(task).shape[1:])

    def _check(self, task: Callable[[Sample], Any]) -> Any:
        """Run a task on no rows, so that a wrong shape or dtype is found before any work."""
        return _on_blocks(self.schema, self.drop, task, 0, 0, *map(_no_rows, self.arrays))

    def _map(self, task: Callable[[Sample], Any]) -> list[Any]:
        run = _delayed(partial(_on_blocks, self.schema, self.drop, task), "gramian-block")
        starts = [0, *accumulate(_lengths(self.arrays[0]))][:-1]
        blocks = [[None] * len(starts) if x is None else _blocks(x) for x in self.arrays]
        return [run(k, *parts) for k, parts in enumerate(zip(starts, *blocks, strict=True))]


def _on_blocks(
    schema: Schema, drop: bool, task: Callable[[Sample], T], k: int, start: float, *blocks: Any
) -> T:
    X, y, weights, keys = blocks
    try:
        sample = schema.sample(X, y, weights, drop)
        if keys is not None:
            sample.set_clusters(keys)
        return task(sample)
    except _core.BadValue as fault:
        if not math.isnan(start) and (row := fault.args[3]) >= 0:
            fault.args = (*fault.args[:3], row + int(start))
            raise explain(fault, schema.x, schema.y) from None
        raise ValueError(f"in block {k}, {explain(fault, schema.x, schema.y)}") from None
    except ValueError as error:
        raise ValueError(f"in block {k}, {error}") from None


def _is_frame(values: Any) -> bool:
    return is_instance(values, "dask.dataframe", "DataFrame", "Series")


def _no_rows(values: Any) -> Any:
    if values is None:
        return None
    return values._meta if _is_frame(values) else np.empty((0, *values.shape[1:]), values.dtype)


def _lengths(values: Any) -> Sequence[float]:
    return [math.nan] * values.npartitions if _is_frame(values) else values.chunks[0]


def _blocks(values: Any) -> list[Any]:
    return list(values.to_delayed() if _is_frame(values) else values.to_delayed().flat)


def _aligned(given: Sequence[Any]) -> list[Any]:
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


def _single_threaded(task: Callable[..., T], *arguments: Any) -> T:
    """The scheduler runs a task on each core already."""
    before = _core.limit_threads(1)
    try:
        return task(*arguments)
    finally:
        _core.limit_threads(before)


def _delayed(task: Callable[..., Any], name: str) -> Any:
    return dask.delayed(
        partial(_single_threaded, task), name=f"{name}-{uuid.uuid4().hex}", pure=False
    )


def _merge_all(merge: Callable[[T, T], T], *parts: T) -> T:
    return reduce(merge, parts)


def _merged(parts: list[Any], merge: Callable[[T, T], T], progress: bool) -> T:
    join = _delayed(partial(_merge_all, merge), "gramian-merge")
    while len(parts) > 1:
        parts = [join(*parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    with Progress(progress) as bar:

        def advance(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            bar.advance(0, len(state["finished"]) / (len(state["finished"]) + left))

        # The local schedulers call the fourth after each task; a cluster has its dashboard.
        keywords = {"callbacks": [(None, None, None, advance, None)]} if progress else {}
        result: T = parts[0].compute(**keywords)
    return result


def _stacked(parts: list[Any], lengths: Sequence[float], tail: tuple[int, ...]) -> Any:
    pairs = zip(parts, lengths, strict=True)
    return da.concatenate([da.from_delayed(part, (rows, *tail), float) for part, rows in pairs])
