"""Levels, missing values, the caller's names, and what a formula refuses."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from gramian._data import memory_table as memory
from tables import assert_same_fit, sales


@pytest.fixture
def data(rng, monkeypatch):
    monkeypatch.setattr(memory, "_FRAME_ROWS", 250)
    return sales(rng)


def test_levels_only_in_rows_that_do_not_count(data):
    data.loc[[0, 1], "city"] = "Aarau", "Abuja"
    data.loc[0, "y"], data.loc[1, "w"] = np.nan, 0
    fit = gm.fit("y ~ a * city", data, weights="w", cov="HC1")
    rest = gm.fit("y ~ a * city", data[2:], weights="w", cov="HC1")
    assert fit.names == rest.names
    np.testing.assert_allclose(fit.bse, rest.bse)
    assert fit.diagnostics(data).skew == pytest.approx(rest.diagnostics(data[2:]).skew)
    assert np.isnan(fit.predict(data)).sum() == 2


def test_a_categorical_keeps_its_order_and_loses_unused_levels(data):
    order = ["unused", "house", "flat", "farm"]
    ordered = data.assign(kind=pd.Categorical(data.kind, order, ordered=True))
    enum = pl.from_pandas(data).cast({"kind": pl.Enum(order)})
    for table in ordered, enum, pa.table(ordered):
        assert gm.fit("y ~ C(kind)", table).names[1:] == ("C(kind)[T.flat]", "C(kind)[T.farm]")


def test_levels_are_matched_by_value(data):
    fit = gm.fit("y ~ C(n)", data)
    assert fit.names[1:] == ("C(n)[T.5]", "C(n)[T.10]", "C(n)[T.15]")
    assert fit.predict({"n": [10.0]})[0] == pytest.approx(data.y[data.n == 10].mean())
    assert gm.fit("y ~ C(n // 10)", data).names[1] == "C(n // 10)[T.1]"


def test_dates_as_levels(data):
    data["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(data.n, "D")
    fit = gm.fit("y ~ C(day)", data)
    assert fit.names[1] == "C(day)[T.2024-01-06]"
    for table in pl.from_pandas(data), pl.from_pandas(data).cast({"day": pl.Date}):
        assert_same_fit(gm.fit("y ~ C(day)", table), fit)
    np.testing.assert_allclose(gm.fit("y ~ C(day.dt.day)", data).params, fit.params)
    np.testing.assert_allclose(
        gm.fit("y ~ C(t)", data.assign(t=data.day - data.day.min())).params, fit.params
    )


def test_one_level_and_a_gap(data):
    data["only"] = ["one"] * 599 + [None]
    fit = gm.fit("y ~ a + only", data, cov="HC0")
    assert (fit.names, fit.n_dropped) == (("Intercept", "a"), 1)
    np.testing.assert_allclose(fit.bse, gm.fit("y ~ a", data[:599], cov="HC0").bse)


def test_an_unseen_level_is_an_error(data):
    fit = gm.fit("y ~ city", data)
    data.loc[580, "city"] = "Graz"
    with pytest.raises(ValueError, match=r"row 580: city has the level 'Graz'.*'Kobe'"):
        fit.predict(data)
    with pytest.raises(ValueError, match="does not list the data's levels 'Graz', 'Pune'"):
        gm.fit("y ~ C(city, levels=['Oslo', 'Lima', 'Kobe'])", data)


def test_too_many_levels():
    ids = np.arange(200_000)
    with pytest.raises(ValueError, match="'id' has 200,000 levels"):
        gm.fit("y ~ C(id)", {"id": ids, "y": ids})
    with pytest.raises(ValueError, match="columns or more, but at most 10,000"):
        gm.fit("y ~ C(a) * C(b)", {"a": ids % 300, "b": ids // 700, "y": ids})


@pytest.mark.parametrize("term", ["I(a > 0)", "C(a > 0)", "np.where(a > 0, 1, b)", "center(a)"])
def test_a_missing_value_is_not_lost_in_code(term, data):
    data.loc[300, "a"] = np.nan
    fit = gm.fit(f"y ~ {term}", data)
    assert fit.n_dropped == 1
    np.testing.assert_allclose(fit.params, gm.fit(f"y ~ {term}", data.dropna()).params)
    assert gm.fit("y ~ I(a.fillna(0))", data).n_dropped == 0


@pytest.mark.parametrize("column", ["a", "city", "y", "w", "shop"])
def test_missing_raise_names_the_row(column, data):
    data.loc[570, column] = None
    options = {"weights": "w", "cov": "cluster", "cluster": "shop"}
    assert gm.fit("y ~ a:city", data, **options).n_dropped == 1
    with pytest.raises(ValueError, match=rf"row 570: '{column}(:city)?' is missing"):
        gm.fit("y ~ a:city", data, missing="raise", **options)


@pytest.mark.parametrize("term", ["b", "b:city", "a:b", "np.log(n + 1 - (b > 1e9) * (n + 1))"])
def test_infinity_names_the_row(term, data):
    data.loc[570, ["a", "b"]] = 0, np.inf
    with pytest.raises(ValueError, match=r"row 570: .* is infinite"):
        gm.fit(f"y ~ {term}", data)


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ a + C(n)", "y ~ np.exp(a)", "a ~ y"])
@pytest.mark.parametrize("as_text", [False, True])
def test_stray_text_is_never_a_category(formula, as_text, rng):
    data = sales(rng)
    data["a"] = data.a.astype(str if as_text else object)
    data.loc[444, "a"] = "n.d."
    for table in [data, pl.from_pandas(data), pa.table(data)] if as_text else [data]:
        with pytest.raises(ValueError, match=r"row 444: column 'a' holds numbers, but 'n\.d\.'"):
            gm.fit(formula, table)


def test_numbers_as_text_need_a_decision(data):
    data["n"] = data.n.astype(str)
    with pytest.raises(ValueError, match=r"numbers as text.*C\(n\)"):
        gm.fit("y ~ n", data)
    assert gm.fit("y ~ C(n)", data).rank == 4


def test_integers_do_not_overflow():
    x = np.array([1, 2, 3, 5], np.int32) * 100_000
    fit = gm.fit("y ~ I(x**2) + x:z - 1", {"x": x, "z": x[::-1], "y": x.astype(float) ** 2})
    np.testing.assert_allclose(fit.params, [1, 0], atol=1e-14)


def cube(x):
    return x**3


def test_the_callers_names(data):
    limit, chosen, C, a = 4, ["Oslo"], 3, "shadowed"  # noqa: F841
    fit = gm.fit("y ~ cube(a) + I(b > limit) + I(city.isin(chosen)) + C(kind)", data)
    chosen.append("Lima")
    X = np.column_stack([data.a**3, data.b > 4, data.city == "Oslo"])
    X = np.column_stack([X, data.kind == "flat", data.kind == "house"])
    expected = gm.fit(X, data.y).predict(X[:9])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(data[:9]), expected)
    with pytest.raises(ValueError, match="add it to the data"):
        gm.fit("y ~ np.log(data.b)", data)


def test_columns_named_as_functions(data):
    table = data.rename(columns={"a": "scale", "b": "log", "kind": "C"})
    fit = gm.fit("y ~ scale(scale) + log(log) + C(C, Sum)", table)
    np.testing.assert_allclose(fit.bse, gm.fit("y ~ scale(a) + log(b) + C(kind, Sum)", data).bse)


def test_transforms_keep_what_they_learned(data):
    fit = gm.fit("y ~ scale(center(a)**2) + poly(b, 2) + bs(w, df=4)", data)
    np.testing.assert_allclose(fit.predict(data[7:9]), fit.predict(data)[7:9])


@pytest.mark.parametrize(
    "term",
    [
        *("I(a - a.mean())", "I(t - t.min())", "I(t / t.max())", "I(t - t.iloc[0])"),
        *("I(n - n.min())", "I(a.cumsum())", "I((day - day.min()).dt.days)", "I(a > a.median())"),
        *("I(gap.fillna(gap.mean()))", "I(a.rolling(99).mean() - a.mean())", "pd.qcut(a, 3)"),
        *("I(a.clip(upper=a.quantile(0.99)))", "I(a.groupby(city).transform('mean'))"),
    ],
)
def test_code_that_depends_on_the_other_rows(term, data):
    data = data.assign(t=data.index + 1900, gap=data.a.mask(data.index == 7))
    data["day"] = pd.to_datetime(data.t, unit="D")
    fit = gm.fit(f"y ~ {term}", data)
    assert np.nansum(fit.residuals(data) ** 2) == pytest.approx(fit.ssr)
    with pytest.raises(ValueError, match="may depend on all the rows that were fitted"):
        fit.predict(data[-200:])


@pytest.mark.parametrize(
    "term",
    ["lag(a)", "I(a.diff())", "I(a.rolling(3).mean())", "pd.cut(a, [-9, 0, 1, 9])", "cube(a)"],
)
def test_code_that_depends_on_neighbours_at_most(term, data):
    fit = gm.fit(f"y ~ {term}", data)
    np.testing.assert_allclose(fit.predict(data[-10:])[2:], fit.predict(data)[-8:])


def test_a_lag(data):
    expected = gm.fit(data.a[:-1].to_numpy(), data.y[1:]).params
    np.testing.assert_allclose(gm.fit("y ~ lag(a)", data).params, expected)


def test_a_column_without_a_value_is_of_any_kind(data):
    fit = gm.fit("y ~ day", data.assign(day=pd.to_datetime(data.n, unit="D")))
    assert np.isnan(fit.predict({"day": None}))


def test_the_languages_names_may_be_imported(data):
    from formulaic.transforms import C, center  # noqa: F401

    fit = gm.fit("y ~ center(a) + C(n, Sum)", data)
    np.testing.assert_allclose(fit.predict(data[:3]), fit.predict(data)[:3])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ City", "no column 'City'; did you mean 'city'"),
        ("y ~ np.log(citty)", "did you mean 'city'"),
        ("y ~ C(id)", "no column 'id'"),
        ("y ~ nothing(a)", "no such function"),
        ("a + b", "no response"),
        ("y ~ a +", "cannot be read"),
        ("y ~ I(a +)", "cannot be read"),
        ("y ~ a | city | b", "parts that cannot be read"),
        ("y ~ 2:a", "constant"),
        ("y ~ 0", "nothing to fit"),
        ("city ~ a", "holds text or categories"),
        ("C(n) ~ a", "response must be numbers"),
        ("y ~ I(a.mean())", "one value for each row"),
        ("y ~ np.exp(C(n))", "nothing around it"),
        ("y ~ I(3)", "uses no column"),
        ("y ~ np.log(city)", r"np.log\(city\) cannot be computed"),
        ("y ~ C(city, Treatment('Graz'))", "baseline"),
        ("y ~ poly(n, 9999)", "at most 50"),
        ("y ~ C(city, {'a': 1})", "cannot be computed"),
        pytest.param(f"y ~ I({'a+' * 3000}a)", "cannot be read", id="deep"),
        pytest.param(
            "y ~ " + "*".join(f"I(a+{k})" for k in range(40)), "at most 10,000", id="crossed"
        ),
    ],
)
def test_mistakes(formula, message, data):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(formula, data)


def test_mistaken_arguments(data):
    for call, message in [
        (lambda: gm.fit("y ~ a"), "needs its data"),
        (lambda: gm.fit("y ~ a", data).predict_interval(data, "mean"), "alpha must be one number"),
        (lambda: gm.fit(data.a), "either X and y"),
        (lambda: gm.fit("y ~ a", np.ones((3, 2))), "not as ndarray"),
        (lambda: gm.fit("y ~ a", data, sep=";"), "path of a file"),
        (lambda: gm.fit(data.a, data.y, wieghts=1), "unexpected keyword argument 'wieghts'"),
        (lambda: gm.fit("y ~ a", data[:0]), "no rows to fit"),
        (
            lambda: gm.fit("y ~ a + city", data.assign(a=np.nan)),
            r"all 600.*\(row 0: 'a' is missing\)",
        ),
        (lambda: gm.fit("y ~ a", data[["y", "a", "a"]]), "2 columns named 'a'"),
        (lambda: gm.fit("y ~ a", {"y": [1, 2], "a": [1]}), "lengths differ"),
        (lambda: gm.fit("y ~ a", data).residuals(data, data.y), "its data alone"),
        (lambda: gm.fit("y ~ a", data).predict({"a": np.array([1], "M8[D]")}), "holds datetimes"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_short_ways_to_give_new_rows(data):
    fit = gm.fit("y ~ np.log(Lot.Size)", data.rename(columns={"b": "Lot.Size"}))
    expected = fit.intercept + fit.coef[0] * np.log([2, 3])
    for rows in [2, 3], np.array([2, 3]), pd.Series([2, 3]), {"Lot.Size": [2, 3]}:
        np.testing.assert_allclose(fit.predict(rows), expected)
    assert fit.predict(2) == fit.predict({"Lot.Size": 2}) == pytest.approx(expected[0])
    assert gm.fit("y ~ 1", data).predict({"a": [1, 2, 3]}).shape == (3,)


def test_intervals_for_weighted_observations(data):
    fit, arrays = gm.fit("y ~ a", data), gm.fit(data.a, data.y)
    expected = arrays.predict_interval(data.a, kind="observation", weights=data.w)
    for weights in "w", data.w:
        found = fit.predict_interval(data, kind="observation", weights=weights)
        np.testing.assert_allclose(found, expected)


def test_labels_that_end_in_nul():
    table = pl.DataFrame({"y": [1, 2, 3, 4, 5, 6], "g": ["a", "a\0", "b"] * 2})
    assert gm.fit("y ~ g", table).predict(table)[2] == pytest.approx(4.5)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize("rows", [5, 8, 1027])
def test_poly_is_orthonormal_on_the_values_that_are_present(rng, rows):
    x = np.append(rng.uniform(1e3, 1e3 + 9, rows), np.nan)
    basis, _ = np.linalg.qr(np.vander(x[:-1] - 1e3, 4, increasing=True))
    basis *= np.sign(basis[np.argmax(x[:-1])])  # Each is positive beyond its last root.
    y = np.append(basis @ [0, 2, -3, 5] + 7, 0)
    np.testing.assert_allclose(gm.fit("y ~ poly(x, 3)", {"x": x, "y": y}).params, [7, 2, -3, 5])


def test_poly_that_overflows_is_refused(rng):
    with pytest.raises(ValueError, match="degree 4 overflows"):
        gm.fit("y ~ poly(x, 4)", {"x": 1e60 * rng.normal(size=30), "y": rng.normal(size=30)})
