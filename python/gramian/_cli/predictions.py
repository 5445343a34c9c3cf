"""Predictions as CSV, a frame at a time."""

from collections.abc import Sequence
from functools import partial
from typing import BinaryIO

import polars as pl

from gramian._fit import Fit
from gramian._formula.schema import FormulaSchema
from gramian._model import _by_row
from gramian._sources import Frame, Table
from gramian._text import printable


def write_predictions(
    fit: Fit, table: Table, keep: Sequence[str], file: BinaryIO, threads: int
) -> None:
    """The columns in `keep` come first. A row with a missing value gets NaN."""
    schema = fit._schema
    assert isinstance(schema, FormulaSchema)
    expansion = schema.predictors(table).expansion
    kept, wanted = [table.require(name) for name in keep], expansion.reader.wanted
    extra = tuple(name for name in dict.fromkeys(kept) if name not in wanted.columns)
    wanted = wanted._replace(columns=wanted.columns + extra, labels=wanted.labels | set(extra))
    names = [*kept, *(f"predicted_{name}" for name in schema.target_names)]
    header = [_as_text(pl.Series([name])) for name in names]
    task = partial(_by_row, fit._predictor, False, threads)

    def write(frame: Frame) -> None:
        values = expansion.collect(task, frame)
        if header:  # Only now, so that a mistake that shows at once leaves no output.
            file.write(_csv(header))
            header.clear()
        copied = [_as_text(frame.columns[name]) for name in kept]
        file.write(_csv([*copied, *map(pl.Series, values.T)]))

    table.reduce(wanted, write, lambda first, second: None)


def _csv(columns: list[pl.Series]) -> bytes:
    frame = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
    return frame.write_csv(include_header=False, quote_style="non_numeric").encode()


def _as_text(cells: pl.Series) -> pl.Series:
    """Text that neither a terminal nor a spreadsheet will obey."""
    if cells.dtype.is_numeric():
        return cells
    cells = cells.cast(pl.String)
    odd = cells.filter(cells.str.contains(r"\p{C}")).unique().to_list()
    cells = cells.replace(odd, list(map(printable, odd))) if odd else cells
    active = cells.str.contains(r"^\s*[=+@-]") & ~cells.str.contains(r"^[-+]?[0-9.]+$")
    return ("'" + cells).zip_with(active.fill_null(False), cells)
