"""What every kind of file gives: a frame that knows where its rows came from."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl


class Chunk(NamedTuple):
    frame: pl.DataFrame
    prefix: str  # "data.csv, line" or "data.parquet, row"
    start: int
    offsets: Sequence[int]  # from `start`, for each row
    bytes_done: int

    def place(self, row: int) -> str:
        return f"{self.prefix} {self.start + self.offsets[row]}"
