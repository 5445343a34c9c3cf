"""Tells a one-hot coding, which is collinear by design, from other collinear columns."""

from typing import Any

import numpy as np

from gramian import _core
from gramian._data.sparse import is_sparse
from gramian.sklearn._base import as_floats

_VALUES_SEEN = 1 << 20


def are_dummies(X: Any, moments: _core.Moments, terms: list[int]) -> bool:
    """Whether each of these columns has two values. X is None if the rows are no longer at hand.

    A column of 0 and 1 with the mean m has the variance m * (1 - m). One that a scaler has moved
    is known by the first rows.
    """
    means, variances = moments.mean()[terms], moments.squares()[terms] / moments.weight
    plain = abs(variances - means * (1 - means)) < 1e-12
    if plain.all() or X is None or moments.rows < 3:
        return bool(plain.all())
    count = max(3, _VALUES_SEEN // moments.terms)
    first = X.head(count) if hasattr(X, "head") else (X.tocsr() if is_sparse(X) else X)[:count]
    seen = as_floats(first)[:, terms]
    low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
    two_valued = ~((low < seen) & (seen < high)).any(axis=0) & (variances > 0)
    return bool((plain | two_valued).all())
