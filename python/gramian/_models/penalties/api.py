"""`fit_path`."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np

from gramian import _core
from gramian._base.options import (
    FileKeywords,
    check_flag,
    check_integer,
    check_ridge,
    check_threads,
    is_frequency,
    second_argument,
)
from gramian._base.types import Floats, Missing, WeightKind
from gramian._core import penalties as core
from gramian._data import Roles
from gramian._data.arrays import is_dask
from gramian._models.penalties.folds import (
    MAX_FOLDS,
    Dealing,
    Folded,
    check_model,
    fold_arrays,
)
from gramian._models.penalties.grid import grid
from gramian._models.penalties.path import Mixture, PenaltyPath
from gramian._models.posing import pose
from gramian._models.problem import ReadOptions

_MAX_PENALTIES = 10_000


def fit_path(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    l1_ratio: float = 1.0,
    penalties: Any = 100,
    folds: Any = 10,
    seed: int = 0,
    standardize: bool = True,
    positive: bool = False,
    weights: Any = None,
    weight_kind: WeightKind = "precision",
    intercept: bool = True,
    missing: Missing | None = None,
    time_unit: str = "second",
    threads: int | None = None,
    progress: bool = False,
    **file_keywords: Unpack[FileKeywords],
) -> PenaltyPath:
    """Fit for many penalties, and cross-validate them, in one pass over the data.

    It takes the data that `fit` takes, with one target. Other keywords than these are as there.

    Args:
        l1_ratio: A penalty `p` stands for `lasso=p * l1_ratio, ridge=p * (1 - l1_ratio)`.
        penalties: How many to try, or their values.
        folds: How many to deal the rows into; or a key for each row, or with a formula a column's
            name, that gives its fold; or None, for the path alone.
        seed: Decides how rows are dealt.
    """
    options = PathOptions.check(
        l1_ratio, penalties, positive, standardize, weight_kind, check_threads(threads)
    )
    reading = ReadOptions(
        intercept=check_flag("intercept", intercept),
        missing=missing,
        time_unit=time_unit,
        threads=options.threads,
        progress=progress,
        every_level=True,
        file_keywords=file_keywords,
    )
    given = Roles(X, y, weights)
    second = second_argument(X, y, data, file_keywords)
    if folds is None:
        summed = pose(given, data, reading).summed(None)
        check_model(summed.schema)
        return options.trace(Folded(summed.schema, summed.intercept, summed.moments, []), False)
    dealing = check_dealing(folds, seed)
    if not isinstance(X, str):
        return options.trace(fold_arrays(given, dealing or folds, reading))
    from gramian._models.formula_problem import FormulaProblem
    from gramian._models.penalties.formula_folds import fold_formula

    problem = FormulaProblem.pose(
        given._replace(groups=None if dealing else folds), second, reading
    )
    return options.trace(fold_formula(problem, dealing, is_dask(second))[0])


def check_dealing(folds: Any, seed: int) -> Dealing | None:
    """None if `folds` is no number."""
    seed = check_integer("seed", seed, 0, 2**64 - 1)
    if not isinstance(folds, Real):
        return None
    return Dealing(check_integer("folds", folds, 2, MAX_FOLDS), seed)


@dataclass(frozen=True, slots=True)
class PathOptions:
    mixture: Mixture
    penalties: int | Floats
    frequency: bool
    threads: int

    @staticmethod
    def check(
        l1_ratio: float,
        penalties: Any,
        positive: bool,
        standardize: bool,
        weight_kind: str,
        threads: int,
    ) -> "PathOptions":
        if isinstance(penalties, Integral):
            penalties = check_integer("penalties", penalties, 1, _MAX_PENALTIES)
        elif np.ndim(penalties) != 1 or not 0 < len(penalties) <= _MAX_PENALTIES:
            raise ValueError(
                f"penalties must be a count, or a list of 1 to {_MAX_PENALTIES:,} values"
            )
        else:
            penalties = np.sort([check_ridge(value, "a penalty") for value in penalties])[::-1]
        mixture = Mixture.check(l1_ratio, positive, standardize)
        return PathOptions(mixture, penalties, is_frequency(weight_kind), threads)

    def trace(self, folded: Folded, validates: bool = True) -> PenaltyPath:
        schema, intercept, whole, folds = folded
        if validates and len(folds) < 2 and whole.rows:
            raise ValueError(
                "cross-validation needs rows in two folds or more, but one has them all"
            )
        # A training set gets the same penalty for each unit of weight as the whole.
        weights = np.array([fold.weight for fold in folds])
        splits = [([len(folds)], -1, 1.0)]
        for k in range(len(folds)):
            others = [j for j in range(len(folds)) if j != k]
            splits.append((others, k, weights[others].sum() / whole.weight))
        try:
            if isinstance(self.penalties, int):
                penalties = grid(whole, intercept, self.mixture, self.penalties, self.threads)
            else:
                penalties = self.penalties.copy()
            each = [self.mixture.at(value) for value in penalties.tolist()]
            params, *errors = core.trace_paths(
                [*folds, whole], splits, each, intercept, self.threads
            )
        except _core.BadValue as fault:
            raise schema.explain(fault) from None
        mean, error = np.full((2, len(penalties)), np.nan)
        if folds:
            losses = np.hstack(errors) / weights
            mean = np.average(losses, 1, weights)
            gaps = (losses - mean[:, None]) * np.sqrt(weights / weights.sum())
            error = np.hypot.reduce(gaps, axis=1) / np.sqrt(len(folds) - 1)
        return PenaltyPath(
            schema=schema,
            moments=whole,
            mixture=self.mixture,
            intercept=intercept,
            frequency=self.frequency,
            penalties=penalties,
            params=params[:, int(not intercept) :],
            cv_mean=mean,
            cv_se=error,
            n_folds=len(folds),
            threads=self.threads,
        )
