"""Predictions for the levels of a category that a fit has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gramian._core import formula as core
from gramian._data import Frame
from gramian._formulas.coding import ModelColumns
from gramian._formulas.design import Coding, Product
from gramian._formulas.model import FactorBatch
from gramian._formulas.values import Categories, Numbers


def unseen_rows(read: FactorBatch, recoded: FactorBatch) -> dict[int, NDArray[np.bool_]]:
    """For each category that has any, the rows whose level the model lacks."""
    found = {}
    for f, values in recoded.values.items():
        if isinstance(values, Categories) and isinstance(given := read.values[f], Categories):
            found[f] = (values.codes < 0) & (given.codes >= 0)
    return {f: rows for f, rows in found.items() if rows.any()}


def at_average_levels(
    batch: FactorBatch, unseen: Mapping[int, NDArray[np.bool_]], layout: ModelColumns
) -> tuple[NDArray[np.intp], FactorBatch, Sequence[Product]]:
    """The rows that have an unseen level, a batch of them alone, and the products to expand it by.

    Such a row gets one more level, whose columns are the mean of the others'. A prediction is
    linear in each factor, so it is then the mean of those at the known levels, interactions too.
    """
    rows = np.flatnonzero(np.logical_or.reduce(list(unseen.values())))
    values: dict[int, Numbers | Categories] = {}
    for f, given in batch.values.items():
        if isinstance(given, Numbers):
            values[f] = _taken(given, rows)
            continue
        codes = given.codes[rows]
        if f in unseen:
            codes = np.where(unseen[f][rows], np.int16(len(given.levels)), codes)
        values[f] = Categories(codes, given.levels)
    products = [
        [(f, _with_mean(x, layout.levels[f].shares) if f in unseen else x) for f, x in product]
        for product in layout.products
    ]
    weights = batch.weights and _taken(batch.weights, rows)
    frame = _frame_of(batch, rows)
    taken = replace(batch, values=values, weights=weights, frame=frame, start=0, rows=len(rows))
    return rows, taken, products


def _frame_of(batch: FactorBatch, rows: NDArray[np.intp]) -> Frame:
    """A task may read further columns from it, such as the keys of effects."""
    frame, places = batch.frame, batch.start + rows
    columns = {
        name: column.take(places) if hasattr(column, "take") else column[places]
        for name, column in frame.columns.items()
    }
    return Frame(columns, len(rows), lambda row: frame.place(int(places[row])), None, frame.spelled)


def _taken(numbers: Numbers, rows: NDArray[np.intp]) -> Numbers:
    return Numbers([core.floats(view)[rows] for view in numbers.views], numbers.shape)


def _with_mean(coding: Coding, shares: Sequence[float] | None) -> Coding:
    if shares is None:
        raise ValueError(
            "this model was stored without its levels' shares of the rows: "
            'fit it again for unseen="average", or pass unseen="nan"'
        )
    assert coding is not None
    matrix = coding if coding.ndim == 2 else np.equal.outer(np.arange(len(shares)), coding)
    # Column by column, as a design takes it.
    extended = np.empty((len(shares) + 1, matrix.shape[1]), order="F")
    extended[:-1] = matrix
    extended[-1] = np.asarray(shares) @ extended[:-1]
    return extended
