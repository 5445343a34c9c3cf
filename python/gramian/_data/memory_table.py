"""Tables that the caller's own process goes through, frame by frame."""

import copy
import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from gramian._base.progress import Progress
from gramian._base.types import Floats
from gramian._data.frames import columns_at
from gramian._data.libraries import is_instance
from gramian._data.table import Frame, T, Table, Wanted

_FRAME_ROWS = 1 << 21


class LocalTable(Table):
    progress = False

    @abstractmethod
    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        """Each frame, with the fraction of the table that ends there."""

    def frames(self, wanted: Wanted) -> Iterator[Frame]:
        with Progress(self.progress) as bar:
            for frame, fraction in self._frames(wanted):
                yield frame
                bar.advance(frame.rows, fraction)

    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        with closing(self.frames(wanted)) as frames:  # type: ignore[type-var]
            return functools.reduce(merge, map(task, frames))

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Floats:
        return join_rows(self.reduce(wanted, lambda frame: [task(frame)], list.__iadd__))


def join_rows(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class MemoryTable(LocalTable):
    """A data frame, an Arrow table, a dictionary of columns or a structured array."""

    def __init__(
        self, data: Any, labels: list[Any], column: Callable[[int], Any], progress: bool
    ) -> None:
        """`column` gets one by its position."""
        self.columns, self.progress = tuple(map(str, labels)), progress
        self._data, self._column = data, column
        self._positions = dict(zip(self.columns, count()))
        self._added: dict[str, Any] = {}

    def with_column(self, name: str, values: Any) -> "MemoryTable":
        table = copy.copy(self)
        table._added = self._added | {name: values}
        return table

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Floats:
        """Each part is copied at once, so that the next reuses its memory: fresh pages are slow."""
        frames = self.cut(wanted, _FRAME_ROWS // 4)
        if len(frames) == 1:
            return task(frames[0])
        joined, start = np.empty(0), 0
        for frame in frames:
            part = task(frame)
            if start == 0:
                joined = np.empty((sum(x.rows for x in frames), *part.shape[1:]), part.dtype)
            joined[start : start + frame.rows] = part
            start += frame.rows
            del part
        return joined

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        frames = self.cut(wanted)
        return ((frame, k / len(frames)) for k, frame in enumerate(frames, 1))

    def cut(self, wanted: Wanted, with_labels: int = _FRAME_ROWS) -> list[Frame]:
        whole = self.gather(wanted, "")
        # What code computes should stay in cache. But with levels, each frame has much to merge.
        step, rows = with_labels if wanted.labels else _FRAME_ROWS // 4, whole.rows
        if rows <= step or not (wanted.copied or self.progress):
            return [whole]
        return [whole.part(begin, min(begin + step, rows)) for begin in range(0, rows, step)]

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        own = {name: self._position(name) for name in wanted.columns if name not in self._added}
        # Keys keep their container, which decides that of the results.
        keys = {name: self._column(own.pop(name)) for name in wanted.keys & own.keys()}
        found = columns_at(self._data, self._column, list(own.values()))
        given = dict(zip(own, found, strict=True)) | keys | self._added
        columns = {name: _as_vector(given[name], name) for name in wanted.columns}
        rows = len(columns[wanted.columns[0]] if columns else self._first_column())
        index = self._data.index if is_instance(self._data, "pandas", "DataFrame") else None
        for name, values in columns.items():
            if len(values) != rows:
                raise ValueError(f"the lengths differ: {name!r} has {len(values)} rows, not {rows}")
            if type(values) is not np.ndarray and is_instance(values, "pandas", "Series"):
                index = values.index if index is None else index
                if not values.index.equals(index):
                    raise ValueError(
                        f"the indexes of {name!r} and the data differ: align them, "
                        "or pass NumPy arrays to pair the rows by position"
                    )
        return Frame(columns, rows, _row, index)

    def _first_column(self) -> Any:
        return _as_vector(self._column(0), self.columns[0]) if self.columns else self._data

    def _position(self, name: str) -> int:
        found = name if name in self._positions else self.require(name)
        if len(self._positions) < len(self.columns) and (times := self.columns.count(found)) > 1:
            raise ValueError(f"the data has {times} columns named {found!r}")
        return self._positions[found]


def _row(row: int) -> str:
    return f"row {row}"


class OneFrame(LocalTable):
    """Rows that were gathered, and are never cut."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.columns = frame, list(frame.columns)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        return self.frame

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        columns = {name: self.frame.columns[name] for name in wanted.columns}
        yield replace(self.frame, columns=columns), 1.0


def _as_vector(values: Any, name: str) -> Any:
    if type(values) is np.ndarray and values.ndim == 1:
        return values
    if isinstance(values, str):
        raise ValueError(f"{name!r} must be one column, but is {values[:60]!r}")
    if isinstance(values, list | tuple | range):
        plain = np.array(values) if set(map(type, values)) in ({int}, {float}, {bool}) else None
        values = np.fromiter(values, object, len(values)) if plain is None else plain
    if len(getattr(values, "shape", (0,))) != 1 or not hasattr(values, "__len__"):
        raise ValueError(f"{name!r} must be one column, but has shape {np.shape(values)}")
    return values
