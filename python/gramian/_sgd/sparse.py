"""SciPy's sparse matrices. A dense stand-in of their shape goes through the usual checks."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from gramian import _core
from gramian._core import sgd
from gramian._input import Sample, Schema
from gramian._types import Floats

MAX_COLUMNS = 2**30


def is_sparse(X: Any) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and bool(scipy_sparse.issparse(X))


def as_csr(X: Any) -> Any:
    """X itself if it is in CSR format, and else a sparse copy."""
    if X.ndim > 2 or X.dtype.kind not in "fiub" or X.shape[-1] > MAX_COLUMNS:
        raise TypeError(
            f"a sparse X must be real, with one or two dimensions and at most {MAX_COLUMNS:,} "
            f"columns, but it has shape {X.shape} and dtype {X.dtype}"
        )
    if X.format != "csr":  # SciPy's conversions trust the indices.
        try:
            if X.format == "coo":
                X = type(X)((X.data, X.coords), shape=X.shape)
            elif hasattr(X, "check_format"):
                X.check_format()
        except ValueError as error:
            raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    return (X.reshape(-1, 1) if X.ndim == 1 else X).tocsr()


def split(X: Any) -> tuple[Any, sgd.Csr | None]:
    """What a schema should read in place of X, and X's entries if it is sparse."""
    if not is_sparse(X):
        return X, None
    X = as_csr(X)
    starts, indices = np.ascontiguousarray(X.indptr), np.ascontiguousarray(X.indices)
    return np.broadcast_to(0.0, X.shape), sgd.Csr(X.shape[1], starts, indices, X.data)


def core_data(sample: Sample, entries: sgd.Csr | None) -> _core.Data:
    """The sample for the core, less the stand-in."""
    if entries is None:
        return sample.data
    y, weights = sample.y and sample.y.view, sample.weights and sample.weights.view
    return _core.Data(np.empty((sample.x.rows, 0)), y, weights, sample.drop, None)


def by_row(
    model: sgd.Model | _core.Predictor,
    schema: Schema,
    X: Any,
    y: Any,
    threads: int,
    drop: bool = True,
) -> Floats:
    """A model's predictions for a sparse X, or with y its residuals."""
    stand_in, entries = split(X)
    assert entries is not None
    values = schema.sample(stand_in, y, None, drop).collect(
        lambda sample: sgd.evaluate(model, core_data(sample, entries), entries, threads)
    )
    return values[:, 0] if schema.y.flat else values


def dense_blocks(X: Any, y: Any, weights: Any, missing: str) -> Iterator[tuple[Any, Any, Any]]:
    """X, y and weights for the closed form, a few megabytes of dense rows at a time."""
    X = as_csr(X)
    rows, columns = X.shape
    stand_in, entries = split(X)
    schema, sample = Schema.read(stand_in, y, weights, missing, "second")
    schema.check_width(rows)
    # Faults are found first, while rows have their own numbers and before SciPy trusts an index.
    by_row(sgd.Model(columns), schema, X, None, 0, schema.drop)
    sample.collect(lambda whole: _core.Moments(core_data(whole, entries), 0))
    size = max(2**20 // columns, columns // 4)  # Each block also costs a merge of the moments.
    for first in range(0, rows, size):
        block = slice(first, first + size)
        yield X[block].toarray(), _part(y, block), _part(weights, block)


def _part(values: Any, rows: slice) -> Any:
    if values is None:
        return None
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]
