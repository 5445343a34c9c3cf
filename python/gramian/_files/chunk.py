"""What every kind of file is asked for, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import polars as pl

Kind = Literal["number", "time", "boolean", "text"]


@dataclass(frozen=True)
class Column:
    """A column that the caller wants, and how to read it."""

    name: str
    kind: Kind
    as_text: bool = False
    dayfirst: bool | None = None
    verbatim: bool = False  # Neither converted nor searched for missing values.

    @property
    def is_label(self) -> bool:
        return self.as_text or self.kind == "text"


class Request(NamedTuple):
    columns: Sequence[tuple[int, Column]]  # each with its position in the file
    every_row: bool = False  # whether a row of empty cells counts


class Chunk(NamedTuple):
    """Its columns are those of the request, in order and without names."""

    columns: list[pl.Series]
    place: Callable[[int], str]  # of a row, as in "data.csv, line 7"
    bytes_done: int


# Any thread may call a job. Its chunks are then taken in the order of the jobs.
Job: TypeAlias = Callable[[], Iterator[Chunk]]


class Joined(NamedTuple):
    """Small files that are read as one."""

    files: int
    read: Callable[[], Iterator[list[pl.Series]]]  # As a job. One item, or none after a fault.
