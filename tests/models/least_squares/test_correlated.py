"""Correlated columns keep the promised digits, whatever a sample of their rows suggests."""

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from correlated import KINDS, factors, lags, repeated_problem, twins
from reference import assert_digits, exact_fit
from synthetic import design, response

ROWS = 6000


@pytest.mark.parametrize("in_runs", [False, True])
@pytest.mark.parametrize("columns", [2, 5, 12])
@pytest.mark.parametrize("kind", KINDS)
def test_repeated_rows(simd, rng, kind, columns, in_runs):
    for gap in (1e-2, 2e-3, 1e-5):
        X, y = repeated_problem(rng, kind, columns, gap, 2 * columns, ROWS, in_runs)
        assert_digits(gm.fit(X, y), exact_fit(X, y))


def as_long_integers(X):
    return np.rint(1e6 * X).astype(np.int64)


FORMS = {
    "fortran": np.asfortranarray,
    "float32": np.float32,
    "long double": lambda X: X.astype(np.longdouble) / 3,
    "far from zero": lambda X: X + 1e11,
    "tiny": lambda X: X * 1e-100,
    "huge": lambda X: X * 1e99,
    "int64": as_long_integers,
    "int64 past 2^53": lambda X: as_long_integers(X) + 1_700_000_000_000_000_000,
    "a few int64 past 2^53": lambda X: (3e15 * X).astype(np.int64) | 1,
    "times": lambda X: as_long_integers(X).astype("m8[ms]"),
}


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("columns", [3, 8])
@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_number(rng, form, columns):
    plain = twins(rng, ROWS, columns, 3e-3)
    X, y = FORMS[form](plain), response(rng, plain)
    assert_digits(gm.fit(X, y), exact_fit(X, y))


@pytest.mark.parametrize("columns", [3, 10])
@pytest.mark.parametrize("noise", [1, 1e-9])
def test_absent_rows_may_hold_anything(simd, rng, columns, noise):
    X = factors(rng, ROWS, columns, 3e-3) + 5
    y, weights = response(rng, X, noise), rng.lognormal(0, 2, ROWS)
    weights[::7], X[::7, 1], X[3::50, 0] = 0, 1e300, np.nan
    kept = (weights > 0) & ~np.isnan(X[:, 0])
    fit = gm.fit(X, y, weights=weights, missing="drop")
    assert_digits(fit, exact_fit(X[kept], y[kept], weights=weights[kept]))
    kept = ~np.isnan(X[:, 0]) & (X[:, 1] < 1e300)
    masked = np.ma.array(X, mask=np.broadcast_to(~kept[:, None], X.shape))
    assert_digits(gm.fit(masked, y, missing="drop"), exact_fit(X[kept], y[kept]))


@pytest.mark.parametrize("size", [1e2, 1e4, 1e7])
@pytest.mark.parametrize("gap", [1, 1e-2])
def test_one_row_that_a_sample_misses(rng, gap, size):
    X = twins(rng, ROWS, 8, gap)
    X[1234, 2:6] = size
    y = response(rng, X)
    assert_digits(gm.fit(X, y), exact_fit(X, y))


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("columns", [2, 3, 6])
def test_heavy_rows_that_a_sample_misses(rng, columns, offset):
    """The light rows suggest slopes and shifts far larger than the spread of the heavy rows' y."""
    for _ in range(6):
        X = twins(rng, ROWS // 2, columns, 5e-3)
        y, weights = response(rng, X, 1e-4), np.ones(len(X))
        heavy, mirrors = rng.choice(len(X), (2, columns + 3), replace=False)
        noise = 3e-3 * rng.standard_normal(len(heavy))
        X[mirrors], weights[heavy], weights[mirrors] = X[heavy], 1e14, 1e14
        y[heavy], y[mirrors] = 3 + offset + noise, 3 + offset - noise
        assert_digits(gm.fit(X, y, weights=weights), exact_fit(X, y, weights=weights))


@pytest.mark.parametrize("size", [3e3, 1e4])
def test_gross_errors_in_the_terms_of_a_nearly_exact_fit(rng, size):
    for _ in range(8):
        X = lags(rng, ROWS // 2, 4, 3e-3)
        y = X.sum(axis=1) + 1e-8 * rng.standard_normal(len(X))
        X[rng.choice(len(X), 8, replace=False)] *= size
        assert_digits(gm.fit(X, y), exact_fit(X, y))


def test_rare_flags_that_coincide_in_a_sample_are_summed_plainly(rng):
    X = rng.random((20_000, 200)) < 0.0013
    assert not gm.fit(X, rng.standard_normal(len(X)))._solution.moments.careful


def test_a_stream_whose_correlations_change_and_any_of_its_columns(rng):
    chunks = [kind(rng, ROWS, 10, 3e-3) for kind in KINDS]
    X = np.vstack(chunks)
    y = response(rng, X, 1e-3)
    total = gm.Accumulator()
    for rows in np.split(np.arange(len(y)), len(chunks)):
        total.update(X[rows], y[rows])
    assert_digits(total.fit(), exact_fit(X, y))
    assert_digits(total.fit(columns=[1, 4, 9]), exact_fit(X[:, [1, 4, 9]], y))


def test_many_targets_of_which_some_are_nearly_fitted(rng):
    X = factors(rng, ROWS, 20, 1e-2)
    y = design(rng, ROWS, 60)
    y[:, [5, 59]] = np.column_stack([response(rng, X, 1e-7), response(rng, X, 1e-4)])
    fit = gm.fit(X, y)
    for target in (0, 5, 59):
        exact = exact_fit(X, y[:, target])
        np.testing.assert_allclose(fit.bse[target], exact.bse, rtol=1e-9)
        np.testing.assert_allclose(fit.coef[target], exact.coef, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("value", "words"), [(np.nan, "missing value.*row 7,"), (1e200, "large")])
def test_faults_name_the_first_row_and_its_column(rng, value, words):
    X = twins(rng, ROWS, 8, 1e-2)
    y = response(rng, X)
    X[7 if value > 0 else slice(7, None), 5] = value
    with pytest.raises(ValueError, match=f"{words}.*column 5"):
        gm.fit(X, y)


def test_real_measurements_and_their_squares(reference_data):
    wines = pd.read_csv(reference_data / "real" / "winequality-white.csv", sep=";")
    X, y = wines.to_numpy()[:, :-1], wines.quality.to_numpy()
    for terms in (np.hstack([X, X[:, :4] ** 2]), np.hstack([X, X**2])):
        assert_digits(gm.fit(terms, y), exact_fit(terms, y))
