"""What every kind of file is asked for, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

Kind = Literal["number", "time", "boolean", "text", "other"]


class RowError(ValueError):
    """A fault at a row or line of a block. Whoever knows where the block starts adds the place."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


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
    columns: list[pa.Array]  # those of the request, in order
    place: Callable[[int], str]  # of a row, as in "data.csv, line 7"
    bytes_done: int
