"""Predictions and residuals in which each row has a fit of its own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.types import Floats
from gramian._core import many
from gramian._data import Sample, Schema, Wanted
from gramian._data.frames import table_parts
from gramian._data.libraries import is_instance
from gramian._formulas.chosen_rows import choose_rows
from gramian._formulas.opening import open_table
from gramian._formulas.schema import FormulaSchema
from gramian._models.many.figures import Figures, categories_of
from gramian._models.many.labels import from_index


def read_rows(
    schema: Schema, X: Any, y: Any, with_targets: bool, as_fitted: bool, unseen: str
) -> Sample:
    """`as_fitted` keeps only the rows that meet the fit's `where`."""
    if isinstance(schema, FormulaSchema):
        if as_fitted and schema.reader.where:
            X = choose_rows(open_table(X, schema.reader.file_keywords), schema.reader.where)
        rows = schema.observations(X, y) if with_targets else schema.predictors(X)
        frame = rows.table.gather(rows.expansion.reader.wanted, "a prediction from many fits")
        return rows.expanded(unseen=unseen).expansion.whole(frame)
    if with_targets and y is None:
        raise TypeError("y is needed as well as X")
    return schema.sample(X, y, None, drop=True)


def find_keys(schema: Schema, data: Any, by: Any) -> Any:
    """A formula's data has the columns that `by` names."""
    if by is None:
        raise TypeError("these fits are of groups: pass by=, the key of each row")
    by = from_index(data, by)
    if isinstance(schema, FormulaSchema):
        names = list(by) if isinstance(by, list | tuple) else [by]
        table = open_table(data, schema.reader.file_keywords)
        are_columns = all(isinstance(name, str) and name in table.columns for name in names)
        if isinstance(by, str) or (names and are_columns):
            keys = frozenset(found := tuple(map(table.require, names)))
            wanted = Wanted(found, labels=keys, every_row=True, keys=keys)
            return dict(table.gather(wanted, "a prediction from many fits").columns)
    return by


def matched_by_name(keys: Any, fitted: Any) -> Any:
    """Columns of keys that have the names of the `fitted` ones are matched by name."""
    is_index = is_instance(keys, "pandas", "MultiIndex")
    parts = (list(keys.names), keys.get_level_values) if is_index else table_parts(keys)
    if not parts or not isinstance(fitted, list):
        return keys
    labels, column = parts
    if any(labels.count(name) != 1 or fitted.count(name) != 1 for name in fitted):
        return keys
    return {j: column(labels.index(name)) for j, name in enumerate(fitted)}


def fitted_keys(schema: Schema, data: Any, name: Any) -> Any:
    """The columns of keys that a formula was fitted by. None unless the data has them in memory."""
    if not isinstance(schema, FormulaSchema) or schema.reader.where:
        return None
    names = name if isinstance(name, list) else [name]
    if not (parts := table_parts(data)) or not all(name in parts[0] for name in names):
        return None
    return {name: parts[1](list(parts[0]).index(name)) for name in names}


def evaluate(figures: Figures, sample: Sample, fits: NDArray[np.int64], threads: int) -> Floats:
    """`fits` has each row's fit, or -1. The result has a column for each target."""
    categories, baselines = categories_of(sample), figures.baselines
    if baselines is None:
        if categories:
            raise ValueError(
                "fits with categories from gramian 0.3.0 cannot predict: fit them again"
            )
        baselines = np.empty(0, np.int32)
    arrays = figures.params, figures.by_target(figures.ok), baselines, figures.remainders
    return sample.collect(lambda s: many.predict(s.data, *arrays, categories, fits, threads))
