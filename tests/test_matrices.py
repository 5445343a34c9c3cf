"""Our own dense algebra, against LAPACK's."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian._core.inference import times_transpose
from gramian._matrices import inverse_form_across, largest_singular_value, pivoted_root
from synthetic import problem


@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (3, 0, 2), (2, 3, 0), (261, 35, 700)])
def test_products(rng, simd, m, n, k):
    a, b = rng.integers(-99, 99, (m, k)), rng.integers(-99, 99, (n, k))
    assert_array_equal(times_transpose(a, b, 3), a @ b.T)


@pytest.mark.parametrize("first", [np.triu, np.tril, np.zeros_like])
@pytest.mark.parametrize("second", [np.triu, np.tril])
def test_products_of_triangles(rng, simd, first, second):
    a, b = first(rng.integers(-99, 99, (300, 270))), second(rng.integers(-99, 99, (290, 270)))
    assert_array_equal(times_transpose(a, b, 3), a @ b.T)


@pytest.mark.parametrize("rank", [0, 4, 9])
def test_roots_of_singular_and_graded_matrices(rng, rank):
    units = np.logspace(-40, 40, 9)
    factor = rng.normal(size=(rank, 9))
    root, pivots = pivoted_root((factor * units).T @ (factor * units), np.zeros(9))
    root = root[:, :-1]
    assert_allclose((root / units).T @ (root / units), factor.T @ factor, atol=1e-11)
    assert (pivots[:rank] > 0).all()


@pytest.mark.parametrize("least", [0.1, 1e-7, 0])
@pytest.mark.parametrize("across", [False, True])
def test_inverse_forms(rng, least, across):
    axes, vector = np.linalg.qr(rng.normal(size=(30, 30))).Q, rng.normal(size=30)
    values = np.append(np.linspace(1, 2, 28), [least, least])
    found = inverse_form_across(axes[:, 0] * across, axes * values @ axes.T, vector, 30 - across)
    expected = np.sum(((vector @ axes) ** 2 / values)[int(across) :]) if least else np.nan
    assert_allclose(found, expected, rtol=1e-7 if least < 0.1 else 1e-12)


@pytest.mark.parametrize(
    "values",
    [np.ones(90), np.linspace(1, 0.9, 90), [1, 1 - 1e-7, *[0.5] * 88], np.logspace(200, -99, 90)],
    ids=["equal", "close", "nearly tied", "graded"],
)
def test_largest_singular_values(rng, values):
    left, right = np.linalg.qr(rng.normal(size=(2, 90, 90))).Q
    assert_allclose(largest_singular_value(left * values @ right), values[0], 1e-10)


def test_a_wide_fit_matches_statsmodels(rng):
    X, y = problem(rng, 600, 80, condition=100)
    ours, theirs = gm.fit(X, y, cov="HC1"), sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC1")
    for name in ["condition_number", "fvalue", "bse"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9)
    limits = theirs.get_prediction(sm.add_constant(X)).conf_int()
    assert_allclose(ours.predict_interval(X), limits, 1e-9)
