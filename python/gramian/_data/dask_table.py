"""A Dask data frame as a table. Each partition is a frame."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from gramian._base.types import Floats
from gramian._data.dask_blocks import Block, Blocks
from gramian._data.frames import table_parts
from gramian._data.memory_table import MemoryTable
from gramian._data.table import Frame, T, Table, Wanted


class DaskTable(Table):
    def __init__(self, data: Any, progress: bool) -> None:
        self._data, self._progress = data, progress
        self._labels = {str(label): label for label in data.columns}
        self.columns = list(self._labels)

    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return self._blocks(wanted).reduce(partial(_on_partition, wanted, task), merge)

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Any:
        return self._blocks(wanted).collect(partial(_on_partition, wanted, task))

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        raise TypeError(
            f"{purpose} needs all the rows at once, and a Dask data frame is never gathered: "
            "compute it beforehand, or call compute() on the data if it fits in memory"
        )

    def _blocks(self, wanted: Wanted) -> Blocks:
        data, labels = self._data, [self._labels[self.require(name)] for name in wanted.columns]
        # Selecting takes a task for each partition, and saves nothing once they are persisted.
        if len(labels) < len(data.columns) and type(data.expr).__name__ != "FromGraph":
            data = data[labels]
        return Blocks({"data": data}, self._progress)


def _on_partition(wanted: Wanted, task: Callable[[Frame], T], block: Block) -> T:
    partition = block.values["data"]
    parts = table_parts(partition)
    assert parts is not None
    frame = MemoryTable(partition, *parts, False).gather(wanted, "")
    place = partial("partition {}, row {}".format, block.number)
    return task(replace(frame, place=place, partition=block.number))
