"""Covariances, intervals and influence that take a large category by level."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from peer_models import design, exact_bse

LEVELS = 40
FORMULAS = [
    "y ~ C(firm)",
    "y ~ C(firm) + x + z",
    "y ~ 0 + C(firm) + x",
    "y ~ 0 + C(side) + C(firm) + x",
    "y ~ C(side) + C(firm, Treatment(7)) + x",
]
COVARIANCES = {
    "HC0": {},
    "HC1": {},
    "HC2": {},
    "HC3": {},
    "HAC": {"lags": 3},
    "cluster": {"cluster": "person"},
}


def make_panel(rng, rows, levels=LEVELS):
    firm, x, z = rng.integers(levels, size=rows), *rng.standard_normal((2, rows))
    x += 3 + firm / 10
    y = x + rng.normal(0, 5, levels)[firm] + rng.standard_normal(rows) * (1 + firm % 3)
    side, person = rng.integers(3, size=rows), rng.integers(90, size=rows)
    columns = {"y": y, "x": x, "z": z, "firm": firm, "side": side, "person": person}
    return pd.DataFrame(columns | {"w": rng.uniform(0.2, 3, rows)})


@pytest.fixture
def panel(rng):
    return make_panel(rng, 1500)


def theirs(formula, panel, cov, lags=None, cluster=None, weights=None):
    model = smf.wls(formula, panel, weights=panel[weights] if weights else 1.0)
    keywords = {"groups": panel[cluster]} if cluster else {"maxlags": lags} if lags else None
    cov = "nonrobust" if cov == "classical" else cov
    return model.fit(cov_type=cov, cov_kwds=keywords, use_t=True)


def assert_same_covariance(fit, expected, bse):
    assert_allclose(fit.bse, bse, rtol=1e-9)
    scale = np.outer(bse, bse)
    assert_allclose(fit.cov_params() / scale, expected / scale, rtol=0, atol=1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov", ["classical", *COVARIANCES])
@pytest.mark.parametrize("formula", FORMULAS)
def test_as_statsmodels(panel, formula, cov, weights):
    options = {"cov": cov, "weights": weights, **COVARIANCES.get(cov, {})}
    fit, peer = gm.fit(formula, panel, **options), theirs(formula, panel, **options)
    assert cov == "classical" or fit._sandwich.omitted
    assert_same_covariance(fit, peer.cov_params().to_numpy(), peer.bse.to_numpy())
    if "0 +" not in formula:
        assert_allclose(fit.fvalue, peer.fvalue, rtol=1e-9)
    new = panel[:300]
    predicted = peer.get_prediction(new, weights=new.w.to_numpy())
    if cov == "cluster":  # For predictions, statsmodels forgets the clusters' degrees of freedom.
        predicted.dist_args = (peer.df_resid_inference,)
    assert_allclose(fit.predict_interval(new), predicted.conf_int(), rtol=0, atol=1e-10)
    observed = fit.predict_interval(new, kind="observation", weights=new.w)
    assert_allclose(observed, predicted.conf_int(obs=True), rtol=0, atol=1e-10)


@pytest.mark.parametrize("formula", FORMULAS)
def test_influence(simd, panel, formula):
    ours = gm.fit(formula, panel).diagnostics(panel, influence=True)
    peer = smf.ols(formula, panel).fit().get_influence()
    assert_allclose(ours.leverage, peer.hat_matrix_diag, rtol=1e-10)
    assert_allclose(ours.cooks_distance, peer.cooks_distance[0], rtol=1e-8, atol=1e-15)


@pytest.mark.parametrize("cov", COVARIANCES)
def test_rows_that_do_not_count_in_many_chunks_and_parts(rng, cov, tmp_path):
    panel = make_panel(rng, 30_000).sort_values("person", ignore_index=True)
    panel.loc[::7, "w"] = panel.loc[9000:12_000, "w"] = 0
    panel.loc[::11, "x"] = np.nan
    panel["firm"] = panel.firm.astype("Int64").mask(panel.index % 13 == 0)
    kept = panel[panel.w > 0].dropna().astype({"firm": int})
    options = {"cov": cov, "weights": "w", **COVARIANCES[cov]}
    peer = theirs(formula := "y ~ C(firm) + x", kept, **options)
    cuts = [0, 2, 3, 9500, 9600, 20_000, 20_002, 30_000]
    for k in range(len(cuts) - 1):
        panel[cuts[k] : cuts[k + 1]].to_parquet(tmp_path / f"{k}.parquet")
    fits = [gm.fit(formula, panel, threads=threads, **options) for threads in (1, 3)]
    assert_array_equal(fits[0].cov_params(), fits[1].cov_params())
    for fit in (fits[0], gm.fit(formula, tmp_path / "*.parquet", **options)):
        assert_same_covariance(fit, peer.cov_params().to_numpy(), peer.bse.to_numpy())
    assert_array_equal(np.isnan(fits[0].predict_interval(panel)[:, 0]), panel.isna().any(axis=1))


@pytest.mark.parametrize("clusters", ["firm", "region", "pair", "branch"])
def test_clusters_that_are_nested_or_sparse(rng, clusters):
    panel = make_panel(rng, 3000, 120)
    panel = panel.assign(region=panel.firm // 7, pair=panel.index // 2)
    panel["branch"] = 3 * panel.firm + panel.side
    options = {"cov": "cluster", "cluster": clusters}
    fit, peer = (f("y ~ C(firm) + x + z", panel, **options) for f in (gm.fit, theirs))
    assert fit._sandwich.omitted
    kept = slice(-2, None) if clusters in ("firm", "region") else slice(None)
    assert np.isnan(fit.bse[: kept.start or 0]).all()
    scale = np.outer(peer.bse, peer.bse)
    errors = (fit.cov_params() - peer.cov_params().to_numpy()) / scale
    assert_allclose(errors[kept, kept], 0, atol=1e-9)


def test_more_cells_than_are_listed_between_compactions(rng):
    panel = make_panel(rng, 600_000, 33).assign(person=rng.integers(40_000, size=600_000))
    X = np.column_stack([np.eye(33, dtype=bool)[panel.firm][:, 1:], panel.x])
    plain = gm.fit(X, panel.y, cov="cluster", cluster=panel.person)
    fit = gm.fit("y ~ C(firm) + x", panel, cov="cluster", cluster="person")
    assert_same_covariance(fit, plain.cov_params(), plain.bse)


@pytest.mark.parametrize("cov", COVARIANCES)
def test_a_column_that_the_levels_explain(panel, cov):
    panel["size"] = np.where(panel.firm > 30, panel.firm, 0)
    options = {"cov": cov, **COVARIANCES[cov]}
    with pytest.warns(gm.RankWarning):
        fit = gm.fit("y ~ C(firm) + x + size", panel, **options)
    full = gm.fit("y ~ C(firm) + x", panel, **options)
    assert fit._sandwich.omitted
    lost = (np.arange(LEVELS + 1) > 30) & (np.arange(LEVELS + 1) < LEVELS)
    assert_allclose(fit.bse, [*np.where(lost, np.nan, full.bse), np.nan], rtol=1e-9)
    assert_array_equal(np.isnan(fit.cov_params()), np.isnan(np.outer(fit.bse, fit.bse)))
    assert_allclose(fit.fvalue, full.fvalue, rtol=1e-9)
    assert_allclose(fit.predict_interval(panel), full.predict_interval(panel), rtol=0, atol=1e-10)
    assert np.isnan(fit.predict_interval(panel.assign(size=0.5))).all()


@pytest.mark.parametrize(("cov", "power"), [("HC0", 0), ("HC3", 2)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("offset", "between", "loud"), [(1e9, 0, 1), (0, 1e3, 1), (0, 0, 1e6)])
def test_digits(rng, cov, power, intercept, offset, between, loud):
    firm = np.arange(99) % 33
    x = offset + between * firm + rng.integers(0, 64, 99) / 8
    y = np.rint(64 * rng.standard_normal(99) * np.where(firm == 1, loud, 1))
    formula = f"y ~ {intercept:d} + C(firm) + x"
    fit = gm.fit(formula, {"y": y, "x": x, "firm": firm}, cov=cov)
    exog = design(np.column_stack([np.eye(33)[firm][:, int(intercept) :], x]), intercept)
    assert_allclose(fit.bse, exact_bse(exog, y, power), rtol=1e-9)


@pytest.mark.parametrize("cov", ["HC1", "HC3"])
def test_levels_of_one_row(panel, cov):
    panel.loc[:2, "firm"] = [-1, 77, 78]
    fit = gm.fit("y ~ C(firm) + x", panel, cov=cov)
    X = np.column_stack([pd.get_dummies(panel.firm).to_numpy()[:, 1:], panel.x])
    assert fit._sandwich.omitted
    assert_allclose(fit.bse, gm.fit(X, panel.y, cov=cov).bse, rtol=1e-9)


@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-100, 1e100), (1e100, 1e-100)])
def test_units_and_several_targets(panel, cov, x_unit, y_unit):
    options = {"cov": cov, **COVARIANCES[cov]}
    scaled = panel.assign(x=panel.x * x_unit, y=panel.y * y_unit)
    fit = gm.fit("z + y ~ C(firm) + x", scaled, **options)
    alone = gm.fit("y ~ C(firm) + x", panel, **options)
    assert_allclose(fit.tvalues[1], alone.tvalues, rtol=1e-9)
    assert_allclose(fit.fvalue[1], alone.fvalue, rtol=1e-9)
    limits = fit.predict_interval(scaled)[:, 1] / y_unit
    assert_allclose(limits, alone.predict_interval(panel), rtol=0, atol=1e-10)


@pytest.mark.parametrize("cov", COVARIANCES)
def test_a_pickle_has_all_but_what_use_has_added(panel, cov):
    fit = gm.fit("y ~ C(firm) + x", panel, cov=cov, **COVARIANCES[cov])
    before = len(pickle.dumps(fit))
    limits, fvalue = fit.predict_interval(panel), fit.fvalue
    assert len(pickle.dumps(fit)) == before
    again = pickle.loads(pickle.dumps(fit))
    assert_array_equal(again.predict_interval(panel), limits)
    assert_array_equal(again.cov_params(), fit.cov_params())
    assert again.fvalue == fvalue


@pytest.mark.parametrize("cov", ["HC3", "HAC", "cluster"])
def test_dask_tasks_and_results_that_are_pickled(panel, cov):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    options = {"cov": cov, **COVARIANCES[cov]}
    expected = gm.fit("y ~ C(firm) + x", panel, **options)
    with ThreadPoolExecutor(1) as pool, dask.config.set(scheduler="processes", pool=pool):
        fit = gm.fit("y ~ C(firm) + x", dd.from_pandas(panel, npartitions=3), **options)
    assert_same_covariance(fit, expected.cov_params(), expected.bse)


def test_ridge_keeps_its_leverage(panel):
    X = np.column_stack([np.eye(LEVELS)[panel.firm], panel.x])
    ours = gm.fit("y ~ C(firm) + x", panel, ridge=9)
    plain = gm.fit(X, panel.y, ridge=9).diagnostics(X, panel.y, influence=True)
    assert_allclose(ours.diagnostics(panel).skew, plain.skew, rtol=1e-9)
    assert_allclose(ours.diagnostics(panel, influence=True).leverage, plain.leverage, rtol=1e-9)
