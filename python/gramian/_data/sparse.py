"""SciPy's sparse matrices. A dense stand-in of their shape goes through the usual checks."""

import operator
import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core import penalties, sgd, sparse
from gramian._data.keys import ways_of
from gramian._data.roles import Roles, Ways
from gramian._data.sample import Sample, SampleReader, T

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


def split(X: Any) -> tuple[Any, sparse.Csr | None]:
    """What a schema should read in place of X, and X's entries if it is sparse."""
    if not is_sparse(X):
        return X, None
    X = as_csr(X)
    starts, indices = np.ascontiguousarray(X.indptr), np.ascontiguousarray(X.indices)
    return np.broadcast_to(0.0, X.shape), sparse.Csr(X.shape[1], starts, indices, X.data)


def core_data(sample: Sample, entries: sparse.Csr | None) -> _core.Data:
    """The sample for the core, less the stand-in."""
    if entries is None:
        return sample.data
    y, weights = sample.y and sample.y.view, sample.weights and sample.weights.view
    return _core.Data(np.empty((sample.x.rows, 0)), y, weights, sample.drop, None)


def by_row(
    model: sgd.Ledger | _core.Predictor, read: SampleReader, X: Any, y: Any, threads: int
) -> Floats:
    """A model's predictions for a sparse X, or with y its residuals; a column for each target."""
    stand_in, entries = split(X)
    assert entries is not None
    evaluate = model.evaluate if isinstance(model, sgd.Ledger) else partial(sparse.evaluate, model)
    sample = read(stand_in, y, None)
    return sample.collect(lambda _: evaluate(core_data(sample, entries), entries, threads))


class SparseRows:
    """A sparse X with its y, weights and cluster keys, as a Source of blocks of dense rows."""

    def __init__(self, given: Roles, read: SampleReader) -> None:
        self._read, self._matrix = read, as_csr(given.terms)
        keys = given.error_keys
        self._beside = given.targets, given.weights, None if keys is None else ways_of(keys)
        stand_in, entries = split(self._matrix)
        assert entries is not None
        self.whole = self._sample(stand_in, *self._beside)
        self._stored = core_data(self.whole, entries), entries
        self.rows = self.whole.x.rows

    def moments(self, threads: int) -> _core.Moments:
        """From the stored entries alone, unless the matrix is too full or its values unusual."""
        found: _core.Moments | None = self.whole.collect(
            lambda _: sparse.moments(*self._stored, threads)
        )
        if found is None:
            found = self.reduce(lambda block: _core.Moments(block.data, threads), operator.add)
        return found

    def moments_of_parts(self, parts: list[Any], threads: int) -> list[_core.Moments] | None:
        """Those of each list of rows, from the stored entries. None if that won't do for one."""
        whole, found = self.whole, []
        whole.collect(lambda _: sparse.check(*self._stored))
        for rows in parts:
            y, weights = (x and penalties.take(x.view, rows) for x in (whole.y, whole.weights))
            data = _core.Data(np.empty((len(rows), 0)), y, weights, whole.drop, None)
            entries = split(self._matrix[rows])[1]
            assert entries is not None
            if (moments := sparse.moments(data, entries, threads)) is None:
                return None
            found.append(moments)
        return found

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        results = (task(self._sample(*block)) for block in self.blocks())
        return self.whole.collect(lambda _: reduce(merge, results))  # It explains faults.

    def collect(self, task: Callable[[Sample], Floats]) -> Floats:
        return np.concatenate(self.reduce(lambda block: [task(block)], operator.iadd))

    def blocks(self) -> Iterator[tuple[Any, ...]]:
        """X, y, weights and cluster keys, a few megabytes of dense rows at a time."""
        # Faults are found while rows have their own numbers, and before SciPy trusts an index.
        self.whole.collect(lambda _: sparse.check(*self._stored))
        columns = max(self._matrix.shape[1], 1)
        size = max(2**20 // columns, columns // 4)  # Each block also costs a merge of its result.
        for first in range(0, max(self.rows, 1), size):
            rows = slice(first, first + size)
            yield self._matrix[rows].toarray(), *(_part(values, rows) for values in self._beside)

    def _sample(self, X: Any, y: Any, weights: Any, cluster: Any) -> Sample:
        sample = self._read(X, y, weights)
        if cluster is not None:
            sample.set_clusters(cluster)
        return sample


def _part(values: Any, rows: slice) -> Any:
    if values is None:
        return None
    if isinstance(values, Ways):
        return Ways({role: _part(column, rows) for role, column in values.items()})
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]
