"""Two-stage least squares, against linearmodels, its definitions and exact arithmetic."""

import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian as gm
import stored_models

FORMULA = "y ~ x + C(g) | p + q ~ a + b + c"


@pytest.fixture(scope="module")
def market():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(400, 7)), columns=list("xabcpqy"))
    data["g"], data["firm"] = rng.integers(0, 3, 400), rng.integers(0, 40, 400)
    data["w"], noise = rng.uniform(0.5, 2, 400), data.y * (1 + data.a.abs())
    data["p"] += 2 + data.a + data.x + noise / 2
    data["q"] += data.b - data.c + noise / 3
    data["y"] = 1 + data.x + 2 * data.p - data.q + noise
    return data


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("cov", ["classical", "HC1", "cluster"])
def test_figures_are_those_of_linearmodels(market, cov, intercept):
    iv = pytest.importorskip("linearmodels.iv")
    exog = market[["x"]].assign(one=1.0)[["one", "x"][not intercept :]]
    columns = market.y, exog, market[["p", "q"]], market[["a", "b", "c"]]
    kind = {"classical": "unadjusted", "HC1": "robust", "cluster": "clustered"}[cov]
    keys = {"clusters": market.firm} if cov == "cluster" else {}
    peer = iv.IV2SLS(*columns, weights=market.w).fit(cov_type=kind, debiased=True, **keys)
    options = {"cov": cov, "cluster": keys.get("clusters"), "intercept": intercept}
    fit = gm.fit("y ~ x | p + q ~ a + b + c", market, weights="w", **options)
    assert_allclose(fit.params, peer.params, 1e-10)
    assert_allclose(fit.cov_params(), peer.cov, 1e-9)
    assert_allclose([fit.rsquared, fit.fvalue], [peer.rsquared, peer.f_statistic.stat], 1e-9)
    assert_allclose(fit.residuals(market), peer.resids, atol=1e-10)
    if cov != "classical":
        gmm = iv.IVGMM(*columns, weights=market.w, weight_type=kind, **keys).fit()
        assert_allclose(fit.overidentification.statistic, gmm.j_stat.stat, 1e-8)


def test_classical_tests_follow_their_definitions(market):
    fit = gm.fit(FORMULA, market)
    first = gm.fit("p + q ~ x + C(g) + a + b + c", market)
    assert_allclose(fit.first_stage.bse, first.bse, 1e-10)
    data = market.assign(u=fit.residuals(market))
    data[["v", "t"]] = first.residuals(market)
    sargan = 400 * gm.fit("u ~ x + C(g) + a + b + c", data).rsquared
    assert_allclose(fit.overidentification.statistic, sargan, 1e-9)
    plain, wide = (gm.fit(f"y ~ x + C(g) + p + q {more}", data) for more in ("", "+ v + t"))
    assert_allclose(fit.wu_hausman.statistic, (plain.ssr - wide.ssr) / 2 / wide.scale, 1e-9)
    assert_allclose([*fit.mean, fit.centered_tss], [*plain.mean, plain.centered_tss], 1e-12)
    assert all(word in str(fit.summary()) for word in ("First-stage F", "Wu-Hausman", "Sargan"))


@pytest.mark.parametrize("choice", [{}, {"cluster": "firm"}])
def test_the_first_stage_f_is_conditional_and_has_the_fits_covariance(market, choice):
    data = market.assign(left=gm.fit("p ~ x | q ~ a + b + c", market).residuals(market))
    for endog, target, degrees in (("p", "p", 3), ("p + q", "left", 2)):
        first = gm.fit(f"{target} ~ x + a + b + c", data, **choice)
        coef = np.asarray(first.coef)[1:]
        wald = coef @ np.linalg.solve(np.asarray(first.cov_params())[2:, 2:], coef)
        fit = gm.fit(f"y ~ x | {endog} ~ a + b + c", data, **choice)
        assert_allclose(np.atleast_1d(fit.first_stage.fvalue)[0], wald / degrees, 1e-9)


def test_a_redundant_instrument_changes_nothing(market):
    more = FORMULA + " + I(a - 2 * b) + x"
    fits = [gm.fit(text, market, cluster="firm") for text in (FORMULA, more)]
    first, second = (
        [*x.bse, *x.first_stage.f_pvalue, x.wu_hausman.pvalue, x.overidentification.pvalue]
        for x in fits
    )
    assert_allclose(first, second, 1e-8)


@pytest.mark.parametrize("closeness", [1, 1e-7])
def test_digits_are_those_of_exact_arithmetic(market, closeness):
    rows = market[:60]
    x, z = rows.x.to_numpy() + 1e4, (rows.x + closeness * rows.a).to_numpy()
    p, y = rows.p.to_numpy() * 1e-6 + 5, rows.y.to_numpy() + 1e8
    exact = np.vectorize(Fraction, otypes=[object])
    X, Z = (exact(np.column_stack([np.ones(60), x, last])) for last in (p, z))
    u, v, w = Z.T @ X
    adjugate = np.array([np.cross(v, w), np.cross(w, u), np.cross(u, v)]).T
    moves = Z @ adjugate.T / (u @ np.cross(v, w))
    params = moves.T @ exact(y)
    scores = moves * (exact(y) - X @ params)[:, None]
    fit = gm.fit(x, y, endog=p, instruments=z, cov="HC0")
    assert_allclose(fit.params, params.astype(float), 1e-11)
    assert_allclose(fit.bse, np.sqrt((scores * scores).sum(axis=0).astype(float)), 1e-9)


def test_the_container_does_not_matter(market, tmp_path):
    import dask.dataframe as dd

    text, data = "y ~ x | p + q ~ a + b + c", market.copy()
    data.loc[::9, "a"] = np.nan
    expected = gm.fit(text, data.dropna(), cluster="firm")
    data.to_csv(tmp_path / "rows.csv", index=False)
    blocks = dd.from_pandas(data, npartitions=3)
    fits = [gm.fit(text, x, cluster="firm") for x in (data, blocks, tmp_path / "rows.csv")]
    for x in (data, blocks):
        stages = {"endog": x[["p", "q"]], "instruments": x[["a", "b", "c"]]}
        fits.append(gm.fit(x[["x"]], x.y, **stages, cluster=x.firm, missing="drop"))
    fits[0].save(tmp_path / "fit.gramian")
    fits += [pickle.loads(pickle.dumps(fits[3])), gm.load(tmp_path / "fit.gramian")]
    new = data[["x", "p", "q"]]
    for fit in fits:
        assert_allclose(fit.predict_interval(new), expected.predict_interval(new), 1e-9)
        assert_allclose(fit.first_stage.fvalue, expected.first_stage.fvalue, 1e-9)
    assert "Durbin-Watson" in str(fits[-1].summary(data))
    assert "First stage: q" in str(pickle.loads(pickle.dumps(expected.first_stage)).summary())
    assert json.loads(json.dumps(expected.to_dict()))["overidentification"]["name"] == "Hansen J"


def test_streams_have_instruments(market):
    of_formula, of_arrays = gm.Accumulator(FORMULA), gm.Accumulator()
    for part in (market[:150], market[150:]):
        of_formula.update(part)
        of_arrays.update(part[["a", "p", "x"]], part.y)
    assert_allclose(pickle.loads(pickle.dumps(of_formula)).fit().bse, gm.fit(FORMULA, market).bse)
    fit = of_arrays.fit(endog=["p"], instruments=["a"])
    assert_allclose(fit.bse, gm.fit("y ~ x | p ~ a", market).bse, 1e-10)


def test_an_interaction_is_coded_given_the_exogenous_terms(market):
    fit = gm.fit("y ~ C(g) | p:C(g) ~ a:C(g)", market)
    alone = [gm.fit("y ~ 1 | p ~ a", rows).coef[0] for _, rows in market.groupby("g")]
    assert_allclose(fit.coef[2:], alone, 1e-10)


@pytest.mark.parametrize(
    ("text", "choice", "message"),
    [
        ("y ~ x | p + q ~ a + I(2 * a)", {}, "too few instruments"),
        ("y ~ x | p ~ I(x + 1)", {}, "too few instruments"),
        ("y ~ x + p | p ~ a", {}, "both as endogenous and as exogenous"),
        ("y ~ x | p ~ 1", {}, "must name"),
        (FORMULA, {"cov": "HC3"}, "needs leverages"),
        (FORMULA, {"ridge": 1}, "ridge does not go"),
    ],
)
def test_what_cannot_be_fitted_is_refused(market, text, choice, message):
    with pytest.raises(ValueError, match=message):
        gm.fit(text, market, **choice)


def stored_fit():
    text = "y ~ a + city | b ~ c + z"
    return gm.fit(text, stored_models.TABLE, cluster=["firm", "year"])


@pytest.mark.filterwarnings("ignore:The covariance by several ways")
def test_a_file_of_format_3_opens_whole():
    loaded, fresh = gm.load(stored_models.FIXTURES / "instruments-v3.gramian"), stored_fit()
    assert_allclose(loaded.conf_int(), fresh.conf_int(), 1e-9)
    assert_allclose(loaded.predict(stored_models.TABLE), fresh.predict(stored_models.TABLE), 1e-9)
    assert str(loaded.summary()) == str(fresh.summary())
