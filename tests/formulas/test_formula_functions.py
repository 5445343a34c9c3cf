"""Code that fills gaps, and the caller's own functions."""

import numpy as np
import pandas as pd
import pytest

import gramian as gm


@pytest.fixture
def data(rng):
    data = pd.DataFrame(rng.normal(size=(40, 4)), columns=["a", "x", "z", "y"])
    data["k"] = rng.integers(1, 5, 40)
    data.loc[[3, 17], "x"] = data.loc[[5, 17], "z"] = np.nan
    return data


def positive_part(values):
    result = np.zeros(len(values))
    result[values > 0] = values[values > 0]
    return result


def step(values):
    result = np.full(values.shape, 2.0)
    result[values > 0] = 1
    return result


def powers(values):
    return pd.DataFrame({"one": values, "two": values**2})


def growth(values):
    return values.diff()


def rises(values):
    return values.diff() > 0


def share(values):
    return values / (len(values) - 1)


def scaled_by(factor):
    library = np
    return lambda values: library.asarray(values) * factor


doubled = scaled_by(2)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x.combine_first(z)", lambda d: d.x.fillna(d.z)),
        ("x.add(z, fill_value=0)", lambda d: d.x.add(d.z, fill_value=0)),
        ("x.replace(np.nan, 0)", lambda d: d.x.fillna(0)),
        ("x.replace(0, 1) > 0", lambda d: (1.0 * (d.x > 0)).mask(d.x.isna())),
        ("x.astype(int)", lambda d: np.trunc(d.x)),
        ("np.digitize(a.where(a > -1), [0])", lambda d: (1.0 * (d.a > 0)).where(d.a > -1)),
        ("np.digitize(np.sqrt(a), [1])", lambda d: (1.0 * (d.a > 1)).where(d.a > 0)),
        ("k.astype('category').astype(str) == '3'", lambda d: 1.0 * (d.k == 3)),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_only_gaps_that_are_left_drop_rows(data, code, expected):
    column = expected(data).dropna()
    fit = gm.fit(f"y ~ I({code})", data)
    assert fit.nobs == len(column)
    np.testing.assert_allclose(fit.params[::-1], np.polyfit(column, data.y[column.index], 1))


@pytest.mark.parametrize(
    "code",
    [
        "positive_part(a)",
        "step(a)",
        "powers(a)",
        "doubled(a)",
        "growth(a) > 0",
        "a.pipe(np.exp)",
        "a.multiply(k).rsub(1)",
        "np.mean([a, k], axis=0)",
        "np.c_[a, k]",
        "x.add(z, fill_value=0)",
        "np.float64(k)",
        "a.where(lambda v: v > 0, 0)",
        "a.pct_change().replace(np.inf, np.nan)",
    ],
)
def test_a_row_predicts_alike_in_any_batch(data, code):
    fit = gm.fit(f"y ~ I({code})", data)
    some, expected = fit.predict(data[20:30]), fit.predict(data)[20:30]
    np.testing.assert_allclose(some[1:], expected[1:])
    assert np.isnan(some[0]) or some[0] == pytest.approx(expected[0])


@pytest.mark.parametrize(
    "code",
    [
        "rises(a)",
        "share(a)",
        "a.shift(1, fill_value=0)",
        "a.add(lag(a), fill_value=0)",
        "a.values[k]",
        "a - np.mean(a, axis=0)",
        "a - np.mean([a, k])",
        "a.where(a > 0, lambda v: v.max())",
        "a.mask(lambda v: v > v.median(), 0)",
        "a.apply(lambda v: v - v.mean(), by_row=False)",
        "lag(a).combine_first(a)",
        "a.diff().replace(np.nan, 0)",
    ],
)
def test_code_that_sees_the_batch_refuses_new_rows(data, code):
    with pytest.raises(ValueError, match="all the rows that were fitted"):
        gm.fit(f"y ~ I({code})", data).predict(data[20:30])
