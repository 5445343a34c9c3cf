"""Tables that the caller's own process goes through, frame by frame."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from gramian._input.convert import table_parts
from gramian._input.series import is_instance
from gramian._sources.frame import Frame, T, Table, Wanted
from gramian._sources.progress import Progress
from gramian._types import Floats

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

    def __init__(self, data: Any, progress: bool) -> None:
        opened = table_parts(data)
        if opened is None:
            hint = "; call its collect()" if is_instance(data, "polars", "LazyFrame") else ""
            raise TypeError(
                "a formula takes its data as a pandas, Polars, Arrow or Dask table, a dictionary "
                f"of columns, or the path of a file, not as {type(data).__name__}{hint}"
            )
        labels, self._column = opened
        self.columns = [str(label) for label in labels]
        self.progress = progress
        self._data, self._positions = data, {name: j for j, name in enumerate(self.columns)}
        self._added: dict[str, Any] = {}

    def with_column(self, name: str, values: Any) -> "MemoryTable":
        table = MemoryTable(self._data, self.progress)
        table._added = self._added | {name: values}
        return table

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        return self._whole(wanted)

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        whole = self._whole(wanted)
        # What code computes should stay in cache. But with levels, each frame has much to merge.
        step = _FRAME_ROWS if wanted.labels else _FRAME_ROWS // 8
        if whole.rows <= step or not (wanted.copied or self.progress):
            yield whole, 1.0
            return
        for begin in range(0, whole.rows, step):
            end = min(begin + step, whole.rows)
            yield whole.part(begin, end), end / whole.rows

    def _whole(self, wanted: Wanted) -> Frame:
        in_frame = is_instance(self._data, "pandas", "DataFrame")
        columns = {
            name: self._get(name, bare=in_frame and name not in wanted.labels)
            for name in wanted.columns
        }
        index = self._data.index if in_frame else None
        rows = len(next(iter(columns.values())) if columns else self._first_column())
        for name, values in columns.items():
            if len(values) != rows:
                raise ValueError(f"the lengths differ: {name!r} has {len(values)} rows, not {rows}")
            if (not in_frame or name in self._added) and is_instance(values, "pandas", "Series"):
                index = values.index if index is None else index
                if not values.index.equals(index):
                    raise ValueError(
                        f"the indexes of {name!r} and the data differ: align them, "
                        "or pass NumPy arrays to pair the rows by position"
                    )
        return Frame(columns, rows, "row {}".format, index)

    def _first_column(self) -> Any:
        return _as_vector(self._column(0), self.columns[0]) if self.columns else self._data

    def _get(self, name: str, bare: bool) -> Any:
        """`bare` asks pandas for plain numbers without a Series, which takes long to make."""
        if name in self._added:
            return _as_vector(self._added[name], name)
        found = name if name in self._positions else self.require(name)
        if len(self._positions) < len(self.columns) and self.columns.count(found) > 1:
            raise ValueError(f"the data has {self.columns.count(found)} columns named {found!r}")
        if bare:
            values = self._data._get_column_array(self._positions[found])
            if type(values) is np.ndarray and values.dtype.kind in "fiub":
                return values
        return _as_vector(self._column(self._positions[found]), name)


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
    if isinstance(values, str):
        raise ValueError(f"{name!r} must be one column, but is {values[:60]!r}")
    if isinstance(values, list | tuple | range):
        plain = np.array(values) if set(map(type, values)) in ({int}, {float}, {bool}) else None
        values = np.fromiter(values, object, len(values)) if plain is None else plain
    if len(getattr(values, "shape", (0,))) != 1 or not hasattr(values, "__len__"):
        raise ValueError(f"{name!r} must be one column, but has shape {np.shape(values)}")
    return values
