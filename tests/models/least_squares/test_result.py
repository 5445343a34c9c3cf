"""`Fit` as a value: its shape, its text, and its use on new data."""

import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from layouts import LAYOUTS
from synthetic import problem


def test_params_start_with_the_intercept(rng):
    fit = gm.fit(*problem(rng, 20, 2))
    assert fit.names == ("const", "x1", "x2")
    assert list(fit.params) == [fit.intercept, *fit.coef]
    assert all(isinstance(value, float) for value in [fit.intercept, fit.ssr, fit.rsquared])
    assert (fit.nobs, fit.n_dropped, fit.rank) == (20, 0, 3)


def test_no_intercept(rng):
    fit = gm.fit(*problem(rng, 20, 2), intercept=False)
    assert fit.names == ("x1", "x2")
    assert fit.intercept == 0
    assert_array_equal(fit.params, fit.coef)


def test_repr_shows_the_equation():
    text = repr(gm.fit([0, 1, 2, 3], [7.25, 4.75, 2.25, -0.25]))
    assert "7.25" in text
    assert "- 2.5" in text.replace("−", "-")
    assert "uncentred" not in text


def test_a_fit_cannot_be_changed(rng):
    fit = gm.fit(*problem(rng, 20, 2))
    with pytest.raises(AttributeError):
        fit.params = np.zeros(3)
    for name in ["params", "coef", "bse", "mean"]:
        values, before = getattr(fit, name), getattr(fit, name).copy()
        if values.flags.writeable:
            values[:] = 0
        assert_array_equal(getattr(fit, name), before, err_msg=name)


def test_a_fit_keeps_no_reference_to_the_data(rng):
    X, y = problem(rng, 20, 2)
    references = [weakref.ref(X), weakref.ref(y)]
    fit = gm.fit(X, y)
    del X, y
    assert [reference() for reference in references] == [None, None]
    assert np.isfinite(fit.bse).all()


@pytest.mark.parametrize("make", [gm.fit, lambda x, y: gm.polyfit(x, y, 3)], ids=["line", "cubic"])
def test_pickle_keeps_every_bit(rng, make):
    X, y = problem(rng, 20_000, 1)
    x = X[:, 0] + 1e9
    fit = make(x, y)
    saved = pickle.dumps(fit)
    copy = pickle.loads(saved)
    assert len(saved) < 10_000
    assert (copy.names, repr(copy)) == (fit.names, repr(fit))
    for name in ["params", "bse", "pvalues", "llf", "corr"]:
        assert_array_equal(getattr(copy, name), getattr(fit, name), err_msg=name)
    assert_array_equal(copy.predict(x), fit.predict(x))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(9, 1), (100_003, 1), (50_001, 4), (1001, 37)])
def test_predict_and_residuals(simd, rng, rows, columns, intercept):
    X, y = problem(rng, rows, columns)
    fit = gm.fit(X, y, intercept=intercept)
    expected = X @ fit.coef + fit.intercept
    assert_allclose(fit.predict(X), expected, atol=1e-12, rtol=0, strict=True)
    assert_allclose(fit.residuals(X, y), y - expected, atol=1e-12, rtol=0, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_predict_reads_any_array(rng, dtype, layout):
    X, y = problem(rng, 1001, 3)
    fit, new = gm.fit(X, y), (100 * X).astype(dtype)
    assert_allclose(fit.predict(layout(new)), new @ fit.coef + fit.intercept, atol=1e-11)


@pytest.mark.parametrize("offset", [1.7e15, 1_700_000_000_000_000_000])
def test_offsets_cost_predictions_no_digits(offset):
    step = np.array([0, 1, 3, 4, 7, 9, 10])
    y = 1 + step / 3
    fit = gm.fit(offset + step, y)
    assert_allclose(fit.predict(offset + step + 20), y + 20 / 3, rtol=1e-13)
    assert_allclose(fit.residuals(offset + step, y), 0, atol=1e-14)


def test_a_row_with_a_missing_value_predicts_nan():
    fit = gm.fit([0, 1, 2], [1, 3, 5])
    new = np.ma.array([0, np.nan, 2, 3], mask=[0, 0, 1, 0])
    assert_allclose(fit.predict(new), [1, np.nan, np.nan, 7])
    assert_allclose(fit.residuals(new, [2, 0, 0, np.nan]), [1, np.nan, np.nan, np.nan])


def test_predict_checks_the_shapes(rng):
    X, y = problem(rng, 20, 3)
    fit = gm.fit(X, y)
    with pytest.raises(ValueError, match=r"3.*2|2.*3"):
        fit.predict(X[:, :2])
    with pytest.raises(ValueError, match=r"20.*19|19.*20"):
        fit.residuals(X, y[1:])


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 9, 50])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_long_predictions_agree_with_numpy(simd, rng, width, order, dtype):
    X = np.asarray(rng.normal(3, 2, (20_003, width)), dtype, order)
    y = X @ rng.normal(size=width) + rng.normal(size=len(X))
    fit = gm.fit(X, y)
    X[15_000, -1] = np.nan
    expected = X.astype(float) @ fit.coef + fit.intercept
    np.testing.assert_allclose(fit.predict(X), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(fit.residuals(X, y), y - expected, rtol=0, atol=1e-12)
    X[17_000, 0] = np.inf
    with pytest.raises(ValueError, match="row 17000"):
        fit.predict(X)
