"""One Feather file, which is Arrow's own format, read a record batch at a time."""

from collections.abc import Iterator

import pyarrow as pa

from .typed import TypedFile


class FeatherFile(TypedFile):
    FORMAT = "Feather"

    def _read_schema(self) -> pa.Schema:
        with self._opened() as source:
            return pa.ipc.open_file(source).schema

    def _batches(self, names: list[str], rows: int) -> Iterator[tuple[pa.RecordBatch, float]]:
        fields = sorted(map(self._schema.get_field_index, names))
        with self._opened() as source:
            file = pa.ipc.open_file(source, options=pa.ipc.IpcReadOptions(included_fields=fields))
            for k in range(file.num_record_batches):
                yield file.get_batch(k), (k + 1) / file.num_record_batches
