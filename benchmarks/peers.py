"""Other libraries' least-squares fits, each at its best settings.

Checks for NaN are turned off, only the coefficients are asked for, and polars-ds gets its data
frame before the clock starts. A peer that has no intercept pays for its column of ones.
"""

import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from harness import Peers
from timing import Job


def optional(module: str) -> ModuleType | None:
    """A peer's module, or None where it is not installed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module(module)
    except ImportError:
        return None


intelex = optional("sklearnex.linear_model")
linear_model = optional("sklearn.linear_model")
sklearn = optional("sklearn")
polars = optional("polars")
polars_ds = optional("polars_ds")
pyfixest = optional("pyfixest")
statsmodels = optional("statsmodels.api")

if polars and not hasattr(polars.col("x"), "rechunk"):
    # polars-ds 0.13 calls this on weights, and Polars 2 removed it. Our frames have one chunk.
    polars.Expr.rechunk = lambda self: self


def _estimator(make: Callable[[], Any], X: Any, y: Any, weights: np.ndarray | None = None) -> Job:
    def fit() -> object:
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            return make().fit(X, y, sample_weight=weights)

    return fit


def _polars_ds(X: Any, y: Any, weights: np.ndarray | None, nulls: bool) -> Job:
    predictors = polars.DataFrame(np.asarray(X) if hasattr(X, "iloc") else X)
    targets = polars.DataFrame(np.asarray(y)).rename(lambda name: f"y_{name}")
    frame = predictors.hstack(targets)
    if weights is not None:
        frame = frame.with_columns(weights=weights)
    if nulls:
        frame = frame.fill_nan(None)
    expression = polars_ds.lin_reg(
        *predictors.columns,
        target=targets.columns if targets.width > 1 else targets.columns[0],
        add_bias=True,
        weights=None if weights is None else "weights",
        solver="cholesky",
        null_policy="skip" if nulls else "ignore",
    )
    return lambda: frame.select(expression)


def normal_equations(X: Any, y: Any, weights: np.ndarray | None = None) -> Peers:
    """The quick peers, which form XᵀX and lose twice the digits that the condition number costs."""

    def unpenalised() -> Any:
        # With no penalty at all, collinear columns would send it to a far slower SVD.
        return linear_model.Ridge(alpha=1e-6, solver="cholesky")

    return {
        "intelex": intelex and _estimator(intelex.LinearRegression, X, y, weights),
        "polars-ds": polars_ds and _polars_ds(X, y, weights, nulls=False),
        "Ridge": linear_model and _estimator(unpenalised, X, y, weights),
    }


def ridge(X: np.ndarray, y: np.ndarray, alpha: float) -> Peers:
    return {
        "intelex": intelex and _estimator(lambda: intelex.Ridge(alpha), X, y),
        "Ridge": linear_model and _estimator(lambda: linear_model.Ridge(alpha), X, y),
    }


def dropping_rows(X: np.ndarray, y: np.ndarray) -> Peers:
    """polars-ds skips rows with nulls by itself; for the others, the caller has to filter."""

    def filter_then_fit() -> object:
        kept = ~np.isnan(X @ np.ones(X.shape[1]) + y)
        return _estimator(intelex.LinearRegression, X.compress(kept, axis=0), y[kept])()

    return {
        "intelex": intelex and filter_then_fit,
        "polars-ds": polars_ds and _polars_ds(X, y, None, nulls=True),
    }


def factorisations(X: np.ndarray, y: np.ndarray) -> Peers:
    """The peers that factorise X itself, and so keep their digits on ill-conditioned columns."""

    def design() -> np.ndarray:
        return np.column_stack([np.ones(len(X)), X])

    return {
        "lstsq": lambda: np.linalg.lstsq(design(), y),
        "LinearRegression": linear_model and _estimator(linear_model.LinearRegression, X, y),
        "statsmodels": statsmodels and (lambda: statsmodels.OLS(y, design(), hasconst=True).fit()),
    }


def polynomials(x: np.ndarray, y: np.ndarray, degree: int) -> Peers:
    return {
        "np.polyfit": lambda: np.polyfit(x, y, degree),
        "Polynomial.fit": lambda: np.polynomial.Polynomial.fit(x, y, degree),
    }


def absorbing(formula: str, table: Any, vcov: object = "iid") -> Peers:
    """pyfixest takes the categories out, and so is spared their coefficients."""
    options = {"copy_data": False, "store_data": False, "lean": True}
    return {"pyfixest": pyfixest and (lambda: pyfixest.feols(formula, table, vcov, **options))}
