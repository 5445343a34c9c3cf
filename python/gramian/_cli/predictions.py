"""Predictions as CSV, a frame at a time."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from gramian._fit import Fit
from gramian._formula.schema import FormulaSchema
from gramian._input import Sample
from gramian._sources import Frame, Table
from gramian._text import printable
from gramian._types import Floats

_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # A quoted cell may hold tabs and line feeds.
_SUSPECT = [*"=+@-", *re.findall(_CONTROL, "".join(map(chr, range(256))))]
_SIGNED_NUMBER = r"^[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?$"


def write_predictions(
    fit: Fit, table: Table, keep: Sequence[str], file: BinaryIO, threads: int
) -> None:
    """The columns in `keep` come first. A row with a missing value gets NaN."""
    schema = fit._schema
    assert isinstance(schema, FormulaSchema)
    expansion = replace(schema.predictors(table).expansion, by_level=True, threads=threads)
    kept = [table.require(name) for name in keep]
    names = [*kept, *(f"predicted_{name}" for name in schema.target_names)]
    header = [_as_text(pl.Series([name])) for name in names]

    def evaluate(sample: Sample) -> Floats:
        return fit._predictor.evaluate(sample.data, threads)

    def write(frame: Frame) -> None:
        values = expansion.collect(evaluate, frame)
        if header:  # Only now, so that a mistake that shows at once leaves no output.
            file.write(_csv(header))
            header.clear()
        file.write(_csv([*map(_as_text, frame.copies), *map(pl.Series, values.T)]))

    table.reduce(expansion.reader.wanted._replace(copies=kept), write, lambda first, second: None)


def _csv(columns: list[pl.Series]) -> bytes:
    frame = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
    frame.write_csv(text := io.BytesIO(), include_header=False, quote_style="non_numeric")
    return text.getvalue()


def _as_text(cells: pl.Series) -> pl.Series:
    """Text that neither a terminal nor a spreadsheet will obey."""
    if cells.dtype.is_numeric():
        return cells
    cells = cells.cast(pl.String)
    if not cells.str.contains_any(_SUSPECT).any():
        return cells
    odd = cells.filter(cells.str.contains(_CONTROL)).unique().to_list()
    escaped = [re.sub(_CONTROL, lambda match: printable(match[0]), cell) for cell in odd]
    cells = cells.replace(odd, escaped) if odd else cells
    active = cells.str.contains(r"^\s*[=+@-]") & ~cells.str.contains(_SIGNED_NUMBER)
    return ("'" + cells).zip_with(active.fill_null(False), cells)
