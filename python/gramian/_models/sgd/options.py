"""The keywords of `SGD`, checked."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from gramian._base.options import (
    check_choice,
    check_flag,
    check_integer,
    check_ridge,
    check_threads,
    drops_missing,
)
from gramian._core import sgd
from gramian._data.times import TIME_UNITS


@dataclass(frozen=True, slots=True)
class Options:
    intercept: bool
    ridge: float
    epochs: int
    tol: float
    learning_rate: float | str
    batch_size: int | None
    shuffle: bool
    seed: int
    missing: str
    time_unit: str
    threads: int | None
    row_ridge: float = 0.0  # Ridge for each row seen, as scikit-learn's SGD counts it.

    def settings(self) -> sgd.Settings:
        drops_missing(self.missing)
        check_choice("time_unit", self.time_unit, TIME_UNITS)
        check_threads(self.threads)
        return sgd.Settings(
            intercept=check_flag("intercept", self.intercept),
            ridge=check_ridge(self.ridge),
            row_ridge=check_ridge(self.row_ridge),
            shuffle=check_flag("shuffle", self.shuffle),
            seed=check_integer("seed", self.seed, 0, 2**64 - 1),
            batch=0 if self.batch_size is None else check_integer("batch_size", self.batch_size, 1),
            learning_rate=_learning_rate(self.learning_rate),
            epochs=check_integer("epochs", self.epochs, 1),
            tolerance=_tolerance(self.tol),
        )


def _learning_rate(rate: Any) -> float:
    if isinstance(rate, str) and rate == "auto":
        return 0.0
    if isinstance(rate, Real) and 0 < float(rate) < math.inf:
        return float(rate)
    raise ValueError(f'learning_rate must be "auto" or a positive number, not {rate!r}')


def _tolerance(tol: Any) -> float:
    if isinstance(tol, Real) and 0 <= float(tol) < 1:
        return float(tol)
    raise ValueError(f"tol must be a number from 0 to below 1, not {tol!r}")
