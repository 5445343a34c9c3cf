"""Intervals about predictions."""

from functools import partial
from typing import Any

import numpy as np

from gramian._base.options import check_choice
from gramian._base.types import Floats
from gramian._core.inference import Whitening
from gramian._core.sandwich import RowForms
from gramian._data import Sample, Source
from gramian._data.convert import single_row
from gramian._inference.statistics import Statistics
from gramian._inference.whitenings import level_whitening, whole_whitening


def predict_interval(
    fit: Statistics, X: Any, alpha: float, kind: str, weights: Any, threads: int
) -> Floats:
    check_choice("kind", kind, ("mean", "observation"))
    if weights is not None and kind == "mean":
        raise ValueError('weights= describes new observations: it goes with kind="observation"')
    critical, row = fit._critical_value(alpha), single_row(X)
    source: Source
    whitening = None
    if isinstance(weights, str) or np.ndim(weights):
        source, weights = fit._schema.weighted_predictors(X if row is None else row, weights)
    else:
        source = fit._schema.predictors(X if row is None else row)
        if _goes_by_level(fit) and (whitening := level_whitening(fit)):
            source = fit._schema.by_level(source)
    ends = limits(fit, source, critical, kind, weights, threads, whitening)
    ends = ends[:, 0] if fit._schema.y.flat else ends
    return ends if row is None else ends[0]  # type: ignore[no-any-return]


def _goes_by_level(fit: Statistics) -> bool:
    """Testing a row against a dependence takes all its columns."""
    return not fit._solution.collinear and (fit._robust is None or bool(fit._robust.omitted))


def limits(
    fit: Statistics,
    source: Source,
    critical: float,
    kind: str,
    weights: Any,
    threads: int,
    by_level: Whitening | None = None,
) -> Any:
    """Rows by targets by the two limits, which lie `critical` standard errors to either side."""
    robust, noise = fit._robust, np.sqrt(fit._solution.scale(False))
    whitening = by_level or whole_whitening(fit)
    forms, unit = None, noise
    if robust is not None:
        key = "forms", whitening.by_level
        forms = fit._keep(key, RowForms, robust.arrays, whitening, threads)
        unit = whitening.sigma()
    precisions = np.ones(1) if weights is None else _precisions(weights, source)
    reach = critical * unit, np.zeros_like(noise) if kind == "mean" else critical * noise
    return source.collect(partial(_limits, whitening, forms, *reach, precisions, threads))


def _precisions(weights: Any, source: Any) -> Floats:
    """One for all the rows, or one for each."""
    if np.ndim(weights):
        Sample(source.x, None, weights, drop=True)  # Checks the type, length and index.
    values = np.ma.filled(np.asanyarray(weights, np.float64), np.nan)
    if np.any(values < 0):
        raise ValueError("weights has a negative value: weights must be at least 0")
    return values.reshape(-1)


def _limits(
    whitening: Whitening,
    forms: RowForms | None,
    unit: Floats,
    noise: Floats,
    precisions: Floats,
    threads: int,
    sample: Sample,
) -> Floats:
    ends = whitening.limits(sample.data, forms, unit.tolist(), noise.tolist(), precisions, threads)
    return ends.reshape(len(ends), len(unit), 2)
