"""Our own dense algebra, against LAPACK's."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian._core.inference import times_transpose
from gramian._models.statistics import _largest_singular_value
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


@pytest.mark.parametrize(
    "values",
    [np.ones(90), np.linspace(1, 0.9, 90), [1, 1 - 1e-7, *[0.5] * 88], np.logspace(200, -99, 90)],
    ids=["equal", "close", "nearly tied", "graded"],
)
def test_largest_singular_values(rng, values):
    left, right = np.linalg.qr(rng.normal(size=(2, 90, 90))).Q
    assert_allclose(_largest_singular_value(left * values @ right), values[0], 1e-10)


def test_a_wide_fit_matches_statsmodels(rng):
    X, y = problem(rng, 600, 80, condition=100)
    ours = gm.fit(X, y, cov="HC1")
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC1", use_t=True)
    for name in ["condition_number", "fvalue", "bse"]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-9)
    limits = theirs.get_prediction(sm.add_constant(X)).conf_int()
    assert_allclose(ours.predict_interval(X), limits, 1e-9)
