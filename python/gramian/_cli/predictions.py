"""Predictions as a table, a frame at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from gramian._cli.table_writers import table_writer
from gramian._data import Frame, OneFrame, Table, Wanted
from gramian._formulas.schema import FormulaSchema
from gramian._inference.linear_model import LinearModel, Unseen, check_unseen, estimate_of
from gramian._models.absorbed.model import WithEffects
from gramian._models.loading import load
from gramian._models.streams import Accumulator


def saved_model(path: Path) -> LinearModel:
    """From a file of the command's or of Python's. An accumulator stands for its fit."""
    model = load(path)
    model = model.fit() if isinstance(model, Accumulator) else model
    if not isinstance(model, LinearModel):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is not a single model")
    schema = estimate_of(model).schema
    if not isinstance(schema, FormulaSchema) and schema.x.names is None:
        raise ValueError(
            f"{path} holds a model with no formula and no names for its columns, "
            "so they cannot be found in a file: fit it on a table"
        )
    return model


def write_predictions(
    model: LinearModel,
    table: Table,
    keep: Sequence[str],
    file: BinaryIO,
    path: Path | None,
    threads: int,
    unseen: Unseen,
) -> None:
    """The columns in `keep` come first. A row with a missing value gets NaN."""
    check_unseen(unseen)
    schema = estimate_of(model).schema
    keys: tuple[str, ...] = ()
    if isinstance(schema, FormulaSchema):
        wanted = schema.predictors(table).expansion.reader.wanted
    else:
        keys = model.effect_names if isinstance(model, WithEffects) else ()
        columns = tuple(dict.fromkeys((*schema.input_names, *keys)))
        wanted = Wanted(columns, labels=frozenset(keys), every_row=True, keys=frozenset(keys))
    kept = [table.require(name) for name in keep]
    names = [*kept, *(f"predicted_{name}" for name in schema.target_names)]

    with table_writer(file, path, names) as write:

        def write_frame(frame: Frame) -> None:
            rows = OneFrame(frame) if isinstance(schema, FormulaSchema) else frame.columns
            absorb: dict[str, Any] = {"absorb": frame} if keys else {}
            values = model.predict(rows, unseen=unseen, threads=threads or None, **absorb)
            write([*frame.copies, *map(pa.array, np.atleast_2d(values.T))])

        table.reduce(wanted._replace(copies=kept), write_frame, lambda first, second: None)
