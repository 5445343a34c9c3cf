"""Streams end near the least loss however they are cut, on columns that a few rows dominate."""

import numpy as np
import pytest
import scipy.sparse as sp

import gramian as gm

ROWS, COLUMNS = 6000, 5


def lognormal(rng, sigma=2):
    return rng.lognormal(0, sigma, (ROWS, COLUMNS))


def correlated(rng, share):
    own, common = rng.standard_normal((ROWS, COLUMNS)), rng.standard_normal((ROWS, 1))
    return np.sqrt(1 - share) * own + np.sqrt(share) * common


def with_outliers(rng):
    X = rng.standard_normal((ROWS, COLUMNS))
    X[[40, 700, ROWS - 2], [0, 1, 2]] = 1e6
    return X


def by_first_column(X):
    return X[X[:, 0].argsort()]


DESIGNS = {
    "lognormal": lognormal,
    "wider lognormal": lambda rng: lognormal(rng, 3),
    "Cauchy": lambda rng: rng.standard_cauchy((ROWS, COLUMNS)),
    "Pareto": lambda rng: rng.pareto(0.8, (ROWS, COLUMNS)),
    "outliers": with_outliers,
    "heavy rows": lambda rng: correlated(rng, 0) * rng.lognormal(0, 2, (ROWS, 1)),
    "Cauchy rows": lambda rng: correlated(rng, 0) / rng.standard_normal((ROWS, 1)),
    "correlated": lambda rng: 30 * correlated(rng, 0.9),
    "correlated lognormal": lambda rng: np.exp(2 * correlated(rng, 0.7)),
    "ascending": lambda rng: by_first_column(lognormal(rng)),
    "descending": lambda rng: by_first_column(lognormal(rng))[::-1],
    "growing": lambda rng: correlated(rng, 0) * np.geomspace(1, 1e4, ROWS)[:, None],
    "shrinking": lambda rng: correlated(rng, 0) * np.geomspace(1e4, 1, ROWS)[:, None],
}


def loss_over_least(X, y, size, store=np.asarray, weights=None, seed=0):
    sgd, stored = gm.SGD(seed=seed), store(X)
    for first in range(0, len(y), size):
        rows = slice(first, first + size)
        sgd.update(stored[rows], y[rows], None if weights is None else weights[rows])
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    scaled = roots[:, None] * np.c_[np.ones(len(y)), (X - X.mean(axis=0)) / X.std(axis=0)]
    least = np.linalg.lstsq(scaled, roots * y)[1][0]
    return np.sum((roots * sgd.residuals(X, y)) ** 2) / least


def noisy(rng, X):
    return X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(len(X))


@pytest.mark.parametrize("kind", DESIGNS)
def test_heavy_tails_and_uneven_scales(kind):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = DESIGNS[kind](rng)
        y = noisy(rng, X)
        for size in (100, 1000, ROWS):
            assert loss_over_least(X, y, size, seed=seed) < 1.5
        assert loss_over_least(X, y, 1000, sp.csr_array) < 1.5


@pytest.mark.parametrize("kind", DESIGNS)
def test_a_few_rows_at_a_time(kind):
    rng = np.random.default_rng(0)
    X = DESIGNS[kind](rng)
    y = noisy(rng, X)
    for size in (1, 7):
        assert loss_over_least(X, y, size) < 1.5


@pytest.mark.parametrize("size", [1, 100, 1000, ROWS])
def test_heavy_tails_with_weights_offsets_and_units(rng, size):
    X, weights = lognormal(rng), rng.lognormal(0, 2, ROWS)
    y = noisy(rng, X)
    X = X * [1, 1e-6, 1e6, 1, 1] + [1.7e9, 0, 0, -1e4, 0]
    assert loss_over_least(X, y, size, weights=weights) < 1.5


@pytest.mark.parametrize("kind", ["heavy rows", "Cauchy rows", "correlated lognormal"])
def test_rows_that_are_huge_in_every_column(kind):
    for seed in range(6, 24):
        rng = np.random.default_rng(seed)
        X = DESIGNS[kind](rng)
        assert loss_over_least(X, noisy(rng, X), 100, seed=seed) < 1.5


@pytest.mark.parametrize("place", [0, 250, ROWS - 1])
@pytest.mark.parametrize("weight", [1e-90, 1, 1e90])
def test_a_huge_row_whose_effects_cancel(rng, place, weight):
    X = correlated(rng, 0)
    X[place] = [1e4, -1e4, 1e4, -2e4, 1e4]
    y = X.sum(axis=1) + rng.standard_normal(ROWS)
    for size in (200, ROWS):
        assert loss_over_least(X, y, size, weights=np.full(ROWS, weight)) < 1.5


@pytest.mark.parametrize("options", [{"ridge": 3000.0}, {"intercept": False}])
def test_a_huge_row_with_a_ridge_or_no_intercept(rng, options):
    X = correlated(rng, 0)
    X[100] *= 1e4
    y = noisy(rng, X)
    assert gm.SGD(**options).update(X, y).coef == pytest.approx(
        gm.fit(X, y, **options).coef, abs=0.02
    )


def test_noise_is_not_chased(rng):
    X = sp.random_array((4000, 1000), density=0.01, rng=rng, data_sampler=rng.standard_normal)
    X, y, sgd = X.tocsr(), rng.standard_normal(4000), gm.SGD()
    for first in range(0, 2000, 20):
        sgd.update(X[first : first + 20], y[first : first + 20])
    assert np.mean(sgd.residuals(X[2000:], y[2000:]) ** 2) < 1.3 * y[2000:].var()


def test_one_huge_entry_in_a_long_chunk(rng):
    X = rng.lognormal(0, 2, (400_000, COLUMNS))
    X[123_456, 0] = 1e9
    assert loss_over_least(X, noisy(rng, X), len(X)) < 1.5


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("columns", "span"), [(40, 30), (40, 1000)])
@pytest.mark.parametrize("in_a_row", [1, 3])
def test_rare_columns_in_very_different_units(rng, store, columns, span, in_a_row):
    rows = 48 * columns // in_a_row
    X = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < in_a_row / columns)
    y = X @ rng.standard_normal(columns) + 0.1 * rng.standard_normal(rows)
    X *= span ** rng.random(columns)
    for size in (1, 100, rows):
        assert loss_over_least(X, y, size, store) < 1.5


def test_short_chunks_of_many_rare_columns(rng):
    X = sp.random_array((7200, 300), density=2 / 300, rng=rng, data_sampler=rng.standard_normal)
    y = X @ rng.standard_normal(300) + 0.1 * rng.standard_normal(7200)
    assert loss_over_least(X.toarray() * 1000 ** rng.random(300), y, 10, sp.csr_array) < 1.5


@pytest.mark.parametrize("noise", [0.5, 3, 100])
def test_ten_rows_for_each_column_at_any_strength_of_signal(rng, noise):
    X = sp.random_array((4000, 400), density=5 / 400, rng=rng, data_sampler=rng.standard_normal)
    y = X @ rng.standard_normal(400) + noise * rng.standard_normal(4000)
    X = X.toarray() * 1000 ** rng.random(400)
    for size in (10, 100, 4000):
        assert loss_over_least(X, y, size, sp.csr_array) < 1.5
