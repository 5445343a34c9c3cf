"""Dask collections side by side, as blocks of whole rows. A task runs where its block lives.

All the collections enter one graph before anything is optimised. Optimised apart, X and y would
each get their own copy of a shuffle, and two runs of a shuffle give two orders of the rows.
"""

import math
import operator
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.errors import require
from gramian._base.progress import Progress
from gramian._base.types import Floats
from gramian._data.dask_alignment import aligned, block_lengths, is_frame, joined_frames
from gramian._data.sample import T

da = require("dask.array", "dask")
HighLevelGraph = require("dask.highlevelgraph", "dask").HighLevelGraph
_FAN_IN = 8


class Block(NamedTuple):
    values: Mapping[str, Any]  # By the name of the collection.
    number: int
    first_row: float  # NaN if the lengths of the blocks are unknown.


class Blocks:
    def __init__(self, collections: Mapping[str, Any], progress: bool = False) -> None:
        """Messages call the collections by their names. All but one may be arrays in memory."""
        self._collections, self._progress = aligned(collections), progress

    def empty(self) -> Block:
        """A block of no rows, which shows shapes and dtypes without any computing."""
        return Block({name: _no_rows(x) for name, x in self._collections.items()}, 0, 0)

    def reduce(self, task: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """The tree of merges is fixed, so the bits depend on neither scheduler nor timing."""
        name, join = _new_name(), partial(_single_threaded, _merge_all, merge)
        tasks, _, inputs = self._tasks(task, may_fuse=len(self._collections) == 1)
        layer = {(f"block-{name}", k): call for k, call in enumerate(tasks)}
        keys = list(layer)
        while len(keys) > _FAN_IN:
            groups = [keys[k : k + _FAN_IN] for k in range(0, len(keys), _FAN_IN)]
            keys = [(f"merge-{name}", len(layer) + k) for k in range(len(groups))]
            layer |= {key: (join, *group) for key, group in zip(keys, groups, strict=True)}
        layer[name, 0] = (join, *keys)
        graph = HighLevelGraph.from_collections(name, layer, inputs)
        # As an array, the graph gets the optimisations that arrays need, such as fused slices.
        has_arrays = not all(map(is_frame, self._collections.values()))
        (total,) = da.Array(graph, name, ((1,),), object).to_delayed(optimize_graph=has_arrays)
        result: T = _compute(total, self._progress)
        return result

    def starts(self) -> list[int]:
        """The first row of each block of `reduce`. Unknown lengths take a pass to count."""
        lengths = block_lengths(next(iter(self._collections.values())))
        if math.isnan(sum(lengths)):
            lengths = self.reduce(_length, operator.add)
        return [0, *accumulate(map(int, lengths))]

    def collect(self, task: Callable[[Block], Floats]) -> Any:
        """A lazy array of the tasks' rows, with a block for each of the caller's."""
        name, widths = _new_name(), task(self.empty()).shape[1:]
        tasks, lengths, inputs = self._tasks(task, may_fuse=False)
        layer = {(name, k, *[0] * len(widths)): call for k, call in enumerate(tasks)}
        graph = HighLevelGraph.from_collections(name, layer, inputs)
        return da.Array(graph, name, (tuple(lengths), *((width,) for width in widths)), float)

    def _tasks(
        self, task: Callable[[Block], Any], may_fuse: bool
    ) -> tuple[list[Any], Sequence[float], list[Any]]:
        """A task of the graph for each block, the blocks' lengths, and the collections read.

        `may_fuse` lets Dask make one block of several small partitions of a frame.
        The tasks are written out, since a `delayed` call costs more than a small task does.
        """
        frames = {name: x for name, x in self._collections.items() if is_frame(x)}
        arrays = {name: x for name, x in self._collections.items() if name not in frames}
        inputs = list(arrays.values())
        keys = [[(x.name, *place) for place in np.ndindex(x.numblocks)] for x in inputs]
        lengths = block_lengths(next(iter(self._collections.values())))
        if frames:
            partitions = joined_frames(list(frames.values()), inputs, may_fuse)
            inputs.append(partitions[0])  # They share one graph, so the first stands for all.
            keys.append([partition.key for partition in partitions])
            if math.isnan(sum(lengths)):  # A frame may have only estimated their number.
                lengths = [math.nan] * len(partitions)
        run = partial(_single_threaded, _on_block, task, list(arrays), list(frames))
        first_rows = [0, *accumulate(lengths)]
        tasks = [
            (partial(run, k, first_rows[k]), *block)
            for k, block in enumerate(zip(*keys, strict=True))
        ]
        return tasks, lengths, inputs


def _no_rows(collection: Any) -> Any:
    if is_frame(collection):
        return require("dask.dataframe.utils", "dask").make_meta(collection)
    return np.empty((0, *collection.shape[1:]), collection.dtype)


def _length(block: Block) -> list[int]:
    return [len(next(iter(block.values.values())))]


def _new_name() -> str:
    return f"gramian-{uuid.uuid4().hex}"


def _on_block(
    task: Callable[[Block], T],
    arrays: Sequence[str],
    frames: Sequence[str],
    number: int,
    first_row: float,
    *parts: Any,
) -> T:
    """`parts` has a block of each array, and then a partition of the joined frames."""
    if len(frames) > 1:
        parts = (*parts[:-1], *parts[-1])
    return task(Block(dict(zip([*arrays, *frames], parts, strict=True)), number, first_row))


def _single_threaded(task: Callable[..., T], *arguments: Any) -> T:
    """The scheduler runs a task on each core already."""
    before = _core.limit_threads(1)
    try:
        return task(*arguments)
    finally:
        _core.limit_threads(before)


def _merge_all(merge: Callable[[T, T], T], *parts: T) -> T:
    return reduce(merge, parts)


def _compute(delayed: Any, progress: bool) -> Any:
    with Progress(progress) as bar:

        def advance(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            bar.advance(0, len(state["finished"]) / (len(state["finished"]) + left))

        # The local schedulers call the fourth after each task; a cluster has its dashboard.
        keywords = {"callbacks": [(None, None, None, advance, None)]} if progress else {}
        return delayed.compute(**keywords)
