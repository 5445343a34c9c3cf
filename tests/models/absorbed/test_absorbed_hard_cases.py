"""Singletons, unconnected sets, absorbed terms, missing keys, and what is refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import gramian as gm
from panels import assert_same_fit, dummies, panel


@pytest.fixture
def data(rng):
    return panel(rng)


@pytest.mark.parametrize("effects", ["firm + year", "year + firm"])
@pytest.mark.parametrize(
    ("unit", "offset", "dtype"), [(1, 0, "f8"), (1e-9, 0, "f8"), (1e12, 1e20, "f8"), (1, 50, "f4")]
)
def test_an_absorbed_term_is_named_and_has_no_figures(data, effects, unit, offset, dtype):
    data["school"] = (offset + unit * (np.sin(data.firm) + np.cos(data.year))).astype(dtype)
    with pytest.warns(gm.RankWarning, match="absorb 'school'"):
        fit = gm.fit(f"y ~ a + school + b | {effects}", data, cluster="firm")
    expected = gm.fit(f"y ~ a + b | {effects}", data, cluster="firm")
    assert np.isnan([fit.params[1], fit.bse[1], fit.pvalues[1]]).all()
    assert_allclose(np.asarray(fit.params)[::2], expected.params, 1e-10)
    assert_allclose(np.asarray(fit.bse)[::2], expected.bse, 1e-9)
    assert_allclose(fit.fvalue, expected.fvalue, 1e-9)
    assert_allclose(fit.predict(data), expected.predict(data), 0, 1e-8)
    assert "absorb 'school'" in str(fit.summary())


def test_terms_that_differ_by_an_effect_are_collinear(data):
    data["c"] = data.a + np.sin(data.firm) + np.cos(data.year)
    with pytest.warns(gm.RankWarning, match="'a', 'c'"):
        fit = gm.fit("y ~ a + b + c | firm + year", data)
    assert np.isnan(fit.bse).tolist() == [True, False, True]
    assert_allclose(fit.bse[1], gm.fit("y ~ a + b | firm + year", data).bse[1], 1e-8)


def test_a_term_that_varies_little_within_levels_is_kept(data):
    fit = gm.fit("y ~ I(a + 1e6 * firm) | firm + year", data)
    assert_allclose(fit.params, gm.fit("y ~ a | firm + year", data).params, 1e-7)


def test_an_absorbed_target_has_no_within_r_squared(data):
    fit = gm.fit("I(np.sin(firm) + np.cos(year)) ~ a | firm + year", data)
    assert (fit.params[0], fit.ssr, fit.rsquared) == (0, 0, 1)
    assert np.isnan(fit.rsquared_within)


@pytest.mark.parametrize("size", [1, 1e12])
def test_singletons_are_dropped_until_none_is_left(data, size):
    path = data[:5].assign(firm=[0, 100, 100, 101, 101], year=[1, 1, 2, 2, 3], y=size, a=-size)
    both = pd.concat([path, data], ignore_index=True)
    fit, expected = (gm.fit("y ~ a | firm + year", x, cluster="firm") for x in (both, data))
    assert (fit.n_singletons, fit.n_dropped, fit.nobs) == (5, 0, len(data))
    assert fit.n_clusters == expected.n_clusters
    for name in ("params", "bse", "rsquared", "df_absorbed"):
        assert_allclose(getattr(fit, name), getattr(expected, name), 1e-9)
    assert np.isnan(fit.predict(both)).tolist() == [True] * 5 + [False] * len(data)
    assert 100 not in fit.effects["firm"]


def test_nothing_but_singletons_is_an_error(data):
    with pytest.raises(ValueError, match="each of its 600 rows is alone"):
        gm.fit("y ~ a | t", data)


def test_each_unconnected_set_has_its_reference(data):
    data["year"] += 10 * data.region
    fit = gm.fit("y ~ a | firm + year", data)
    assert fit.df_absorbed == np.linalg.matrix_rank(dummies(data, ["firm", "year"])) == 40 + 18 - 3
    assert fit.effects["year"][[2000, 2010, 2020]].tolist() == [0, 0, 0]
    parts = (fit.effects[name][data[name]].to_numpy() for name in ("firm", "year"))
    assert_allclose(fit.predict(data), sum(parts) + fit.params[0] * data.a, 0, 1e-9)
    rows = {"a": [0, 0], "firm": [0, 0], "year": [2001, 2011]}
    assert np.isnan(fit.predict(rows)).tolist() == [False, True]
    assert "3 unconnected sets" in str(fit.summary())


def test_an_effect_within_another_adds_no_parameters(data):
    fit, expected = (gm.fit(f"y ~ a | {x}", data) for x in ("region + firm", "firm"))
    assert fit.df_absorbed == expected.df_absorbed
    assert_allclose(fit.bse, expected.bse, 1e-10)


def test_the_summary_names_effects_nested_in_the_clusters(data):
    text = " ".join(str(gm.fit("y ~ a | firm + year", data, cluster="region").summary()).split())
    assert "firm: 40 levels, nested in the clusters" in text
    assert "year: 6 levels." in text


def test_a_missing_key_or_slope_drops_its_row(data):
    holed = data.astype({"year": float, "kind": object})
    holed.loc[3, "year"], holed.loc[5, "kind"], holed.loc[8, "t"] = np.nan, None, np.nan
    formula = "y ~ a | kind^year + firm[t]"
    fit, expected = gm.fit(formula, holed), gm.fit(formula, data.drop([3, 5, 8]))
    assert fit.n_dropped == 3
    assert_allclose(fit.bse, expected.bse, 1e-9)
    assert np.flatnonzero(np.isnan(fit.predict(holed))).tolist() == [3, 5, 8]
    assert ("mid", 2003) in fit.effects["kind^year"]
    with pytest.raises(ValueError, match="row 5: 'kind' is missing"):
        gm.fit(formula, holed, missing="raise")


def test_pairs_of_more_levels_than_an_integer_holds(rng):
    first, second = np.tile(rng.permutation(50_000), 2), np.tile(rng.permutation(50_000), 2)
    x = rng.normal(size=100_000)
    data = {"y": 2 * x + first % 7, "x": x, "first": first, "second": second}
    fit = gm.fit("y ~ x | first^second", data)
    assert_allclose(fit.predict({"x": 1, "first": first[9], "second": second[9]}), 2 + first[9] % 7)


def test_new_levels_in_predictions(data):
    fit = gm.fit("y ~ a | firm + year", data)
    rows = {"a": [1, 1], "firm": [3, 999], "year": [2001, 2001]}
    with pytest.raises(ValueError, match="row 1: the effect 'firm' has the level 999"):
        fit.predict(rows)
    assert np.isnan(fit.predict(rows, unseen="nan")).tolist() == [False, True]
    average = fit.predict(data.assign(a=1, year=2001)).mean()
    assert_allclose(fit.predict(rows, unseen="average")[1], average, 1e-10)


def test_a_slope_that_a_level_cannot_show(data):
    data.loc[data.firm == 3, "t"] = 0.1
    fit = gm.fit("y ~ a | firm[t]", data)
    assert fit.df_absorbed == 79
    assert fit.effects["firm[t]"].isna().tolist() == [firm == 3 for firm in range(40)]
    rows = {"a": [0, 0], "firm": [3, 3], "t": [0.1, 1]}
    assert np.isnan(fit.predict(rows)).tolist() == [False, True]
    parts = (fit.effects[name][7] for name in ("firm", "firm[t]"))
    assert_allclose(fit.predict({"a": 0, "firm": 7, "t": 1}), sum(parts), 1e-9)


def test_a_dot_leaves_out_the_effects(data):
    columns = data[["y", "a", "b", "firm", "t"]]
    assert_same_fit(gm.fit("y ~ . | firm[t]", columns), gm.fit("y ~ a + b | firm[t]", data))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a | firms", {}, "no column 'firms'"),
        ("y ~ a | firm * year", {}, "cannot read the effect"),
        ("y ~ a | firm[[t]]", {}, "cannot read the effect"),
        ("y ~ a | firm[kind]", {}, "where numbers are needed"),
        ("y ~ a | firm", {"cov": "HC3"}, "leverage"),
        ("y ~ a | firm", {"cov": "CR3", "cluster": "firm"}, "leverage"),
        ("y ~ a", {"absorb": "firm"}, "after a bar"),
    ],
)
def test_what_cannot_be_fitted_is_refused(data, formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(formula, data, **options)


def test_arrays_are_checked(data):
    with pytest.raises(ValueError, match="lengths differ"):
        gm.fit(data.a, data.y, absorb=data.firm[1:].to_numpy())
    with pytest.raises(ValueError, match="indexes"):
        gm.fit(data.a, data.y, absorb=data.firm[::-1])
    with pytest.raises(ValueError, match="row 0: 'firm' is missing"):
        gm.fit(data.a, data.y, absorb=data.firm.shift())
    with pytest.raises(TypeError, match="sparse"):
        gm.fit(sp.csr_array(data[["a"]]), data.y, absorb=data.firm)
    with pytest.raises(TypeError, match="absorb="):
        gm.fit(data.a, data.y, absorb=data.firm).predict(data.a)


def test_other_kinds_of_fit_refuse_effects(data):
    with pytest.raises(ValueError, match="effects"):
        gm.fit_robust("y ~ a | firm", data)
    with pytest.raises(TypeError, match="absorbed effects"):
        gm.fit("y ~ a | firm", data).predict_interval(data)


def test_a_large_category_points_to_effects(rng):
    data = {"y": rng.normal(size=12_000), "firm": np.arange(12_000) // 2}
    with pytest.raises(ValueError, match=r"\| firm"):
        gm.fit("y ~ C(firm)", data)
