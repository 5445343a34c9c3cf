"""Exactly collinear columns cost the others no digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from reference import assert_digits, assert_params, exact_fit
from synthetic import design, response

ROWS, COLUMNS = 1500, 19


def dummies(rng, X):
    X[:, 2:7] = np.eye(5)[rng.integers(5, size=len(X))]


def two_sets_of_dummies(rng, X):
    dummies(rng, X)
    X[:, -3:] = np.eye(3)[np.sort(rng.integers(3, size=len(X)))]


def a_copy_far_from_zero(rng, X):
    X[:, 0] += 1e9
    X[:, 9] = -4 * X[:, 0]


def a_total_of_counts(rng, X):
    X[:, :3] = rng.integers(0, 10**6, (len(X), 3))
    X[:, 3] = X[:, :3].sum(axis=1)


def a_rounded_combination(rng, X):
    X[:, 5] = 0.3 * X[:, 1] + X[:, 12]


KINDS = [dummies, two_sets_of_dummies, a_copy_far_from_zero, a_total_of_counts]


@pytest.mark.parametrize("noise", [1, 1e-8])
@pytest.mark.parametrize("kind", [*KINDS, a_rounded_combination])
def test_a_faint_ridge(simd, rng, kind, noise):
    X = design(rng, ROWS, COLUMNS)
    kind(rng, X)
    y, weights = response(rng, X, noise), rng.uniform(0.1, 10, ROWS)
    options = {"ridge": 1e-15 * ROWS * X.var(axis=0).max(), "weights": weights}
    assert_params(gm.fit(X, y, **options).params, exact_fit(X, y, **options))


@pytest.mark.parametrize("noise", [1, 1e-8])
@pytest.mark.parametrize("kind", KINDS)
def test_later_rows_can_tell_the_columns_apart(rng, kind, noise):
    X = design(rng, ROWS + 100, COLUMNS)
    kind(rng, X)
    X[ROWS:] += 1e-6 * X.std(axis=0) * design(rng, 100, COLUMNS)
    y = response(rng, X, noise)
    first, second = gm.Accumulator(), gm.Accumulator()
    first.update(X[:ROWS], y[:ROWS])
    second.update(X[ROWS:], y[ROWS:])
    assert_digits((first + second).fit(), exact_fit(X, y))


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7])
def test_one_row_that_breaks_the_pattern_is_seen(rng, gap):
    X = design(rng, ROWS, COLUMNS)
    dummies(rng, X)
    X[-1, 2] += gap
    y = response(rng, X)
    assert_digits(gm.fit(X, y), exact_fit(X, y))


def test_the_other_columns_of_several_targets(rng):
    X = design(rng, 20_001, 40)
    two_sets_of_dummies(rng, X)
    y = np.column_stack([response(rng, X, noise) for noise in (1e-7, 1, 1e-6)])
    X[::50, 20] = np.nan
    with pytest.warns(gm.RankWarning, match="rank 39 of 41"):
        fit, alone = (gm.fit(X, y, missing="drop", threads=threads) for threads in (2, 1))
    assert fit.params.tobytes() == alone.params.tobytes()
    kept = ~np.isnan(X[:, 20])
    exact = [exact_fit(np.delete(X[kept], [6, 39], axis=1), target[kept]) for target in y.T]
    assert_allclose(fit.ssr, [e.ssr for e in exact], rtol=1e-9)
    assert_allclose(fit.bse[:, 8:38], [e.bse[7:37] for e in exact], rtol=1e-9)
    assert_allclose(fit.coef[:, 7:37], [e.coef[6:36] for e in exact], rtol=0, atol=1e-11)
