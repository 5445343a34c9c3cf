"""Intervals about predictions."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from gramian._base.options import check_choice
from gramian._base.types import Floats
from gramian._data import Sample, Schema, Source
from gramian._data.records import as_rows


class RowCovariance(Protocol):
    """A covariance that can bound the prediction for any row: see LeastSquaresCovariance."""

    @property
    def schema(self) -> Schema: ...

    def limits_go_by_level(self) -> bool: ...

    def limits_task(
        self, critical: float, precisions: Floats | None, by_level: bool, threads: int
    ) -> Callable[[Sample], Floats]: ...


def predict_interval(
    covariance: RowCovariance, X: Any, critical: float, kind: str, weights: Any, threads: int
) -> Floats:
    check_choice("kind", kind, ("mean", "observation"))
    if weights is not None and kind == "mean":
        raise ValueError('weights= describes new observations: it goes with kind="observation"')
    schema = covariance.schema
    X, is_single = as_rows(X, schema.input_names)
    source: Source
    if isinstance(weights, str) or np.ndim(weights):
        source, weights = schema.weighted_predictors(X, weights)
        Sample(source.x, None, weights, drop=True)  # Checks their type, length and index.
        by_level = False
    else:
        source, by_level = schema.predictors(X), covariance.limits_go_by_level()
    precisions = None if kind == "mean" else _precisions(1 if weights is None else weights)
    source = schema.by_level(source) if by_level else source
    ends = source.collect(covariance.limits_task(critical, precisions, by_level, threads))
    ends = ends[:, 0] if schema.y.flat else ends
    return ends[0] if is_single else ends


def _precisions(weights: Any) -> Floats:
    """One for all the rows, or one for each."""
    values = np.ma.filled(np.asanyarray(weights, np.float64), np.nan)
    if np.any(values < 0):
        raise ValueError("weights has a negative value: weights must be at least 0")
    return values.reshape(-1)
