"""One Stata file, which pandas reads whole."""

import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gramian._base.errors import require

from .typed import TypedFile


class StataFile(TypedFile):
    """A variable is a category if each of its values has a label, and else holds its numbers."""

    FORMAT = "Stata"

    def _read_schema(self) -> pa.Schema:
        frame = self._read(convert_categoricals=True)
        labelled = frame.select_dtypes("category").items()
        if partly := [name for name, x in labelled if x.cat.categories.inferred_type != "string"]:
            frame[partly] = self._read(convert_categoricals=False, columns=partly)
        for name, values in frame.items():
            if values.dtype.kind == "O" and values.dtype.name != "category":
                frame[name] = values.mask(values == "")  # Stata's missing text.
        self._table = pa.Table.from_pandas(frame, preserve_index=False)
        return self._table.schema

    def _read(self, **options: Any) -> Any:
        try:
            return require("pandas", "tables").read_stata(self.name, compression=None, **options)
        except (ValueError, struct.error, OverflowError) as error:
            cause = " ".join(str(error).split())[:200]
            raise ValueError(f"{self.name}: pandas can't read this Stata file ({cause})") from None

    def _batches(self, names: list[str], rows: int) -> Iterator[tuple[pa.RecordBatch, float]]:
        return ((batch, 1.0) for batch in self._table.select(names).to_batches())
