"""The cluster jackknife and the variances that the data cannot give, against literal refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gramian as gm
from gramian._inference import clusters as passes
from peer_models import design, uneven

ROWS = 400


def leave_out(exog, y, keys, weights=None, contrasts=None):
    """How each cluster's absence moves the contrasts, and which of them every refit estimates."""
    roots = np.sqrt(np.ones(len(y)) if weights is None else np.asarray(weights))
    exog, y = exog * roots[:, None], np.asarray(y) * roots
    contrasts = np.eye(exog.shape[1]) if contrasts is None else contrasts
    full, moves, known = np.linalg.lstsq(exog, y)[0], [], True
    for key in np.unique(keys):
        rest = np.asarray(keys != key)
        gram = exog[rest].T @ exog[rest]
        inverse = np.linalg.pinv(gram, rcond=1e-11, hermitian=True)
        moves.append(contrasts @ inverse @ (exog[rest].T @ (y[rest] - exog[rest] @ full)))
        known &= np.abs(contrasts @ inverse @ gram - contrasts).max(axis=1) < 1e-8
    return np.array(moves), known


def jackknife(exog, y, keys, weights=None, contrasts=None):
    moves, known = leave_out(exog, y, keys, weights, contrasts)
    moves[:, ~known] = np.nan
    return moves.T @ moves * (len(moves) - 1) / len(moves)


def assert_covariance(fit, expected):
    bse = np.sqrt(np.diag(expected))
    assert_allclose(fit.bse, bse, rtol=1e-9)
    scale = np.outer(bse, bse)
    assert_allclose(fit.cov_params() / scale, expected / scale, rtol=0, atol=1e-9)


@pytest.fixture
def panel(rng):
    row = np.arange(ROWS)
    x, z, noise = rng.standard_normal((3, ROWS))
    table = pd.DataFrame({"x": x + 2, "z": z, "firm": row % 40, "year": row // 40})
    table = table.assign(y=x + noise, w=rng.uniform(0.5, 2, ROWS), state=table.firm // 5)
    return table.assign(
        shop=rng.integers(12, size=ROWS),
        block=row // 5,
        treated=1.0 * (table.state == 3) * (table.year > 4),
        # Half of the firms move to the next state.
        moved=(table.state + (table.firm % 2) * (table.year > 6)) % 8,
        one=1.0 * (row == 7),
        but_one=1.0 * (row != 7),
        lonely=np.where(row < 2, 50 + row, table.firm),
        first=np.where(row == 9, -1, table.firm),
        rare=np.where(row == 11, 99, table.year),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns", "clusters"), [(60, 1, 6), (3000, 4, 5), (300, 9, 70)])
def test_cr3_is_the_literal_jackknife(simd, rng, weighted, intercept, rows, columns, clusters):
    X, y = uneven(rng, rows, columns)
    keys = rng.permutation(rows) % clusters
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    fit = gm.fit(X, y, weights=weights, intercept=intercept, cov="CR3", cluster=keys)
    expected = jackknife(design(X, intercept), y, keys, weights)
    assert_covariance(fit, expected)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(np.abs(fit.tvalues), clusters - 1))
    tested = np.linalg.solve(expected[-columns:, -columns:], fit.coef)
    assert_allclose(fit.fvalue, fit.coef @ tested / columns, rtol=1e-8)


def test_cr3_of_single_rows_is_hc3_but_for_its_factor(rng):
    X, y = uneven(rng, 40_000, 2)
    one, three = (gm.fit(X, y, cov="CR3", cluster=np.arange(40_000), threads=t) for t in (1, 3))
    assert_allclose(one.bse, gm.fit(X, y, cov="HC3").bse * np.sqrt(1 - 1 / 40_000), rtol=1e-10)
    assert_array_equal(one.cov_params(), three.cov_params())


def test_cr3_with_frequencies_targets_and_offsets(rng):
    X, y = uneven(rng, 90, 2)
    X, counts, keys = np.rint(64 * X), rng.integers(0, 4, 90), np.arange(90) % 9
    options = {"weights": counts, "weight_kind": "frequency", "cov": "CR3", "cluster": keys}
    fit, rows = gm.fit(X + 1e12, np.c_[y, y[::-1]], **options), np.repeat(np.arange(90), counts)
    for bse, target in zip(fit.bse, (y, y[::-1]), strict=True):
        expected = jackknife(design(X[rows]), target[rows], keys[rows])
        assert_allclose(bse[1:], np.sqrt(np.diag(expected))[1:], rtol=1e-9)


CLUSTERED = [
    ("x + z", "state"),
    ("C(state)", "state"),
    ("x + C(state)", "state"),
    ("0 + x + C(state)", "state"),
    ("x + treated + C(state) + C(year)", "state"),
    ("x + C(state, Sum)", "state"),
    ("z + x:C(state)", "state"),
    ("x * C(firm)", "firm"),
    ("z + x * C(firm)", "state"),
    ("x * C(firm) + C(year)", "state"),
    ("x * C(state)", "moved"),
    # Two clusters share two terms, and leave a combination of them without scores.
    ("I(x * (block < 2)) + I(z * (block < 2))", "block"),
    ("I(x * (block < 2)) + I(z * (block < 2)) + I(x * (block == 5))", "block"),
    ("x + one", "block"),
    ("x + but_one", "shop"),
    ("x + C(firm)", "firm"),
    ("0 + x + C(firm)", "state"),
    ("x + C(firm)", "shop"),
    ("x + C(firm)", "moved"),
    ("x + C(firm) + C(year)", "firm"),
    ("x + C(firm) + C(year)", "year"),
    ("x + C(firm) + I(1.0 * (shop == 2))", "shop"),
    ("x + treated + C(firm) + C(year)", "state"),
    ("x + one + C(firm)", "block"),
    ("x + C(lonely)", "shop"),
    ("x + C(first)", "shop"),
]


@pytest.mark.parametrize("cov", ["cluster", "CR3"])
@pytest.mark.parametrize(("terms", "cluster"), CLUSTERED)
def test_only_what_rests_on_one_cluster_is_nan(panel, terms, cluster, cov):
    fit = gm.fit(f"y ~ {terms}", panel, weights="w", cov=cov, cluster=cluster)
    model, keys = smf.wls(f"y ~ {terms}", panel, weights=panel.w), panel[cluster]
    peer = model.fit(cov_type="cluster", cov_kwds={"groups": keys})
    order = [np.abs(peer.params - value).argmin() for value in fit.params]
    exog, count = model.exog[:, order], len(order)
    contrasts = np.vstack([np.eye(count), exog[:45]])
    expected = jackknife(exog, panel.y, keys, panel.w, contrasts)
    if cov == "cluster":
        sandwich = peer.cov_params().to_numpy()[np.ix_(order, order)]
        expected = np.where(np.isnan(expected), np.nan, contrasts @ sandwich @ contrasts.T)
    assert_covariance(fit, expected[:count, :count])
    widths = 2 * stats.t.isf(0.025, keys.nunique() - 1) * np.sqrt(np.diag(expected)[count:])
    assert_allclose(np.diff(fit.predict_interval(panel[:45]))[:, 0], widths, rtol=1e-8)
    if blind := np.isnan(expected).any():
        assert np.isnan([fit.fvalue, fit.f_pvalue]).all()
    assert ("single cluster" in " ".join(str(fit.summary()).split())) == blind


@pytest.mark.parametrize("cov", ["HC0", "HC1", "HC2", "HC3", "HAC"])
@pytest.mark.parametrize(
    "terms",
    [
        "x + one",
        "x + but_one",
        "z + I(x * one)",
        "x + C(lonely)",
        "x + C(first)",
        "x + one + C(firm)",
        "x + C(lonely) + C(year)",
        "x + C(first) + C(year)",
        "0 + x + C(firm) + C(rare)",
    ],
)
def test_only_what_rests_on_one_row_is_nan(panel, terms, cov):
    options = {"cov": cov, "weights": "w", "lags": 2 if cov == "HAC" else None}
    fit = gm.fit(f"y ~ {terms}", panel, **options)
    peer = smf.wls(f"y ~ {terms}", panel, weights=panel.w).fit()
    order = [np.abs(peer.params - value).argmin() for value in fit.params]
    exog, count = peer.model.wexog[:, order], len(order)
    inverse = np.linalg.pinv(exog)
    freedom = 1 - (exog * inverse.T).sum(axis=1)
    alone = freedom < 1e-9
    moves = np.vstack([inverse, peer.model.exog[:45, order] @ inverse])
    power = {"HC2": 0.5, "HC3": 1}.get(cov, 0)
    scores = moves * peer.wresid.to_numpy() / np.where(alone, 1, freedom) ** power
    scores[np.abs(moves[:, alone]).max(axis=1) > 1e-9] = np.nan
    apart = np.abs(np.subtract.outer(range(ROWS), range(ROWS)))
    expected = scores @ np.maximum(1 - apart / (1 + (options["lags"] or 0)), 0) @ scores.T
    expected *= ROWS / (ROWS - count) if cov == "HC1" else 1
    assert_covariance(fit, expected[:count, :count])
    widths = 2 * stats.t.isf(0.025, ROWS - count) * np.sqrt(np.diag(expected)[count:])
    assert_allclose(np.diff(fit.predict_interval(panel[:45]))[:, 0], widths, rtol=1e-8)
    assert np.isnan([fit.fvalue, fit.f_pvalue]).all()
    assert "single row" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("cov", ["HC3", "cluster", "CR3"])
@pytest.mark.parametrize(
    "terms", ["x + one", "x * C(state)", "x + treated + C(year)", "x + one + C(firm)"]
)
def test_files_and_pickles_agree_with_memory(panel, terms, cov, tmp_path):
    panel["key"] = "state " + panel.state.astype(str)
    options = {"cov": cov, "cluster": None if cov == "HC3" else "key"}
    for k, (start, end) in enumerate([(0, 3), (3, 250), (250, ROWS)]):
        panel[start:end].to_parquet(tmp_path / f"{k}.parquet")
    expected = gm.fit(f"y ~ {terms}", panel, **options)
    fit = pickle.loads(pickle.dumps(gm.fit(f"y ~ {terms}", tmp_path / "*.parquet", **options)))
    assert_covariance(fit, expected.cov_params())
    assert_allclose(fit.predict_interval(panel), expected.predict_interval(panel), atol=1e-9)


@pytest.mark.parametrize("cov", ["HC1", "cluster", "CR3"])
@pytest.mark.parametrize(("noise", "closeness"), [(1, 1e-2), (1, 1e-4), (1, 1e-7), (1e-9, 1)])
def test_a_lone_row_is_found_among_correlated_columns(rng, cov, noise, closeness):
    a, b, e = rng.standard_normal((3, 5000))
    X = np.column_stack([a, a + closeness * b, np.arange(5000) == 4321])
    keys = None if cov == "HC1" else np.arange(5000) % 100
    fit = gm.fit(X, a + noise * e, cov=cov, cluster=keys)
    assert_array_equal(np.isnan(fit.bse), [False, False, False, True])


@pytest.mark.parametrize(
    ("terms", "cluster", "count"),
    [("x + C(state)", "state", 1), ("z + x * C(firm)", "firm", 1), ("x + one", "block", 2)],
)
def test_nested_terms_need_no_matrix_for_a_cluster(panel, monkeypatch, terms, cluster, count):
    kinds, united = [], passes.ClusterPass.united

    def noted(self, piles):
        kinds.append(self.kind)
        return united(self, piles)

    monkeypatch.setattr(passes.ClusterPass, "united", noted)
    assert np.isnan(gm.fit(f"y ~ {terms}", panel, cov="cluster", cluster=cluster).bse).any()
    assert kinds == ["cluster"] * count


def test_suspects_that_take_several_passes_are_all_found(rng):
    keys = np.arange(2000) % 60
    alone = keys[:, None] == np.arange(1, 60, 2)
    X = np.column_stack([rng.standard_normal((2000, 270)), alone])
    fit = gm.fit(X, rng.standard_normal(2000), cov="cluster", cluster=keys)
    assert_array_equal(np.isnan(fit.bse), np.arange(301) > 270)


def test_a_wide_model_whose_terms_cross_the_clusters_keeps_its_errors(rng):
    x, y = rng.standard_normal((2, 6000))
    table = pd.DataFrame({"x": x, "y": y, "g": np.arange(6000) % 200, "k": np.arange(6000) // 100})
    fit = gm.fit("y ~ x * C(g)", table, cov="cluster", cluster="k")
    assert np.isfinite(fit.bse).all()


def test_cr3_refuses_what_would_not_fit_in_memory(panel, monkeypatch):
    monkeypatch.setattr("gramian._inference.clusters.physical_memory", lambda: 4096)
    with pytest.raises(ValueError, match=r'For 40 clusters .* GB.* use cov="cluster"'):
        gm.fit("y ~ x * C(firm)", panel, cov="CR3", cluster="firm")
    assert np.isnan(gm.fit("y ~ x * C(firm)", panel, cov="cluster", cluster="firm").bse).all()


def test_a_row_that_a_frequency_repeats_is_not_alone(panel):
    options = {"cov": "HC1", "weight_kind": "frequency"}
    assert np.isnan(gm.fit("y ~ x + one", panel, weights=2 - panel.one, **options).bse[-1])
    twice = gm.fit("y ~ x + one", panel, weights=1 + panel.one, **options)
    assert_allclose(twice.bse, gm.fit("y ~ x + one", panel.loc[[7, *range(ROWS)]], cov="HC1").bse)


def test_the_summary_points_to_the_jackknife_when_clusters_are_few(panel):
    def summary(cov, cluster):
        return str(gm.fit("y ~ x", panel, cov=cov, cluster=cluster).summary())

    assert 'cov="CR3"' in summary("cluster", "state")
    assert "CR3" not in summary("cluster", "block")
    assert "CR3, 8 clusters" in summary("CR3", "state")
    assert "P>|t|" in summary("CR3", "state")
    assert "7 df" in summary("CR3", "state")
