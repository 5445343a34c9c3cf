"""Code in a formula: booleans, integers, missing values, and the rows that a value rests on."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.special
import scipy.stats  # noqa: F401

import gramian as gm
from gramian._data import memory_table as memory

NAN = np.nan
TABLE = pd.DataFrame(
    {
        "f": [True, True, False, False, True, False],
        "g": [True, False, True, False, True, True],
        "h": pd.array([True, None, False, True, None, False], "boolean"),
        "k": [13, 3, 20, 3, 4_000_000_001, 7],
        "m": pd.array([3, None, 13, 4, 3, 5], "Int64"),
        "x": [1.5, -2, NAN, 3, -1, 2],
        "z": [NAN, 2, 3, 4, NAN, 6],
    }
)


def last_digit(numbers):
    return numbers.astype(str).str[-1].astype(float)


def cube(x):
    return np.asarray(x) ** 3


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("f + g", [2, 1, 1, 0, 2, 1]),
        ("f - g", [0, 1, -1, 0, 0, -1]),
        ("f + h", [2, NAN, 0, 1, NAN, 0]),
        ("-(k > 5)", [-1, 0, -1, 0, -1, -1]),
        ("(k > 5) + (k > 15)", [1, 0, 2, 0, 2, 1]),
        ("np.add(f, g)", [2, 1, 1, 0, 2, 1]),
        ("f.add(g)", [2, 1, 1, 0, 2, 1]),
        ("f.diff()", [NAN, 0, -1, 0, 1, -1]),
        ("np.exp(f)", np.exp([1, 1, 0, 0, 1, 0])),
        ("~(f * g) | ~g", [0, 1, 1, 1, 0, 1]),
        ("np.where(h, 2, 1)", [2, NAN, 1, 2, NAN, 1]),
        ("~h.fillna(False)", [0, 1, 1, 0, 1, 1]),
        ("~lag(f)", [NAN, 0, 0, 1, 1, 0]),
        ("k.astype(str) == '3'", [0, 1, 0, 1, 0, 0]),
        ("m.astype(str) == '3'", [1, NAN, 0, 0, 1, 0]),
        ("(m + 1).astype('string') == '4'", [1, NAN, 0, 0, 1, 0]),
        ("m.fillna(3).map(str) == '3'", [1, 1, 0, 0, 1, 0]),
        ("np.where(f, k, 3).astype(str) == '3'", [0, 1, 1, 1, 0, 1]),
        ("k.apply(lambda v: len(f'{v}'))", [2, 1, 2, 1, 10, 1]),
        ("x.astype(str).str.len()", [3, 2, NAN, 1, 2, 1]),
        ("last_digit(k)", [3, 3, 0, 3, 1, 7]),
        ("m & 1", [1, NAN, 1, 0, 1, 1]),
        ("np.array([5, 8])[m % 2]", [8, NAN, 8, 5, 8, 8]),
        ("np.log(k * k * k)", 3 * np.log(TABLE.k)),
        ("np.log(k.astype(int) ** 3)", 3 * np.log(TABLE.k)),
        ("np.log(cube(k))", 3 * np.log(TABLE.k)),
        ("z.fillna(0) * (x > 0)", [0, 0, NAN, 4, 0, 6]),
        ("z.fillna(0) + np.fmax(x, 0)", [1.5, 2, NAN, 7, 0, 8]),
        ("z.isna() + x.between(0, 2)", [2, 0, NAN, 0, 1, 1]),
        ("lag(x) > 0", [NAN, 1, 0, NAN, 1, 0]),
        ("lag(x > 0)", [NAN, 1, 0, NAN, 1, 0]),
        ("x.diff() > 0", [NAN, 0, NAN, NAN, 0, 1]),
        ("(x.shift(-1) > 0).astype(int)", [0, NAN, 1, 0, 1, NAN]),
        ("np.where(x.shift() > 0, 5, 2)", [NAN, 5, 2, NAN, 5, 2]),
        ("(x > 0).rolling(2).sum()", [NAN, 1, NAN, NAN, 1, 1]),
        ("x.groupby(f).shift() > 0", [NAN, 1, NAN, NAN, 0, 1]),
        ("np.sqrt(x) > 1.3", [0, NAN, NAN, 1, NAN, 1]),
        ("center(x > 0)", np.array([1, 0, NAN, 1, 0, 1]) - 0.6),
        ("(x > 0).fillna(0)", [1, 0, 0, 1, 0, 1]),
        ("x.notna() & (x > 0)", [1, 0, 0, 1, 0, 1]),
        ("x.isna() | (x > 0)", [1, 0, 1, 1, 0, 1]),
        ("np.where(np.isnan(x), 7, x > 0)", [1, 0, 7, 1, 0, 1]),
        ("x.mask(x.isna(), z)", [1.5, -2, 3, 3, -1, 2]),
        ("np.select([x.isna(), x > 0], [7, z], 1)", [NAN, 1, 7, 4, 1, 6]),
        ("np.where(x > 0, np.log(x), 0)", np.log([1.5, 1, NAN, 3, 1, 2])),
        ("x.apply(lambda v: 9 if np.isnan(v) else v)", [1.5, -2, 9, 3, -1, 2]),
        ("x.fillna(0) - x.mean()", np.array([1.5, -2, 0, 3, -1, 2]) - 0.7),
        ("np.vectorize(lambda v: max(0, v))(-x / 4)", [0, 0.5, NAN, 0, 0.25, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:Downcasting object dtype")  # From fillna in pandas 2.
@np.errstate(invalid="ignore")
def test_the_values_of_code(make, code, values):
    data = make(TABLE.assign(y=np.nan_to_num(values)))
    fit = gm.fit(f"y ~ I({code}) - 1", data)
    assert (fit.coef[0], fit.n_dropped) == (pytest.approx(1, rel=1e-12), np.isnan(values).sum())
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(data), values, atol=1e-12)


def test_the_last_digit_as_a_category(tmp_path):
    data = pd.DataFrame({"zip": [10115, 20097, 80335, 50667], "y": [1.0, 4, 3, 6]})
    data.to_csv(tmp_path / "a.csv", index=False)
    for table in data, tmp_path / "a.csv":
        fit = gm.fit("y ~ C(zip.astype(str).str[-1])", table)
        assert fit.names[1].endswith("[T.7]")
        np.testing.assert_allclose(fit.predict({"zip": [17, NAN]}), [5, NAN])


@pytest.mark.parametrize("term", ["C(k.str[0])", "I(k >= 'b')", "I(k.str.len())"])
def test_text_of_which_every_value_is_missing(term):
    fit = gm.fit(f"y ~ {term}", {"k": ["a", "bb", "a"], "y": [1, 2, 3]})
    assert np.isnan(fit.predict({"k": None}))
    assert fit.predict({"k": []}).shape == (0,)


def test_a_vectorized_function_in_any_chunks(rng, monkeypatch):
    monkeypatch.setattr(memory, "_FRAME_ROWS", 80)
    positive = np.vectorize(lambda v: max(0, v))  # noqa: F841
    x = rng.normal(size=200)
    fit = gm.fit("y ~ positive(x)", {"x": x, "y": 2 * np.maximum(x, 0)})
    np.testing.assert_allclose(fit.predict([-1, 0.25]), [0, 0.5], atol=1e-14)


def relative(x):
    return x / np.asarray(x).max()


def band(x):
    return pd.cut(cube(x), [0, 9, 999], labels=False)


def capped(x):
    x = x.copy()
    x[x > 2] = 2
    return x


@pytest.fixture
def ties():
    """Every stretch of rows has the same statistics, and no value is missing."""
    return pd.DataFrame({"k": [1, 2, 3, 3] * 30, "g": list("abc") * 40, "y": np.sin(range(120))})


@pytest.mark.parametrize(
    "code",
    [
        *("k / k.max()", "k.fillna(k.mean())", "k.clip(upper=k.max())", "k - np.min(k)"),
        *("k / max(k)", "k / len(k)", "relative(k)", "k.map(lambda v: v / k.max())"),
        *("k.rank()", "k.ewm(2).mean()", "k.rolling(2, min_periods=1).mean()", "k.interpolate()"),
        *("lag(k).fillna(0)", "k.shift(fill_value=0)", "k.groupby(g).cumsum()", "k.isin(k[:2])"),
        *("pd.cut(k, 2, labels=False)", "g.astype('category').cat.codes", "k * np.arange(120)"),
        *("scipy.stats.zscore(k)", "np.maximum.accumulate(k)", "np.interp(k, k, k)"),
        *("k / k.apply('max')", "k + k.index"),
    ],
)
def test_code_that_may_rest_on_other_rows_predicts_only_for_the_same(code, ties):
    fit = gm.fit(f"y ~ I({code})", ties)
    assert np.nansum(fit.residuals(ties) ** 2) == pytest.approx(fit.ssr)
    with pytest.raises(ValueError, match="may depend on all the rows"):
        fit.predict(ties[:2])


@pytest.mark.parametrize(
    "code",
    [
        *("cube(k)", "band(k)", "capped(k)", "k.map(scipy.stats.norm.cdf)", "center(cube(k))"),
        *("scipy.special.expit(cube(k))", "np.interp(k, [0, 9], [1, 5])", "np.digitize(k, [2])"),
        *("g.str.contains('a')", "g.replace({'a': 'b'}) == 'b'", "k.groupby(g).shift()"),
        *("np.select([k > 1], [k])", "np.vectorize(lambda v: v * v)(k)", "lag(k) > 1"),
        *("pd.to_datetime(k, unit='D').dt.day", "np.polyval([1, 0, 2], k)", "k.pct_change()"),
        *("np.array([0, 5, 2, 7])[k]", "round(lag(k) / 2)", "scipy.stats.norm.pdf(k)"),
        *("k.map(str).str.len() * k", "pd.Series(cube(k), index=k.index)"),
    ],
)
def test_code_that_rests_on_neighbours_at_most_predicts_for_any_rows(code, ties):
    fit = gm.fit(f"y ~ I({code})", ties)
    np.testing.assert_allclose(fit.predict(ties[-9:])[3:], fit.predict(ties)[-6:])


@pytest.mark.parametrize(
    "terms", ["{}", "0 + {}", "0 + g + {}", "{} * g", "{}:g", "{}:z", "z * {}", "I({})"]
)
def test_a_b_spline_with_its_intercept_has_the_columns_of_formulaic(terms, rng):
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("xyz")).assign(g=list("abc") * 100)
    formula = "y ~ " + terms.format("bs(x, df=5, include_intercept=True)")
    y, X = formulaic.model_matrix(formula, data)
    fit = gm.fit(formula, data, cov="HC0")
    expected = gm.fit(X.to_numpy(), y.y, intercept=False, cov="HC0")
    assert fit.names == tuple(X.columns)
    np.testing.assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-8)
    np.testing.assert_allclose(fit.predict(data), expected.predict(X.to_numpy()), atol=1e-9)


def test_a_function_of_the_callers_named_c_leaves_categories_alone():
    def C(values):
        return values

    fit = gm.fit("x ~ C(k % 3)", TABLE)
    assert fit.params == pytest.approx([0.5, 1.25, -1.5])


@pytest.mark.parametrize("code", ["k ^ 2", "x ^ 2", "k ^ m", "2 ^ k"])
def test_a_caret_between_numbers_is_no_power(code):
    with pytest.raises(ValueError, match=r"for a power, write \*\*"):
        gm.fit(f"z ~ I({code})", TABLE)


def test_a_caret_between_booleans_is_an_exclusive_or():
    assert gm.fit("x ~ I(f ^ g)", TABLE).params == pytest.approx([3.5 / 3, -3.5 / 3])
