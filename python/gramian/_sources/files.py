"""Files as a table."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from gramian._files import FileOptions, FileSource, FileTable
from gramian._sources.frame import Frame, Wanted
from gramian._sources.memory import LocalTable


class Files(LocalTable):
    def __init__(self, source: FileSource, options: dict[str, Any], progress: bool) -> None:
        self._table = FileTable(source, FileOptions(**options))
        self.columns, self.rereadable = self._table.columns, self._table.rereadable
        self.paths, self.progress = self._table.paths, progress

    def find(self, name: str) -> str | None:
        return self._table.find(name)

    def lacks(self, name: str) -> str:
        return self._table.lacks(name)

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        parts, starts = [], [0]
        for frame in self.frames(wanted):
            parts.append(frame)
            starts.append(starts[-1] + frame.rows)
            if most_rows is not None and starts[-1] > most_rows:
                raise ValueError(
                    f"{purpose} needs all the rows at once, and a file is read into memory for "
                    f"that only up to {most_rows:,} rows. Load the data, or compute it beforehand"
                )
        places = [part.place for part in parts]

        def place(row: int) -> str:
            k = bisect_right(starts, row) - 1
            return places[k](row - starts[k])

        columns = {name: _joined([part.columns[name] for part in parts]) for name in wanted.columns}
        return replace(parts[0], columns=columns, rows=starts[-1], place=place)

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        table, count = self._table, len(wanted.columns)
        kinds = {name: table.kind(name) for name in wanted.labels}
        as_text = [name for name, kind in kinds.items() if kind != "time"]  # Dates sort as dates.
        spelled = {name: kinds[name] for name in as_text if kinds[name] != "text"}
        # A model without columns still has a value for each row.
        copies = wanted.copies or ([] if count else self.columns[:1])
        frame = None
        for read, place, done in table.chunks(wanted.columns, as_text, copies, wanted.every_row):
            columns = dict(zip(wanted.columns, read, strict=False))
            frame = Frame(columns, len(read[0]), place, None, spelled, read[count:])
            yield frame, done / table.size if table.size else None
        if frame is None:
            empty = pl.Series(dtype=pl.Float64)
            columns = dict.fromkeys(wanted.columns, empty)
            yield Frame(columns, 0, str, copies=[empty] * len(copies)), 1.0


def _joined(parts: list[pl.Series]) -> pl.Series:
    """One column, of a dtype that holds every part."""
    if len({getattr(part.dtype, "time_zone", None) for part in parts}) > 1:  # Then all in UTC.
        parts = [x.dt.convert_time_zone("UTC") if x.dtype == pl.Datetime else x for x in parts]
        parts = [x.dt.replace_time_zone(None) if x.dtype == pl.Datetime else x for x in parts]
    frames = [part.to_frame("values") for part in parts]
    return pl.concat(frames, how="vertical_relaxed")[:, 0].alias("")
