"""Named columns, and what any table of them offers."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import listing
from gramian._base.types import Floats
from gramian._data import arrow
from gramian._data.libraries import is_instance

T = TypeVar("T")

NOT_A_TABLE = (
    "a formula takes its data as a pandas, Polars, Arrow, DuckDB or Dask table, a dictionary of "
    "columns, an iterable of tables, or the path of a file or folder, not as {}"
)


def read_once(purpose: str) -> ValueError:
    return ValueError(
        f"{purpose} takes a second pass, but a stream can be read only once: save the data to a "
        "file, and give its path"
    )


class RowFault(Exception):
    """A fault in a row of a frame. Whoever knows where the frame came from words the place."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(row, message)
        self.row, self.message = row, message

    def within(self, frame: "Frame") -> ValueError:
        return ValueError(f"{frame.place(self.row)}: {self.message}")


class Wanted(NamedTuple):
    columns: tuple[str, ...]
    labels: frozenset[str] = frozenset()  # Those whose values serve only as keys.
    copied: bool = False  # Whether a task makes arrays as long as its frame.
    every_row: bool = False  # Whether a file's rows of empty cells count.
    keys: frozenset[str] = frozenset()  # Those of groups and clusters, whatever else they serve.
    copies: Sequence[str] = ()  # Columns of a file, to be passed on as they are written.


@dataclass(slots=True)
class Frame:
    """Rows in memory. A column is a NumPy vector, or a pandas, Polars or Arrow one."""

    columns: Mapping[str, Any]
    rows: int
    place: Callable[[int], str]  # Of a row, in the words of a message.
    index: Any = None  # Of a pandas table.
    # For labels read from a file, the kind of value that they spell: "number" or "boolean".
    spelled: Mapping[str, str] = field(default_factory=dict)
    copies: Sequence[Any] = ()
    # The values of code that needs all the rows, by its text, once they are known.
    computed: dict[str, Any] = field(default_factory=dict)
    # For times written with offsets, whose columns are in UTC: the clock as it was written.
    clocks: Mapping[str, Any] = field(default_factory=dict)
    partition: int = 0  # Its number, in a Dask data frame.

    def part(self, begin: int, end: int) -> "Frame":
        columns = {name: cut(values, begin, end) for name, values in self.columns.items()}
        clocks = {name: cut(values, begin, end) for name, values in self.clocks.items()}
        return Frame(
            columns,
            end - begin,
            lambda row: self.place(begin + row),
            spelled=self.spelled,
            clocks=clocks,
        )

    def take(self, rows: NDArray[np.intp]) -> "Frame":
        """These rows, which are in ascending order."""
        place = self.place  # The new frame must not keep these columns alive.
        return Frame(
            {name: _take(values, rows) for name, values in self.columns.items()},
            len(rows),
            lambda row: place(int(rows[row])),
            None if self.index is None else self.index[rows],
            self.spelled,
            [_take(values, rows) for values in self.copies],
            clocks={name: _take(values, rows) for name, values in self.clocks.items()},
            partition=self.partition,
        )


def _take(column: Any, rows: NDArray[np.intp]) -> Any:
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return arrow.ascending_rows(column, rows)
    return getattr(column, "iloc", column)[rows]


def cut(column: Any, begin: int, end: int) -> Any:
    return getattr(column, "iloc", column)[begin:end]


class Table(ABC):
    """Frames in row order. Tasks and merges may be sent to other processes."""

    columns: Sequence[str]
    rereadable = True
    refuses_unread = False  # Whether it is read once, and never held in memory for a second pass.
    paths: Sequence[str] = ()  # Of the files that it reads.

    @abstractmethod
    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        """Each frame's result, merged with its neighbours'. There is always a frame."""

    @abstractmethod
    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Any:
        """Each frame's array, joined along the rows."""

    @abstractmethod
    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        """The same rows as one frame in memory, or an error that says `purpose` needs that."""

    def gather_chosen(
        self, wanted: Wanted, choose: Callable[[Frame], Frame], purpose: str, most_rows: int | None
    ) -> Frame:
        """As `gather`, of the rows that `choose` keeps. A stream holds no others in memory."""
        return choose(self.gather(wanted, purpose, most_rows))

    def with_column(self, name: str, values: Any) -> "Table":
        """A table that also has these values, which were passed as the keyword `name`."""
        raise TypeError(f"for data that is not in memory, {name} must be the name of a column")

    def find(self, name: str) -> str | None:
        """The column that a name may stand for, if none is spelled just so."""
        alike = (c for c in self.columns if unicodedata.normalize("NFKC", c) == name)
        return next(alike, None)  # Python normalises the names in an expression.

    def require(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        found = name if name in self.columns else self.find(name)
        if found is None:
            raise ValueError(self.lacks(name))
        return found

    def lacks(self, name: str) -> str:
        folded = {column.casefold(): column for column in self.columns}
        if near := get_close_matches(name.casefold(), folded):
            return (
                f"the data has no column {name!r}; did you mean {listing(map(folded.get, near))}?"
            )
        return f"the data has no column {name!r}; it has {listing(c[:40] for c in self.columns)}"
