"""The held-out errors of penalties, on the splits that scikit-learn's `cv` stands for."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from gramian import _core
from gramian._base.penalty import Penalty
from gramian._base.types import Floats
from gramian._core import penalties as core
from gramian._data import Roles
from gramian._models.penalties.folds import MAX_FOLDS, Assignment, check_room, sum_by_fold
from gramian._models.posing import pose
from gramian._models.problem import ReadOptions, Summed
from gramian.sklearn._base import NO_ROWS


@dataclass(frozen=True, slots=True)
class Splits:
    whole: Summed
    parts: list[_core.Moments]
    pairs: list[tuple[list[int], int]]  # For each split, the parts to train on, and to test on.

    @staticmethod
    def read(cv: Any, given: Roles, reading: ReadOptions) -> "Splits":
        """Folds that divide the rows take one pass in all, and other splits a pass each."""
        rows = given.terms.shape[0]
        count = 5 if cv is None else int(cv) if isinstance(cv, Integral) else 0
        if 2 <= count <= min(rows, MAX_FOLDS):  # KFold's lists would take as long as the pass.
            sizes = rows // count + (np.arange(count) < rows % count)
            codes = np.repeat(np.arange(count, dtype=np.int32), sizes)
            return _of_folds(codes, count, given, reading)
        positions = np.arange(rows)
        listed = check_cv(cv).split(given.terms, given.targets)
        splits = [(positions[train], positions[test]) for train, test in listed]
        if not splits:
            raise ValueError("cv gave no splits")
        if (codes := _as_folds(splits, rows)) is not None:
            return _of_folds(codes, len(splits), given, reading)
        return _of_any(splits, given, reading)

    @property
    def tests(self) -> list[_core.Moments]:
        return [self.parts[test] for _, test in self.pairs]

    def squared_errors(
        self, penalties: Sequence[Penalty], per_weight: bool, threads: int
    ) -> Floats:
        """Weighted sums, by split, penalty and target.

        With `per_weight`, the penalties are multiplied by each training set's sum of weights.
        """
        weights = np.array([part.weight for part in self.parts])
        if not all(weights[test] and weights[train].any() for train, test in self.pairs):
            raise ValueError(f"a split has {NO_ROWS}")
        splits = [(a, b, weights[a].sum() if per_weight else 1.0) for a, b in self.pairs]
        try:
            return np.array(
                core.trace_paths(self.parts, splits, penalties, self.whole.intercept, threads)
            )
        except _core.BadValue as fault:
            raise self.whole.schema.explain(fault) from None


def _as_folds(splits: list[tuple[Any, Any]], rows: int) -> Any:
    """Each row's fold, if every split tests on one fold and trains on all the others."""
    codes = np.full(rows, -1, np.int32)
    for k, (train, test) in enumerate(splits):
        if np.any(np.bincount(np.r_[train, test], minlength=rows) != 1) or np.any(codes[test] >= 0):
            return None
        codes[test] = k
    return codes if codes.min() >= 0 and len(splits) <= MAX_FOLDS else None


def _of_folds(codes: Any, count: int, given: Roles, reading: ReadOptions) -> Splits:
    schema, sums = sum_by_fold(given, Assignment(list(range(count)), codes), reading)
    parts = list(sums.values())
    whole = Summed(schema, core.merged(parts, reading.threads), reading.intercept, None)
    return Splits(whole, parts, [([j for j in range(count) if j != k], k) for k in range(count)])


def _of_any(splits: list[tuple[Any, Any]], given: Roles, reading: ReadOptions) -> Splits:
    whole = pose(given, None, reading).summed(None)
    if whole.moments.rows > whole.moments.terms:
        check_room(2 * len(splits), whole.moments.terms, most_folds=None)
    rows = given.terms.shape[0]
    weights = 1.0 if given.weights is None else np.asarray(given.weights, np.float64).ravel()
    parts = []
    for listed in itertools.chain(*splits):
        times = np.bincount(listed, minlength=rows)  # A row may be listed more than once.
        chosen = Assignment([0], np.minimum(times, 1).astype(np.int32) - 1)
        parts.append(sum_by_fold(given._replace(weights=weights * times), chosen, reading)[1][0])
    return Splits(whole, parts, [([k], k + 1) for k in range(0, len(parts), 2)])
