"""Files as a table."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gramian._data.table import Frame, Wanted
from gramian._files import FileOptions, FileSource, FileTable
from gramian._files.streamed import StreamedTable


class Files(StreamedTable):
    def __init__(self, source: FileSource, options: dict[str, Any], progress: bool) -> None:
        self._table = FileTable(source, FileOptions(**options))
        self.columns, self.rereadable = self._table.data_columns, self._table.rereadable
        self.paths, self.progress = self._table.paths, progress

    def find(self, name: str) -> str | None:
        return self._table.find(name)

    def lacks(self, name: str) -> str:
        return self._table.lacks(name)

    def _frames(self, wanted: Wanted) -> Iterator[tuple[Frame, float | None]]:
        table, count = self._table, len(wanted.columns)
        kinds = {name: table.kind(name) for name in wanted.labels}
        as_text = [name for name, kind in kinds.items() if kind != "time"]  # Dates sort as dates.
        # A model without columns still has a value for each row.
        copies = wanted.copies or ([] if count else table.columns[:1])
        frame = None
        for read, place, done in table.chunks(wanted.columns, as_text, copies, wanted.every_row):
            columns, clocks, spelled = dict(zip(wanted.columns, read, strict=False)), {}, {}
            for name, values in columns.items():
                if pa.types.is_struct(values.type):
                    columns[name], clocks[name] = values.flatten()
                elif kinds.get(name) in ("number", "boolean") and values.type == pa.string():
                    spelled[name] = kinds[name]
            frame = Frame(columns, len(read[0]), place, None, spelled, read[count:], clocks=clocks)
            yield frame, done / table.size if table.size else None
        if frame is None:
            empty = pa.array([], pa.float64())
            columns = dict.fromkeys(wanted.columns, empty)
            yield Frame(columns, 0, str, copies=[empty] * len(copies)), 1.0
