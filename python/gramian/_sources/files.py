"""Files as a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from gramian._files import FileOptions, FileSource, FileTable
from gramian._sources.frame import Frame, Wanted
from gramian._sources.memory import LocalTable, OneFrame


class Files(LocalTable):
    def __init__(self, source: FileSource, options: dict[str, Any], progress: bool) -> None:
        self._table = FileTable(source, FileOptions(**options))
        self.columns, self.rereadable = self._table.columns, self._table.rereadable
        self.paths, self.progress = self._table.paths, progress

    def find(self, name: str) -> str | None:
        return self._table.find(name)

    def lacks(self, name: str) -> str:
        return self._table.lacks(name)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> OneFrame:
        parts, rows = [], 0
        for frame in self.frames(wanted):
            parts.append(frame)
            rows += frame.rows
            if most_rows is not None and rows > most_rows:
                raise ValueError(
                    f"{purpose} needs all the rows at once, and a file is read into memory for "
                    f"that only up to {most_rows:,} rows. Load the data, or compute it beforehand"
                )
        columns = {name: _joined([part.columns[name] for part in parts]) for name in wanted.columns}
        return OneFrame(replace(parts[0], columns=columns, rows=rows))

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        table, start = self._table, 0
        kinds = {name: table.kind(name) for name in wanted.labels}
        as_text = [name for name, kind in kinds.items() if kind != "time"]  # Dates sort as dates.
        spelled = {name: kinds[name] for name in as_text if kinds[name] != "text"}
        # A model without columns still has a value for each row.
        names = wanted.columns or self.columns[:1]
        for read in table.frames(names, as_text if wanted.columns else names):
            columns = {name: read.get_column(name).alias("") for name in wanted.columns}
            frame = Frame(columns, read.height, _Places(table, start), None, spelled)
            yield frame, table.progress
            start += read.height
        if start == 0:
            empty = {name: pl.Series(dtype=pl.Float64) for name in wanted.columns}
            yield Frame(empty, 0, table.locate), 1.0


class _Places:
    def __init__(self, table: FileTable, start: int) -> None:
        self._table, self._start = table, start

    def __call__(self, row: int) -> str:
        return self._table.locate(self._start + row)


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One column, of a dtype that holds every part."""
    frames = [part.to_frame("values") for part in parts]
    return pl.concat(frames, how="vertical_relaxed")[:, 0].alias("")
