"""One Parquet file, read a few pages at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .typed import TypedFile


class ParquetFile(TypedFile):
    FORMAT = "Parquet"

    def _read_schema(self) -> pa.Schema:
        with self._opened() as source:
            file = pq.ParquetFile(source)
            self._metadata = file.metadata
            return file.schema_arrow

    def _batches(self, names: list[str], rows: int) -> Iterator[tuple[pa.RecordBatch, float]]:
        done = 0
        for batch in self._read(names, rows, self._int96_unit(names)):
            done += len(batch)
            yield batch, done / (self._metadata.num_rows or 1)

    def _read(self, names: list[str], rows: int, int96_unit: str) -> Iterator[pa.RecordBatch]:
        with self._opened() as source:
            yield from pq.ParquetFile(
                source,
                metadata=self._metadata,
                buffer_size=1 << 16,  # Without a buffer, a whole row group is read at once.
                pre_buffer=False,
                coerce_int96_timestamp_unit=int96_unit,
            ).iter_batches(rows, columns=names, use_threads=self._size > 1 << 20)

    def _int96_unit(self, names: list[str]) -> str:
        """The unit for Spark's INT96 times. Nanoseconds wrap around outside 1677 to 2262."""
        if "time" not in self._kinds:
            return "ns"
        old = [x.path for x in self._metadata.schema if x.physical_type == "INT96"]
        if wanted := [name for name in names if name in old]:
            for batch in self._read(wanted, 1 << 16, "us"):
                for times in batch.columns:
                    if (pc.max(pc.abs(times.cast(pa.int64()))).as_py() or 0) >= 2**63 // 1000:
                        return "us"
        return "ns"
