"""Work on Dask's schedulers. A task runs where its rows live, and only its result travels.

Results are merged in a tree that the number of tasks fixes, so the bits depend neither on the
scheduler nor on the order in which tasks finish.
"""

import uuid
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from gramian import _core
from gramian._errors import require
from gramian._input.sample import T
from gramian._progress import Progress

dask, da = require("dask", "dask"), require("dask.array", "dask")
_FAN_IN = 8


def _single_threaded(task: Callable[..., T], *arguments: Any) -> T:
    """The scheduler runs a task on each core already."""
    before = _core.limit_threads(1)
    try:
        return task(*arguments)
    finally:
        _core.limit_threads(before)


def delayed(task: Callable[..., Any], name: str) -> Any:
    return dask.delayed(
        partial(_single_threaded, task), name=f"{name}-{uuid.uuid4().hex}", pure=False
    )


def _merge_all(merge: Callable[[T, T], T], *parts: T) -> T:
    return reduce(merge, parts)


def merged(parts: list[Any], merge: Callable[[T, T], T], progress: bool) -> T:
    join = delayed(partial(_merge_all, merge), "gramian-merge")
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


def stacked(parts: list[Any], lengths: Sequence[float], tail: tuple[int, ...]) -> Any:
    pairs = zip(parts, lengths, strict=True)
    return da.concatenate([da.from_delayed(part, (rows, *tail), float) for part, rows in pairs])
