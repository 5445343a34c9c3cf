"""Writes a table a piece at a time, in the format that its file's name asks for."""

import gzip
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gramian._base.text import printable
from gramian._files.cells import by_distinct

Write: TypeAlias = Callable[[list[pa.Array]], None]

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # A quoted cell may hold tabs and line feeds.
_ACTIVE = "^[\\s\u00a0\u2000-\u200a\u202f\u3000]*[=+@-]"
_SIGNED_NUMBER = r"[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?"


def table_writer(
    file: BinaryIO, path: Path | None, names: Sequence[str]
) -> AbstractContextManager[Write]:
    """Nothing is written before the first piece, so that a mistake in that leaves no output."""
    name = path.name.lower() if path else ""
    if name.endswith((".parquet", ".parq", ".pq")):
        return _parquet(file, names)
    sep = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    return _delimited(file, names, sep, packed=name.endswith(".gz"))


@contextmanager
def _parquet(file: BinaryIO, names: Sequence[str]) -> Iterator[Write]:
    if len(set(names)) < len(names):
        raise ValueError("two columns of the output would have the same name; keep fewer")
    with ExitStack() as stack:
        writer = None

        def write(columns: list[pa.Array]) -> None:
            nonlocal writer
            table = pa.table(columns, names=names)
            writer = writer or stack.enter_context(pq.ParquetWriter(file, table.schema))
            try:
                table = table.cast(writer.schema)
            except pa.ArrowException as error:
                raise ValueError(f"a kept column's type differs between files ({error})") from None
            writer.write_table(table)

        yield write


@contextmanager
def _delimited(file: BinaryIO, names: Sequence[str], sep: str, packed: bool) -> Iterator[Write]:
    with ExitStack() as stack:
        output = stack.enter_context(gzip.GzipFile("", "wb", 1, file)) if packed else file
        header = _lines([pa.array([name]) for name in names], sep)

        def write(columns: list[pa.Array]) -> None:
            nonlocal header
            output.writelines([header, _lines(columns, sep)])
            header = b""

        yield write


def _lines(columns: list[pa.Array], sep: str) -> bytes:
    """pyarrow's own writer would spell NaN in small letters."""
    rows = pc.binary_join_element_wise(*map(_cells, columns), sep, null_handling="replace")
    lines = pa.ListArray.from_arrays([0, len(rows) + 1], pa.concat_arrays([rows, pa.array([""])]))
    return bytes(pc.binary_join(lines, "\n")[0].as_buffer())


def _cells(values: pa.Array) -> pa.Array:
    is_extension = isinstance(values.type, pa.BaseExtensionType)
    text = pa.array(values.to_pandas().astype("string")) if is_extension else values
    text = text.cast(pa.string())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), "NaN", text)
    if pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
        return text
    if pc.match_substring_regex(text, f"{_CONTROL}|{_ACTIVE}").true_count:
        text = by_distinct(text, lambda cells: pa.array(map(_inert, cells.to_pylist())))
    return pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")


def _inert(cell: str) -> str:
    """Text that neither a terminal nor a spreadsheet will obey."""
    cell = re.sub(_CONTROL, lambda match: printable(match[0]), cell)
    return (
        f"'{cell}" if re.match(_ACTIVE, cell) and not re.fullmatch(_SIGNED_NUMBER, cell) else cell
    )
