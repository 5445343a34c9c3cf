"""`fit_robust`."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Unpack

from gramian._base.errors import ConvergenceWarning, listing, warn
from gramian._base.options import (
    MAX_DEGREE,
    FileKeywords,
    check_choice,
    check_flag,
    check_integer,
    check_threads,
)
from gramian._base.types import Missing
from gramian._core import robust
from gramian._data import Roles, Sample, Schema
from gramian._models.fit import warn_of_doubts
from gramian._models.posing import pose
from gramian._models.problem import ReadOptions
from gramian._models.robust.outcome import SELECTING, Method, Outcome
from gramian._models.robust.result import RobustFit

_METHODS = robust.Method.__members__
_COVERING = ("lts", "lmeds")


def fit_robust(
    X: Any,
    y: Any = None,
    method: Method = "mm",
    *,
    data: Any = None,
    degree: int | None = None,
    threshold: float | None = None,
    h: int | None = None,
    seed: int = 0,
    weights: Any = None,
    intercept: bool = True,
    missing: Missing | None = None,
    time_unit: str = "second",
    threads: int | None = None,
    progress: bool = False,
    **file_keywords: Unpack[FileKeywords],
) -> RobustFit:
    """Fit y on the columns of X so that outliers count for little or nothing.

    X and y, or a formula and its data, are as in `fit`, and so are the keywords not listed below.
    The columns that a formula uses are held in memory. Only "ransac", "lts" and "lmeds" take
    several targets, and judge a row by the norm of its residuals.

    Args:
        method: "mm", "lts", "lmeds" and "ransac" survive outliers in X and y in up to half of the
            rows. "huber" and "bisquare" resist outliers in y alone.
        degree: Fit a polynomial of this degree in the one column of X.
        threshold: For "ransac", "lts" and "lmeds": the largest residual of an inlier. By default
            it is 2.5 times a robust scale of the residuals.
        h: For "lts" and "lmeds": how many rows the objective covers. By default, just over half.
        seed: Picks the random samples. One seed gives the same bits at any thread count.
        weights: Precisions, 1/variance: a residual is judged times the root of its row's weight.
            A row of weight 0 is absent.

    Raises:
        ValueError: If the rows are too few, if y has one value in nearly all of them, or if no
            fit is found.
    """
    options = RobustOptions.checked(method, degree, threshold, h, seed, intercept, threads)
    if degree is not None and isinstance(X, str):
        raise ValueError("degree is for arrays: write the powers into the formula instead")
    reading = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=options.threads,
        progress=progress,
        file_keywords=file_keywords,
    )
    whole = pose(Roles(X, y, weights), data, reading).gathered("a robust fit")
    return replace(options, intercept=whole.intercept).fit(whole.schema, whole.sample)


@dataclass(frozen=True, slots=True)
class RobustOptions:
    """The keywords as the core takes them: 0 stands for None."""

    method: Method
    degree: int
    threshold: float
    h: int
    seed: int
    intercept: bool
    threads: int

    @staticmethod
    def checked(
        method: Method,
        degree: int | None,
        threshold: float | None,
        h: int | None,
        seed: int,
        intercept: bool,
        threads: int | None,
    ) -> "RobustOptions":
        check_choice("method", method, _METHODS)
        for name, value, takers in (("threshold", threshold, SELECTING), ("h", h, _COVERING)):
            if value is not None and method not in takers:
                raise ValueError(f"{name} is for the methods {listing(takers)}, not {method!r}")
        return RobustOptions(
            method,
            0 if degree is None else check_integer("degree", degree, 1, MAX_DEGREE),
            0 if threshold is None else _check_threshold(threshold),
            0 if h is None else check_integer("h", h, 1),
            check_integer("seed", seed, 0, 2**64 - 1),
            check_flag("intercept", intercept),
            check_threads(threads),
        )

    def fit(self, schema: Schema, sample: Sample) -> RobustFit:
        if self.degree and schema.x.width != 1:
            raise ValueError(f"degree needs one column, but X has shape {sample.x.shape}")
        if schema.y.width > 1 and self.method not in SELECTING:
            raise ValueError(
                f"method {self.method!r} takes one target, but y has {schema.y.width}: "
                f"fit them one at a time, or together with one of {listing(SELECTING)}"
            )
        arguments = self.intercept, self.degree, self.threshold, self.h, self.seed, self.threads
        solution, fields = sample.collect(
            lambda s: robust.fit(s.data, _METHODS[self.method], *arguments)
        )
        schema.basis = solution.basis
        outcome = Outcome(self.method, **fields)
        warn_of_doubts(solution, schema)
        if not outcome.converged:
            warn(
                f"the {self.method} fit was still moving after {outcome.steps} reweighting steps",
                ConvergenceWarning,
            )
        return RobustFit(solution, schema, outcome)


def _check_threshold(threshold: Any) -> float:
    if not isinstance(threshold, Real):
        raise TypeError(f"threshold must be one number, not {threshold!r}")
    if not 1e-140 <= float(threshold) <= 1e140:
        raise ValueError(f"threshold must be positive, from 1e-140 to 1e140, not {threshold!r}")
    return float(threshold)
