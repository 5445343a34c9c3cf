"""A Dask data frame as a table. Each partition is a frame."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from gramian._input.convert import table_parts
from gramian._input.dask_tasks import Work, merged, stacked
from gramian._sources.frame import Frame, T, Table, Wanted
from gramian._sources.memory import MemoryTable
from gramian._types import Floats


class DaskTable(Table):
    def __init__(self, data: Any, progress: bool) -> None:
        self._data, self._progress = data, progress
        self._labels = {str(label): label for label in data.columns}
        self.columns = list(self._labels)

    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return merged(self._map(wanted, task), merge, self._progress)

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Any:
        tail = _on_partition(wanted, task, 0, self._narrowed(wanted)._meta).shape[1:]
        return stacked(self._map(wanted, task), [math.nan] * self._data.npartitions, tail)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        raise TypeError(
            f"{purpose} needs all the rows at once, and a Dask data frame is never gathered: "
            "compute it beforehand, or call compute() on the data if it fits in memory"
        )

    def _narrowed(self, wanted: Wanted) -> Any:
        names = [self.require(name) for name in wanted.columns]
        # Selecting takes a task for each partition, and saves nothing once they are persisted.
        if len(names) == len(self._data.columns) or type(self._data.expr).__name__ == "FromGraph":
            return self._data
        return self._data[[self._labels[name] for name in names]]

    def _map(self, wanted: Wanted, task: Callable[[Frame], Any]) -> Work:
        parts = self._narrowed(wanted).to_delayed()
        return Work([partial(_on_partition, wanted, task, k) for k in range(len(parts))], [parts])


def _on_partition(wanted: Wanted, task: Callable[[Frame], T], k: int, partition: Any) -> T:
    parts = table_parts(partition)
    assert parts is not None
    frame = MemoryTable(partition, *parts, False).gather(wanted, "")
    return task(replace(frame, place=partial("partition {}, row {}".format, k)))
