"""Tests of restrictions, the analysis of variance, variance inflation and Breusch-Pagan."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor

import gramian as gm


def panel(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.normal(size=rows), "c": rng.normal(5, 2, rows)})
    data["b"] = data.a + rng.normal(size=rows)
    data["g"] = rng.choice(["x", "y, z", "New York"], rows, p=[0.5, 0.3, 0.2])
    data["h"] = rng.choice(list("pqrs"), rows)
    data["id"] = rng.integers(40, size=rows)
    data["firm"] = rng.integers(70, size=rows)
    data["w"] = rng.integers(1, 4, rows).astype(float)
    noise = rng.normal(size=rows) * (1 + 0.3 * data.c.abs())
    data["y"] = 1 + data.a + 0.5 * data.b + (data.g == "x") + data.id / 20 + noise
    return data


DATA = panel()
COVARIANCES = {
    "classical": ({}, {}),
    "HC3": ({"cov": "HC3"}, {"cov_type": "HC3"}),
    "HAC": ({"cov": "HAC", "lags": 3}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
    "cluster": (
        {"cov": "cluster", "cluster": "firm"},
        {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}},
    ),
}


def both(formula, kind="classical"):
    ours, theirs = COVARIANCES[kind]
    peer = smf.wls(formula, DATA, weights=DATA.w).fit(use_t=True, **theirs)
    return gm.fit(formula, DATA, weights="w", **ours), peer


def collinear_fit(*arguments, **keywords):
    with pytest.warns(gm.RankWarning):
        return gm.fit(*arguments, **keywords)


@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize("formula", ["y ~ a + b + c", "y ~ a + b + c + C(id)", "y ~ 0 + a + b + c"])
def test_restrictions_match_statsmodels(formula, kind):
    fit, peer = both(formula, kind)
    for text in ("a = 0, b = 2 * c", "(a + b) / 2 = 1 - c", "a = b = c", "c"):
        ours, theirs = fit.f_test(text), peer.f_test(text)
        assert_allclose([ours.fvalue, ours.pvalue], [theirs.fvalue, theirs.pvalue], rtol=1e-8)
        assert (ours.df_num, ours.df_denom) == (theirs.df_num, theirs.df_denom)
        ours, theirs = fit.t_test(text), peer.t_test(text)
        for name in ("effect", "sd", "tvalue", "pvalue"):
            assert_allclose(np.ravel(getattr(ours, name)), np.ravel(getattr(theirs, name)), 1e-8)
        assert_allclose(ours.conf_int(0.1).ravel(), theirs.conf_int(0.1).ravel(), rtol=1e-8)


@pytest.mark.parametrize("kind", COVARIANCES)
@pytest.mark.parametrize(
    "formula", ["y ~ g * h + a", "y ~ a * g + b", "y ~ C(id) + a", "y ~ g + g:h", "y ~ g:h + a:b"]
)
def test_anova_matches_statsmodels(formula, kind):
    fit, peer = both(formula, kind)
    ours, theirs = fit.anova(), sm.stats.anova_lm(peer, typ=2)
    pd.testing.assert_frame_equal(ours.loc[theirs.index], theirs, rtol=1e-7)


def test_anova_with_an_empty_cell_compares_nested_models():
    data = DATA[(DATA.g != "x") | (DATA.h != "q")]
    table = collinear_fit("y ~ g * h", data).anova()
    ssr = {right: smf.ols(f"y ~ {right}", data).fit().ssr for right in ("g", "h", "g + h")}
    expected = [ssr["h"] - ssr["g + h"], ssr["g"] - ssr["g + h"]]
    assert_allclose(table.sum_sq.iloc[:3], [*expected, ssr["g + h"] - table.sum_sq.iloc[3]])
    assert table.df.tolist() == [2, 3, 5, len(data) - 11]


def test_names_may_hold_any_characters():
    fit = gm.fit("y ~ g + a + I(a**2) + a:b", DATA)
    rows = np.eye(6)
    for text, matrix in {
        "g[T.y, z] = g[T.x]": rows[2] - rows[1],
        "I(a**2) = 0, a:b = 0": rows[4:],
        "`I(a ** 2)` - 2e-1*a": rows[4] - 0.2 * rows[3],
        "g": rows[1:3],
    }.items():
        assert fit.f_test(text).fvalue == pytest.approx(fit.f_test(matrix).fvalue)
    assert fit.f_test(["a = 1", "a:b"]).fvalue == fit.f_test((rows[[3, 5]], [1, 0])).fvalue


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("aa = 0", "no 'aa'; did you mean 'a'"),
        ("a * b = 0", "not linear"),
        ("a = 0, a = 1", "contradict"),
        ("a > 0", "no '>'"),
        ("a = ", "not of the form"),
        ("", "not of the form"),
        ("a / 0", "not finite"),
        ([1, 0], "each of the 3 parameters"),
        ((np.eye(3), [1, 2]), "R has 3 rows"),
    ],
)
def test_bad_restrictions_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        gm.fit("y ~ a + b", DATA).f_test(given)


@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_a_redundant_restriction_changes_nothing(cov):
    fit = gm.fit("y ~ a + b + c", DATA, cov=cov)
    lean, redundant = fit.f_test("a = 1, b = 2"), fit.f_test("a = 1, 0.3 * b = 0.6, a + b = 3")
    assert redundant.df_num == 2
    assert redundant.fvalue == pytest.approx(lean.fvalue, rel=1e-12)


@pytest.mark.parametrize("cov", ["classical", "HC1"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_collinear_columns_leave_what_can_be_estimated(cov, dtype):
    data = DATA.assign(on=1.0 * (DATA.g == "x"), off=1.0 * (DATA.g != "x"), big=1e6 * DATA.a)
    data = data[["y", "on", "off", "a", "big", "b"]].astype(dtype)
    fit = collinear_fit("y ~ on + off + a + big + b", data, cov=cov)
    lean = gm.fit("y ~ on + a + b", data, cov=cov)
    ours = fit.f_test("on = off, a + 1e6 * big = 1, Intercept + off = 2, b")
    assert ours.fvalue == pytest.approx(lean.f_test("on, a = 1, Intercept = 2, b").fvalue, rel=1e-5)
    assert fit.t_test("on - off").sd == pytest.approx(lean.bse["on"], rel=1e-5)
    for text in ("on", "big, b", "Intercept", "a + big"):
        test = fit.f_test(text)
        assert np.isnan(test.fvalue)
        assert "collinear" in repr(test)
    assert np.isnan(fit.t_test("on, b").effect).tolist() == [True, False]


def test_what_cannot_be_tested_has_a_reason():
    few = gm.fit("y ~ a + b + c", DATA, cov="cluster", cluster="g")
    assert np.isfinite(few.f_test("a, b").fvalue)
    lone = gm.fit("y ~ a + one", DATA.assign(one=1.0 * (DATA.index == 3)), cov="HC1")
    assert lone.t_test("a").sd == pytest.approx(lone.bse["a"])
    for test, reason in (
        (few.f_test("a, b, c"), "too few clusters"),
        (lone.f_test("a, one"), "single row"),
        (lone.t_test("one"), "single row"),
        (gm.fit("y ~ a", DATA, ridge=1).f_test("a"), "no standard error"),
        (gm.fit("y ~ a", DATA[:2]).t_test("a"), "no standard error"),
        (few.f_test("a = a"), "any parameters"),
    ):
        assert np.isnan(test.pvalue)
        assert reason in test.reason


@pytest.mark.parametrize("cov", ["classical", "HC1"])
def test_offsets_and_units_do_not_change_a_joint_test(cov):
    data = DATA.assign(t=DATA.id - 20.0, year=DATA.id + 2000.0, tiny=1e-40 * DATA.a)
    centred = gm.fit("y ~ t + I(t**2) + I(t**3) + a", data, cov=cov)
    raw = gm.fit("y ~ year + I(year**2) + I(year**3) + tiny", data, cov=cov)
    assert raw.f_test(np.eye(5)[1:]).fvalue == pytest.approx(centred.fvalue, rel=1e-8)
    curve = gm.polyfit(data.year, data.y, 3, cov=cov)
    assert curve.f_test(np.eye(4)[1:]).fvalue == pytest.approx(curve.fvalue, rel=1e-8)
    late = gm.fit("y ~ t", data.assign(t=data.t + 1.7e9), cov=cov).t_test("Intercept + 1.7e9 * t")
    assert late.sd == pytest.approx(gm.fit("y ~ t", data, cov=cov).bse[0], rel=1e-7)


def test_robust_fits_streams_and_several_targets():
    X, Y = DATA[["a", "b"]], DATA[["y", "c"]]
    robust = gm.fit_robust(X, DATA.y)
    expected = robust.coef @ np.linalg.solve(robust.cov_params()[1:, 1:], robust.coef) / 2
    assert robust.f_test("a, b").fvalue == pytest.approx(expected)
    assert_allclose(robust.anova().F[:2], robust.tvalues[1:] ** 2)
    stream = gm.Accumulator().update(X[:100], Y[:100]).update(X[100:], Y[100:]).fit()
    assert_allclose(stream.f_test("a, b").fvalue, stream.fvalue)
    assert_allclose(stream.t_test("a, b").conf_int(), stream.conf_int()[:, 1:])
    assert stream.anova().loc[("c", "b"), "F"] == pytest.approx(stream.tvalues["c", "b"] ** 2)


def test_variance_inflation():
    design = sm.add_constant(DATA[["a", "b", "c"]]).to_numpy()
    expected = [variance_inflation_factor(design, j) for j in (1, 2, 3)]
    assert_allclose(gm.fit("y ~ a + b + c", DATA).vif[["a", "b", "c"]], expected)
    assert_allclose(gm.fit("y ~ a + b + I(c + 1e6)", DATA, ridge=9).vif, expected)
    assert_allclose(gm.fit(design, DATA.y, intercept=False).vif, [np.nan, *expected])
    vif = collinear_fit("y ~ a + b + c + I(2 * a)", DATA).vif
    assert_allclose(vif, [np.inf, *expected[1:], np.inf])


@pytest.mark.parametrize(
    "formula", ["y ~ a + c", "y ~ a + C(id) + c", "y ~ 0 + a + c", "y ~ 0 + g"]
)
@pytest.mark.parametrize("kind", [None, "frequency", "precision"])
def test_breusch_pagan_matches_statsmodels(formula, kind):
    fit = gm.fit(formula, DATA, **({"weights": "w", "weight_kind": kind} if kind else {}))
    rows = DATA.loc[DATA.index.repeat(DATA.w)] if kind == "frequency" else DATA
    peer = smf.wls(formula, rows, weights=rows.w if kind == "precision" else 1.0).fit()
    design = np.column_stack([np.ones(len(rows)), peer.model.wexog])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        design = np.delete(design, 1, axis=1)
    with warnings.catch_warnings(action="ignore"):
        expected = het_breuschpagan(peer.wresid, design)[:2]
    tests = fit.diagnostics(DATA)
    assert_allclose([tests.breusch_pagan, tests.breusch_pagan_pvalue], expected, rtol=1e-8)
