"""Work on Dask's schedulers. A task runs where its rows live, and only its result travels.

Results are merged in a tree that the number of tasks fixes, so the bits depend neither on the
scheduler nor on the order in which tasks finish.
"""

import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from gramian import _core
from gramian._errors import require
from gramian._input.sample import T
from gramian._progress import Progress

da = require("dask.array", "dask")
Delayed = require("dask.delayed", "dask").Delayed
HighLevelGraph = require("dask.highlevelgraph", "dask").HighLevelGraph
_FAN_IN = 8


class Work(NamedTuple):
    """Task k takes block k of each collection."""

    tasks: Sequence[Callable[..., Any]]
    blocks: Sequence[list[Any] | None]  # From `to_delayed`; None is passed on as it is.


def _single_threaded(task: Callable[..., T], *arguments: Any) -> T:
    """The scheduler runs a task on each core already."""
    before = _core.limit_threads(1)
    try:
        return task(*arguments)
    finally:
        _core.limit_threads(before)


def _merge_all(merge: Callable[[T, T], T], *parts: T) -> T:
    return reduce(merge, parts)


def _layer(name: str, work: Work, tail: tuple[int, ...] = ()) -> dict[Any, Any]:
    """Written out, since a `delayed` call for each task costs more than a small task does."""
    columns = [[None] * len(work.tasks) if x is None else [b.key for b in x] for x in work.blocks]
    return {
        (name, k, *tail): (partial(_single_threaded, task), *keys)
        for k, (task, *keys) in enumerate(zip(work.tasks, *columns, strict=True))
    }


def _graph(name: str, layer: dict[Any, Any], work: Work) -> Any:
    """The blocks of a collection share one graph, so the first stands for all."""
    return HighLevelGraph.from_collections(name, layer, [x[0] for x in work.blocks if x])


def merged(work: Work, merge: Callable[[T, T], T], progress: bool) -> T:
    name, join = f"gramian-{uuid.uuid4().hex}", partial(_single_threaded, _merge_all, merge)
    layer = _layer(name, work)
    keys = list(layer)
    while len(keys) > 1:
        groups = [keys[k : k + _FAN_IN] for k in range(0, len(keys), _FAN_IN)]
        keys = [(f"merge-{name}", len(layer) + k) for k in range(len(groups))]
        layer |= {key: (join, *group) for key, group in zip(keys, groups, strict=True)}
    total = Delayed(keys[0], _graph(name, layer, work), layer=name)
    with Progress(progress) as bar:

        def advance(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            bar.advance(0, len(state["finished"]) / (len(state["finished"]) + left))

        # The local schedulers call the fourth after each task; a cluster has its dashboard.
        keywords = {"callbacks": [(None, None, None, advance, None)]} if progress else {}
        result: T = total.compute(**keywords)
    return result


def stacked(work: Work, lengths: Sequence[float], tail: tuple[int, ...]) -> Any:
    name = f"gramian-{uuid.uuid4().hex}"
    graph = _graph(name, _layer(name, work, (0,) * len(tail)), work)
    return da.Array(graph, name, (tuple(lengths), *((width,) for width in tail)), float)
