"""Predictions as a table, a frame at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from gramian._cli.table_writers import table_writer
from gramian._data import Frame, Table
from gramian._formulas.schema import FormulaSchema
from gramian._inference.linear_model import estimate_of
from gramian._models.fit import Fit


def write_predictions(
    fit: Fit, table: Table, keep: Sequence[str], file: BinaryIO, path: Path | None, threads: int
) -> None:
    """The columns in `keep` come first. A row with a missing value gets NaN."""
    estimate = estimate_of(fit)
    schema = estimate.schema
    assert isinstance(schema, FormulaSchema)
    expansion = schema.for_predictions(schema.predictors(table), threads).expansion
    kept = [table.require(name) for name in keep]
    names = [*kept, *(f"predicted_{name}" for name in schema.target_names)]
    evaluate = estimate.row_task(threads)

    with table_writer(file, path, names) as write:

        def write_frame(frame: Frame) -> None:
            by_target = np.atleast_2d(expansion.collect(evaluate, frame).T)
            write([*frame.copies, *map(pa.array, by_target)])

        wanted = expansion.reader.wanted._replace(copies=kept)
        table.reduce(wanted, write_frame, lambda first, second: None)
