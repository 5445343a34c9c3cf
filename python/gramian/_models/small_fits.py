"""A short cut for NumPy arrays of numbers: the general way in would treble a small fit's time."""

from functools import lru_cache
from typing import Any

import numpy as np

from gramian import _core
from gramian._data import Schema
from gramian._data.arrays import plain_labels
from gramian._models.fit import Fit, warn_of_doubts
from gramian._models.fit_options import FitOptions


def fit_plain_arrays(X: Any, y: Any, weights: Any, options: FitOptions) -> Fit | None:
    """The classical fit. None if the arrays need converting, or if their shapes are amiss."""
    penalty = options.penalty
    if penalty.selects or penalty.standardize or not (_is_plain(X) and _is_plain(y)):
        return None
    if weights is not None and not (_is_plain(weights) and weights.shape == y.shape[:1]):
        return None
    schema = _schema_of_shapes(X.shape, y.shape)
    if schema is None:
        return None
    try:
        solution = _core.fit(
            X,
            y,
            weights,
            False,
            options.intercept,
            penalty.ridge,
            options.frequency,
            options.threads,
        )
    except _core.BadValue as fault:
        raise schema.explain(fault) from None
    warn_of_doubts(solution, schema)
    return Fit(solution, schema)


def _is_plain(values: Any) -> bool:
    return type(values) is np.ndarray and values.dtype.kind in "fiub"


@lru_cache(maxsize=256)
def _schema_of_shapes(x: tuple[int, ...], y: tuple[int, ...]) -> Schema | None:
    """Fits share it, so it must not be changed."""
    for shape in (x, y):
        if len(shape) not in (1, 2) or 0 in shape or max(shape[1:], default=1) > _core.MAX_COLUMNS:
            return None
    if x[0] != y[0]:
        return None
    return Schema(plain_labels(x[1:]), plain_labels(y[1:]), "second", False)
