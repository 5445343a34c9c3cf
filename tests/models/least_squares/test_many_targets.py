"""Past 50 targets the moments leave out the targets' products with each other."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import gramian as gm
from gramian import _core
from reference import assert_digits, exact_fit
from synthetic import design

TARGETS = _core.MOST_PAIRED + 3
SOME = [0, 1, 29, TARGETS - 1]


def targets_of(rng, X, count=TARGETS):
    slopes = rng.normal(size=(X.shape[1], count)) / X.std(axis=0)[:, None]
    return 5 + X @ slopes + rng.normal(size=(len(X), count))


def one_of(fit, k):
    return SimpleNamespace(params=fit.params[k], ssr=fit.ssr[k], bse=fit.bse[k])


def assert_as_singly(fit_of, Y, figures=("params", "bse", "rsquared"), axis=0):
    together = fit_of(Y)
    for k in SOME:
        alone = fit_of(Y[:, k])
        for name in figures:
            found = np.take(getattr(together, name), k, axis)
            np.testing.assert_allclose(found, getattr(alone, name), 1e-8, 1e-11, err_msg=name)


@pytest.mark.parametrize("columns", [1, 4, 5, 9])
@pytest.mark.parametrize("case", ["plain", "ill", "one exact", "no intercept", "weights"])
def test_every_promised_digit(rng, simd, columns, case):
    X = design(rng, 150, columns, 1e7 if case == "ill" else 1) + 3
    Y = targets_of(rng, X)
    if case == "one exact":
        Y[:, 1] = X.sum(axis=1) + 1e-8 * rng.normal(size=150)
    options = {
        "no intercept": {"intercept": False},
        "weights": {"weights": rng.uniform(0, 3, 150)},
    }.get(case, {})
    fit = gm.fit(X, Y, **options)
    for k in SOME:
        assert_digits(one_of(fit, k), exact_fit(X, Y[:, k], **options))


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize(
    ("rows", "columns", "targets"), [(9000, 3, 300), (700, 130, 900), (12, 20, 60), (40, 2, 2000)]
)
@pytest.mark.parametrize("ridge", [0, 2.5])
def test_wide_targets_agree_with_lstsq_at_any_thread_count(rng, rows, columns, targets, ridge):
    X = rng.normal(size=(rows, columns))
    Y = targets_of(rng, X, targets)
    stacked = np.r_[X - X.mean(axis=0), np.sqrt(ridge) * np.eye(columns)]
    centred = np.r_[Y - Y.mean(axis=0), np.zeros((columns, targets))]
    fit = gm.fit(X, Y, ridge=ridge, threads=3)
    np.testing.assert_allclose(fit.coef.T, np.linalg.lstsq(stacked, centred, 1e-10)[0], atol=1e-10)
    np.testing.assert_allclose(fit.std, np.c_[X, Y].std(axis=0, ddof=1), rtol=1e-12)
    np.testing.assert_array_equal(fit.params, gm.fit(X, Y, ridge=ridge, threads=1).params)
    np.testing.assert_array_equal(fit.params, pickle.loads(pickle.dumps(fit)).params)


@pytest.mark.parametrize("condition", [1, 150])
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"ridge": 1e-9}])
def test_targets_that_are_solved_together(rng, condition, options):
    X = (design(rng, 60, 24, condition) + 2) * 10.0 ** rng.integers(-3, 4, 24)
    noise = rng.normal(size=(60, 12)) * 10.0 ** -np.arange(12)
    Y = X @ (rng.normal(size=(24, 12)) / X.std(axis=0)[:, None]) + noise
    fit = gm.fit(X, Y, **options)
    for k in (0, 3, 4, 8):
        assert_digits(one_of(fit, k), exact_fit(X, Y[:, k], **options))


def streamed(X, Y, **options):
    acc = gm.Accumulator(**options)
    acc.add(X[0], Y[0])
    for part in (slice(1, 3), slice(3, 90), slice(90, None)):
        acc.update(X[part], Y[part])
        acc = pickle.loads(pickle.dumps(acc))
    return acc


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize(
    "fit_of",
    [
        lambda X, Y: gm.fit(X, Y, cov="HC3"),
        lambda X, Y: gm.fit(np.c_[X, X[:, 0]], Y),
        lambda X, Y: gm.fit(np.c_[X, np.ones(len(X))], Y, intercept=False, ridge=0.1),
        lambda X, Y: gm.polyfit(X[:, 0], Y, 3),
        lambda X, Y: gm.polyfit(X[:, 0], Y, 3, intercept=False),
        lambda X, Y: streamed(X, Y).fit(columns=[2, 0]),
        lambda X, Y: streamed(X, Y, halflife=70).fit(),
    ],
)
def test_each_is_fitted_as_it_would_be_alone(rng, fit_of):
    X = rng.normal(2, size=(600, 3))
    assert_as_singly(lambda Y: fit_of(X, Y), targets_of(rng, X))


@pytest.mark.parametrize(("columns", "window"), [(2, 20), (2, 1500), (30, 100), (80, 200)])
def test_in_windows_and_groups(rng, columns, window):
    X = rng.normal(size=(window + 40, columns))
    Y, keys = targets_of(rng, X), np.arange(len(X)) % 2
    assert_as_singly(lambda y: gm.fit_rolling(X, y, window=window, stats=True), Y, axis=1)
    assert_as_singly(lambda y: gm.fit_groups(X, y, by=keys), Y, axis=1)


def test_sparse_columns(rng):
    sparse = pytest.importorskip("scipy.sparse")
    estimators = pytest.importorskip("gramian.sklearn")
    X = sparse.random_array((500, 40), density=0.03, format="csr", rng=rng)
    assert_as_singly(
        lambda y: estimators.Ridge().fit(X, y), targets_of(rng, X.toarray()), ["coef_"]
    )


def test_corr_says_what_it_lacks(rng):
    X = rng.normal(size=(100, 2))
    Y = targets_of(rng, X)
    expected = np.corrcoef(X.T, Y.T)
    most = 2 + _core.MOST_PAIRED
    np.testing.assert_allclose(gm.fit(X, Y[:, : most - 2]).corr, expected[:most, :most], atol=1e-14)
    expected[2:, 2:] = np.where(np.eye(TARGETS), 1, np.nan)
    with pytest.warns(RuntimeWarning, match=r"more than 50 targets.*np\.corrcoef"):
        np.testing.assert_allclose(gm.fit(X, Y).corr, expected, atol=1e-14)


def test_a_saved_state_is_linear_in_the_targets(rng, tmp_path):
    X = rng.normal(size=(100, 2))
    acc, path = streamed(X, targets_of(rng, X, 1000)), tmp_path / "state"
    acc.save(path)
    assert path.read_bytes()[8] == 2
    assert path.stat().st_size < 100 * 1000
    np.testing.assert_array_equal(gm.Accumulator.load(path).fit().params, acc.fit().params)
