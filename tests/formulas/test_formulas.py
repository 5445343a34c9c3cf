"""Formulas on tables in memory, against statsmodels and exact arithmetic."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import gramian as gm
from gramian._formulas import cell_sums, design
from reference import assert_digits, exact_fit
from tables import assert_as_statsmodels, assert_same_fit, sales

FORMULAS = [
    "y ~ a",
    "y ~ 1",
    "y ~ a + b - 1",
    "y ~ a + np.log(b) + C(city)",
    "y ~ city + kind + C(n)",
    "y ~ 0 + city + kind",
    "y ~ a * b",
    "y ~ a * city",
    "y ~ a:city",
    "y ~ a:city + a:kind",
    "y ~ city * kind + a",
    "y ~ city:kind",
    "y ~ kind / a + b",
    "y ~ a * city * kind",
    "np.sqrt(b) ~ I(a**2) + I(a * b) + I(a > 0)",
    "y ~ C(city, Treatment('Oslo')) * a",
    "y ~ C(n, contr.treatment(base=10))",
    "y ~ C(city, Sum) * C(kind, Helmert)",
    "y ~ C(n, Poly) + C(city, Diff):a",
    "y ~ C(kind, levels=['house', 'farm', 'flat'])",
    "y ~ center(a) * scale(b) + standardize(w)",
    "y ~ poly(b, 3) + poly(a, 2, raw=True):kind",
    "y ~ bs(b, df=5) + cr(a, df=4, constraints='center')",
    "y ~ I(a - a.mean()) + C(b > 5)",
]


@pytest.fixture
def data(rng):
    return sales(rng)


@pytest.fixture(autouse=True)
def _formulaic(monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")


@pytest.fixture(params=["whole", "in parts"])
def _parts(request, monkeypatch):
    if request.param == "in parts":
        monkeypatch.setattr(design, "_PART_BYTES", 500)
        monkeypatch.setattr(cell_sums, "_FEW_PRODUCTS", 0)


@pytest.mark.usefixtures("_parts")
@pytest.mark.parametrize("formula", FORMULAS)
def test_as_statsmodels(formula, data):
    data = data.sort_values("city")
    fit, result = gm.fit(formula, data), smf.ols(formula, data).fit()
    assert_as_statsmodels(fit, result)
    fit = pickle.loads(pickle.dumps(fit))
    np.testing.assert_allclose(fit.predict(data.drop(columns="y")), result.fittedvalues, atol=1e-9)
    np.testing.assert_allclose(fit.residuals(data), result.resid, atol=1e-9)


def test_as_statsmodels_with_patsy(data, monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "patsy")
    data["level"] = data.n / 2
    formula = "y ~ a * city + np.log(b) + C(level)"
    assert_as_statsmodels(gm.fit(formula, data=data), smf.ols(formula, data).fit())


@pytest.mark.usefixtures("_parts")
@pytest.mark.parametrize("cov", ["HC3", "HAC", "cluster"])
def test_second_passes_find_the_named_columns(cov, data):
    ours, theirs = {
        "HC3": ({}, {}),
        "HAC": ({"lags": 3}, {"maxlags": 3}),
        "cluster": ({"cluster": "shop"}, {"groups": data.shop}),
    }[cov]
    fit = gm.fit("y ~ a + city", data, weights="w", cov=cov, **ours)
    result = smf.wls("y ~ a + city", data, weights=data.w).fit(cov_type=cov, cov_kwds=theirs)
    assert_as_statsmodels(fit, result)
    watson = np.sum(np.diff(result.wresid) ** 2) / result.ssr
    assert fit.diagnostics(data).durbin_watson == pytest.approx(watson)
    np.testing.assert_allclose(fit.residuals(data.drop(columns="w")), result.resid, atol=1e-10)


def test_weights_and_clusters_as_values(data):
    named = gm.fit("y ~ a", data, weights="w", cov="cluster", cluster="shop")
    fit = gm.fit("y ~ a", data, weights=data.w.to_numpy(), cov="cluster", cluster=list(data.shop))
    assert_same_fit(fit, named)
    assert fit.diagnostics(data, weights=data.w).skew == named.diagnostics(data).skew
    with pytest.raises(ValueError, match="indexes"):
        gm.fit("y ~ a", data, weights=data.w[::-1])


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.table,
        lambda table: table.to_dict("list"),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(object),
        lambda table: table.astype({"city": "category"}),
        lambda table: table.to_records(index=False),
        lambda table: table.set_index(np.zeros(len(table))),
    ],
)
@pytest.mark.usefixtures("_parts")
def test_every_kind_of_table(convert, data):
    data.loc[3, "a"] = data.loc[5, "city"] = data.loc[7, "b"] = None
    formula = "y ~ a * city + np.log(b) + I(n**2) + C(kind.str.upper())"
    fit = gm.fit(formula, convert(data), cov="cluster", cluster="shop")
    assert_same_fit(fit, gm.fit(formula, data, cov="cluster", cluster="shop"))
    assert fit.n_dropped == 3
    assert np.flatnonzero(np.isnan(fit.predict(convert(data)))).tolist() == [3, 5, 7]


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["a", "b", "c", "a*b", "c*a", "a*b*c", "b:c", "d*a", "a:b:d", "c/d"]),
        min_size=1,
        max_size=4,
    ),
    st.frozensets(st.sampled_from("abcd")),
    st.sampled_from(["", "0 +", "(a + c + d)**2 - c:a +"]),
)
def test_the_columns_are_those_of_formulaic(summands, categories, start):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            name: rng.choice(["p", "q"], 200) if name in categories else rng.normal(size=200)
            for name in "yabcd"
        }
    )
    formula = f"y ~ {start} {'+'.join(summands)}"
    names = formulaic.model_matrix(formula, data).rhs.columns
    assert gm.fit(formula, data).names == tuple(names)


def test_numbers_are_read_as_arrays_are(rng, request):
    i = np.arange(50_000)
    table = pd.DataFrame({"big": 1_700_000_000_000_000_000 + 100 * i, "y": rng.normal(size=len(i))})
    table["when"] = np.datetime64("2024-01-01", "ns") + rng.integers(0, 10**15, len(i))
    fit = gm.fit("y ~ big + when", table, time_unit="day")
    arrays = gm.fit(table[["big", "when"]], table.y, time_unit="day")
    assert np.array_equal(fit.params, arrays.params)
    request.getfixturevalue("long_floats")
    shifted = gm.fit("y ~ I(big - 1700000000000000000) + when", table, time_unit="day")
    np.testing.assert_allclose(shifted.coef, fit.coef, rtol=1e-10)


@pytest.mark.parametrize("convert", [pl.DataFrame, pa.table])
@pytest.mark.parametrize("term", ["I(t - 1700000000000000000)", "I(t.abs() - 1700000000000000000)"])
@pytest.mark.usefixtures("long_floats")
def test_long_integers_with_a_null_in_code(convert, term):
    table = {"t": [1_700_000_000_000_000_000 + 100 * i for i in range(7)] + [None], "y": range(8)}
    np.testing.assert_allclose(gm.fit(f"y ~ {term}", convert(table)).params, [0, 0.01], atol=1e-13)


def test_long_integers_are_refused_where_code_would_round_them(monkeypatch):
    monkeypatch.setattr("gramian._formulas.arithmetic._LONG_FLOATS", False)
    steps = np.arange(8)
    with pytest.raises(ValueError, match=f"{2**60 + 1} would be rounded"):
        gm.fit(f"y ~ I(t - {2**60})", {"t": 2**60 + steps, "y": steps})
    fit = gm.fit(f"y ~ I(t - {2**60})", {"t": 2**60 + 256 * steps, "y": steps})
    assert list(fit.params) == [0, 1 / 256]


@pytest.mark.usefixtures("long_floats")
def test_a_polynomial_in_long_integers():
    i = np.arange(200)
    fit = gm.fit("y ~ poly(t, 2)", {"t": 1_700_000_000_000_000_000 + 100 * i, "y": (i - 30.0) ** 2})
    assert fit.ssr < 1e-24 * fit.centered_tss


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("weighted", [False, True])
def test_digits_with_rare_levels(offset, weighted, rng):
    g = np.concatenate([rng.integers(1, 4, 3000), [0, 0, 0]])
    x = offset + rng.normal(size=len(g)) * np.where(g == 1, 1e-3, 1)
    table = {"g": g, "x": x, "y": (x - offset) * g + rng.normal(size=len(g))}
    weights = rng.uniform(0.1, 9, len(g)) if weighted else None
    dummies = g[:, None] == [1, 2, 3]
    X = np.column_stack([dummies, x, dummies * x[:, None]])
    fit = gm.fit("y ~ C(g) * x", table, weights=weights)
    assert_digits(fit, exact_fit(X, table["y"], weights=weights))


def test_a_column_that_is_zero_within_a_level_is_collinear(data):
    commonest = data.city.mode()[0]
    data.loc[data.city == commonest, "a"] = 0
    with pytest.warns(gm.RankWarning, match=commonest):
        fit = gm.fit("y ~ a:city", data, weights="w")
    assert fit.rank == 4


def test_empty_cells_are_collinear(data):
    data = data[(data.city == "Oslo") == (data.kind == "farm")]
    cells = len(data.groupby(["city", "kind"]))
    for formula in "y ~ city * kind", "y ~ C(city, Sum) * C(kind, Sum)":
        with pytest.warns(gm.RankWarning):
            assert gm.fit(formula, data, weights="w").rank == cells


def test_the_bits_do_not_depend_on_threads(rng):
    data = sales(rng, 60_000).assign(shop=rng.integers(0, 99, 60_000))
    one, two = (gm.fit("y ~ a * city + C(shop)", data, threads=n).params for n in (1, 2))
    assert np.array_equal(one, two)


def test_several_responses_and_the_dot(data):
    data = data[["y", "a", "b", "city", "w"]].rename(columns={"a": "a (m²)"})
    fit = gm.fit("y + b ~ .", data, weights="w")
    assert fit.params.shape == (2, 5)
    alone = gm.fit("b ~ `a (m²)` + city", data, weights="w")
    assert fit.names == alone.names
    np.testing.assert_allclose(fit.params[1], alone.params)
    for quoted in "I(`a (m²)`)", "Q('a (m²)')":
        np.testing.assert_allclose(gm.fit(f"b ~ {quoted} + city", data, weights="w").bse, alone.bse)


def test_intercept_false_is_minus_one(data):
    assert_same_fit(gm.fit("y ~ city", data, intercept=False), gm.fit("y ~ city - 1", data))


def test_a_fit_holds_no_data(rng):
    formula = "y ~ center(a) + city + bs(b, df=4) + I(w - w.mean())"
    small, large = (len(pickle.dumps(gm.fit(formula, sales(rng, n)))) for n in (300, 30_000))
    assert abs(large - small) < 100


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("weighted", [False, True])
def test_digits_when_summed_by_level(weighted, rng):
    rows = 1500
    g, h, i = rng.integers(0, 40, rows), rng.integers(0, 3, rows), rng.integers(0, 99, rows)
    x = 1e6 * g + rng.normal(size=rows)  # It varies hardly at all within a level.
    t, y = 1_700_000_000_000_000_000 + i, 2**60 + g + i + rng.integers(0, 9, rows)
    weights = rng.uniform(0.1, 9, rows) if weighted else None
    table = {"g": np.ma.masked_array(g, np.arange(rows) == 7), "h": h, "x": x, "t": t, "y": y}
    fit = gm.fit("y ~ x + C(g) + t + C(h)", table, weights=weights)
    dummies = [g == level for level in range(1, 40)]
    kept = np.arange(rows) != 7
    X = {j: column[kept] for j, column in enumerate([x, *dummies, t, h == 1, h == 2])}
    assert fit.n_dropped == 1
    assert_digits(fit, exact_fit(X, y[kept], weights=weights[kept] if weighted else None))


@pytest.mark.usefixtures("_parts")
@pytest.mark.parametrize("formula", ["y ~ C(id) - 1", "y ~ a * kind + C(id, Sum) + city"])
def test_many_levels(formula, data, rng):
    data["id"] = rng.integers(0, 60, len(data))
    fit = gm.fit(formula, data, weights="w", cov="HC1")
    assert_as_statsmodels(fit, smf.wls(formula, data, weights=data.w).fit(cov_type="HC1"))
    data = data.assign(half=data.id / 2, one=0.1)
    with pytest.warns(gm.RankWarning):
        assert gm.fit("y ~ C(id) + half + one", data, weights="w").rank == 60
