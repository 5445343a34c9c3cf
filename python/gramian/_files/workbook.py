"""A workbook's sheet as delimited text, so that titles, gaps and totals are read as in a CSV."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gramian._base.errors import listing, require

from .ahead import map_ahead
from .delimited import DelimitedFile
from .options import FileOptions

_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
}
# How fastexcel spells a number. So 1.10 and 01.5 were typed as text, and may be labels.
_NUMBER = r"^-?(0|[1-9]\d*)(\.\d{0,8}[1-9])?$"


def open_workbook(path: str, options: FileOptions) -> DelimitedFile:
    """The sheet is read twice: fastexcel gives a column one type, and rounds numbers in text."""
    read = partial(_sheet, Path(path).read_bytes(), path, options.sheet or 0)
    (texts, sheets), (numbers, _) = map_ahead(read, iter(("string", "float")))
    advice = f"pass sheet= to read another of {listing(sheets)}"
    if not any(column.null_count < len(column) for column in texts.columns):
        raise ValueError(f"{path}: the sheet is empty" + f"; {advice}" * (len(sheets) > 1))

    def as_text(mark: str) -> DelimitedFile:
        cells = list(map(partial(_cells, mark), texts.columns, numbers.columns))
        table, text = pa.table(cells, names=texts.schema.names), pa.BufferOutputStream()
        csv.write_csv(table, text, csv.WriteOptions(include_header=False))
        as_written = replace(options, sep=",", encoding=None)
        return DelimitedFile(text.getvalue().to_pybytes(), path, as_written)

    file = as_text(options.decimal or ".")
    if options.decimal is None and file.layout.mark == ",":  # Numbers that were typed as text.
        file = as_text(",")
    file.names.advice = f"{advice}, or header=" if len(sheets) > 1 else "pass header= if need be"
    return file


def _sheet(content: bytes, path: str, sheet: str | int, dtype: str) -> tuple[Any, list[str]]:
    """Its cells, and the names of all the sheets."""
    fastexcel = require("fastexcel", "tables")
    try:
        book = fastexcel.read_excel(content)
        if sheet not in (*book.sheet_names, *range(len(book.sheet_names))):
            raise ValueError(f"{path} has no sheet {sheet!r}, but has {listing(book.sheet_names)}")
        cells = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)
        return cells.to_arrow() if dtype == "float" else _with_errors(cells), book.sheet_names
    except fastexcel.FastExcelError:
        raise ValueError(
            f"{path} is no workbook that can be read: it may be damaged, locked by a password, or "
            "a zip archive, which must be unpacked"
        ) from None


def _with_errors(sheet: Any) -> pa.RecordBatch:
    """An error is text, as when Excel writes a CSV file. fastexcel would leave its cell empty."""
    batch, faults = sheet.to_arrow_with_errors()
    columns: dict[int, list[str | None]] = {}
    for fault in faults.errors if faults else ():
        row, j = fault.offset_position
        if j not in columns:
            columns[j] = batch.column(j).to_pylist()
        shown = (text for name, text in _ERRORS.items() if f"Error({name})" in fault.detail)
        columns[j][row] = next(shown, "#VALUE!")
    for j, cells in columns.items():
        batch = batch.set_column(j, batch.schema.field(j), pa.array(cells, pa.string()))
    return batch


def _cells(mark: str, texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """With all the digits of the cells that hold numbers, and on one line each."""
    is_fraction = pc.not_equal(pc.floor(numbers), numbers)
    is_rounded = pc.fill_null(pc.and_(is_fraction, pc.match_substring_regex(texts, _NUMBER)), False)
    one_line = pc.replace_substring(pc.replace_substring(texts, "\r", ""), "\n", " ")
    exact = numbers.cast(pa.string())
    return pc.if_else(
        is_rounded, exact if mark == "." else pc.replace_substring(exact, ".", mark), one_line
    )
