"""Small inputs on which other least-squares tools give wrong answers without a word."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian as gm

i = np.arange(8)
flag = np.array([0, 1, 1, 0, 0, 1, 1, 0])


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-13)


def test_units_do_not_decide_rank():
    assert_close(gm.fit(np.column_stack([1e6 * i, flag]), 1 + 2 * i + 5 * flag).coef, [2e-6, 5])


def test_float32_is_summed_in_more_than_float32(simd):
    k = np.arange(200_000)
    X = np.column_stack([1000 + k % 97, 1000 + k % 89]).astype(np.float32)
    assert_close(gm.fit(X, 3 * X[:, 0] - 2 * X[:, 1] + 7).params, [7, 3, -2])


def test_large_offset():
    assert_close(gm.fit(1.7e9 + i, 2 * i + 1).params, [1 - 3.4e9, 2])


def test_integers_past_2_53():
    assert_close(gm.fit(1_700_000_000_000_000_000 + 100 * i, 2 * i + 1).coef, [0.02])


def test_integer_squares_do_not_overflow():
    y = np.array([20_000, 60_000, 40_000, 100_000], np.int32)
    assert_close(gm.fit([1, 2, 3, 4], y, intercept=False).rsquared, 66**2 / (30 * 156))


@pytest.mark.parametrize("resolution", ["s", "ms", "ns"])
def test_not_a_time_is_missing(resolution):
    x = np.array([0, 1, 2, "NaT"], "timedelta64[s]").astype(f"timedelta64[{resolution}]")
    with pytest.raises(ValueError, match="row 3"):
        gm.fit(x, [1, 3, 5, 7])
    assert_close(gm.fit(x, [1, 3, 5, 7], missing="drop").params, [1, 2])


def test_collinear_columns_show_no_effect_where_there_is_none():
    y = 10 + 0.1 * np.array([1, 1, -1, -1, 1, 1, -1, -1])
    with pytest.warns(gm.RankWarning, match="x1.*x2"):
        fit = gm.fit(np.column_stack([flag, 1 - flag]), y)
    assert_allclose(fit.params, [10, 0, 0], atol=1e-14)
    assert np.isnan([fit.bse, fit.pvalues]).all()


def test_least_norm_leaves_the_intercept_out():
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(np.column_stack([flag, 1 - flag]), 10 + 2 * flag)
    assert_close(fit.params, [11, 1, -1])


def test_least_norm_in_mixed_units(rng):
    a, b = rng.standard_normal((2, 100))
    X = np.column_stack([1e8 * a, 1.1e8 * a, 0.01 * b]).astype(np.float32)
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(X, a + b)
    assert_allclose(fit.rsquared, 1, atol=1e-12)
    assert_allclose(fit.coef[2], 100, rtol=1e-6)
    assert_allclose(fit.predict(X), a + b, atol=1e-5)


def test_own_constant_and_a_large_offset():
    fit = gm.fit(np.column_stack([np.ones(8), 1.7e15 + i]), 2 * i + 1, intercept=False)
    assert_close(fit.coef, [1 - 3.4e15, 2])


def test_a_column_of_ones_beside_the_intercept():
    with pytest.warns(gm.RankWarning, match="x1"):
        fit = gm.fit(np.column_stack([np.ones(8), i]), 1 + 2 * i)
    assert_close(fit.params, [1, 0, 2])


def test_a_column_of_ones_as_the_intercept():
    X = np.column_stack([np.ones(8), i])
    assert_close(gm.fit(X, 1 + 2 * i, intercept=False).coef, [1, 2])
    fit = gm.fit(X, 9 + i + flag, intercept=False)
    assert fit.centered
    assert_close(fit.rsquared, np.corrcoef(i, i + flag)[0, 1] ** 2)


@pytest.mark.parametrize("repeats", [1, 50_000])
def test_constant_y(simd, repeats):
    fit = gm.fit(np.tile([1, 2, 4], repeats), np.full(3 * repeats, 0.1))
    assert list(fit.params) == [0.1, 0]
    assert np.isnan(fit.rsquared)


def test_rsquared_without_an_intercept_is_labelled():
    fit = gm.fit([1, 2, 3], [11, 10, 12], intercept=False)
    assert_close(fit.rsquared, 67**2 / (14 * 365))
    assert not fit.centered
    assert "uncentred" in repr(fit)


def test_zero_weights_are_not_observations():
    fit = gm.fit(range(6), [1, 3, 2, 5, 0, 0], weights=[1, 1, 1, 1, 0, 0])
    assert (fit.nobs, fit.df_resid) == (4, 2)
    assert_allclose([fit.coef[0], fit.bse[1], fit.pvalues[1]], [1.1, 0.520, 0.168], atol=5e-4)


def test_nan_is_reported_with_the_way_out():
    x, y = [0, 1, np.nan, 3], [1, 3, 5, 7]
    with pytest.raises(ValueError, match=r"""(?s)(?=.*row 2)(?=.*column)(?=.*missing=["']drop)"""):
        gm.fit(x, y)
    fit = gm.fit(x, y, missing="drop")
    assert_close(fit.params, [1, 2])
    assert fit.n_dropped == 1


def test_a_masked_value_is_missing():
    y = np.ma.masked_equal([1, 3, 5, 7, -999], -999)
    with pytest.raises(ValueError, match="row 4"):
        gm.fit(range(5), y)
    assert_close(gm.fit(range(5), y, missing="drop").params, [1, 2])


def test_pandas_labels_in_another_order():
    X = pd.DataFrame({"x": range(5)})
    with pytest.raises(ValueError, match="index"):
        gm.fit(X, (2 * X.x + 1)[::-1])


def test_polynomials_come_in_plain_powers():
    assert_close(gm.polyfit(range(5), 2 * np.arange(5) + 1, 1).params, [1, 2])
