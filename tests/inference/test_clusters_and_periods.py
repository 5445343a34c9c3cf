"""Clusters in several ways, Newey-West within a panel, and Driscoll-Kraay."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian._cli.commands import gramian as command

FORMULA = "y ~ a + b"


@pytest.fixture(scope="module")
def panel():
    """60 firms in 14 years, shuffled, with a fifth of the rows absent."""
    rng = np.random.default_rng(5)
    firm, year = (x.ravel() for x in np.indices((60, 14)))
    data = pd.DataFrame({"firm": firm, "year": 2000 + year})
    data["city"], data["trade"] = rng.integers(0, 25, 840), rng.choice(list("pqrstuvwxyz"), 840)
    for name in "aby":
        shocks = rng.normal(size=60)[firm] + rng.normal(size=14)[year]
        data[name] = shocks + rng.normal(size=25)[data.city] + rng.normal(size=840)
    data["w"] = rng.integers(1, 4, 840)
    return data.sample(frac=0.8, random_state=1).reset_index(drop=True)


def by_pairs(data, kernel, groups, weights=None):
    """The definition: every pair of rows' scores, each with its weight in `kernel`."""
    w = np.ones(len(data)) if weights is None else data[weights].to_numpy()
    X, y = np.column_stack([np.ones(len(data)), data[["a", "b"]]]), data.y.to_numpy()
    bread = np.linalg.inv(X.T @ (X * w[:, None]))
    scores = X * (w * (y - X @ bread @ (X.T @ (w * y))))[:, None] @ bread
    return scores.T @ kernel @ scores * groups / (groups - 1) * (len(y) - 1) / (len(y) - 3)


def same(column):
    return np.equal.outer(column.to_numpy(), column.to_numpy())


def bartlett(years, lags):
    distance = np.abs(np.subtract.outer(years.to_numpy(), years.to_numpy()))
    return np.maximum(1 - distance / (lags + 1), 0)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_rows_that_share_any_cluster_count_once(panel, count, weights):
    ways = ["firm", "year", "city", "trade"][:count]
    fit = gm.fit(FORMULA, panel, cluster=ways, weights=weights)
    least = min(panel[way].nunique() for way in ways)
    kernel = np.any([same(panel[way]) for way in ways], axis=0)
    expected = by_pairs(panel, kernel, least, weights)
    assert_allclose(fit.cov_params(), expected, rtol=1e-10)
    assert (fit.cov_type, fit.n_clusters) == ("cluster", least)
    assert_allclose(fit.fvalue, fit.coef @ np.linalg.solve(expected[1:, 1:], fit.coef) / 2)


@pytest.mark.parametrize("lags", [0, 1, 3])
def test_lags_are_periods_and_not_rows(panel, lags):
    near = bartlett(panel.year, lags)
    within = gm.fit(FORMULA, panel, cov="HAC", lags=lags, panel="firm", time="year", weights="w")
    assert_allclose(within.cov_params(), by_pairs(panel, near * same(panel.firm), 14, "w"), 1e-10)
    across = gm.fit(FORMULA, panel, cov="DK", lags=lags, time="year")
    assert_allclose(across.cov_params(), by_pairs(panel, near, 14), 1e-10)
    assert across.n_clusters is None
    assert "with 13 df" in str(across.summary())


def test_a_series_is_put_in_order_of_time(panel):
    one = panel[panel.firm == 3]
    fit = gm.fit(FORMULA, one, cov="HAC", lags=2, time="year")
    assert_allclose(fit.cov_params(), by_pairs(one, bartlett(one.year.rank(), 2), len(one)), 1e-9)


def test_times_are_ordered_by_value_whatever_their_type(panel):
    expected = gm.fit(FORMULA, panel, cov="DK", lags=2, time="year").bse
    text = panel.year.astype(str) + "-06-30"
    jumbled = pd.Categorical(panel.year, panel.year.unique())
    for time in (text, pd.to_datetime(text), pd.to_datetime(text, utc=True), jumbled):
        assert_allclose(gm.fit(FORMULA, panel, cov="DK", lags=2, time=time).bse, expected, 1e-12)


CHOICES = [
    {"cluster": ["firm", "year", "trade"]},
    {"cov": "HAC", "lags": 2, "panel": "firm", "time": "year"},
    {"cov": "DK", "lags": 2, "time": "year"},
]


@pytest.mark.parametrize("choice", CHOICES)
def test_the_container_does_not_matter(panel, tmp_path, choice):
    import dask.dataframe as dd

    data = panel.astype({"year": float})
    data.loc[::17, "year"] = np.nan
    expected = gm.fit(FORMULA, data.dropna(), **choice)
    data.to_csv(tmp_path / "rows.csv", index=False)
    data.to_parquet(tmp_path / "rows.parquet")
    blocks = dd.from_pandas(data, npartitions=11)

    def values(table):
        return {k: v if k in ("cov", "lags") else table[v] for k, v in choice.items()}

    fits = [gm.fit(FORMULA, x, **choice) for x in (data, blocks, *tmp_path.iterdir())]
    fits.append(gm.fit(FORMULA, data, **values(data)))
    fits += [gm.fit(x[["a", "b"]], x.y, missing="drop", **values(x)) for x in (data, blocks)]
    sparse = scipy.sparse.csr_array(data[["a", "b"]].to_numpy())
    fits.append(gm.fit(sparse, data.y, missing="drop", **values(data)))
    fits[0].save(tmp_path / "fit.gramian")
    fits += [gm.load(tmp_path / "fit.gramian"), pickle.loads(pickle.dumps(fits[0]))]
    for fit in fits:
        assert fit.n_dropped == 40
        assert_allclose(fit.conf_int(), expected.conf_int(), rtol=1e-10)
    assert str(fits[-2].summary(data)) == str(fits[0].summary(data))


def test_columns_of_keys_come_in_any_form(panel):
    expected = gm.fit(FORMULA, panel, cluster=["firm", "year"]).bse
    keys = panel[["firm", "year"]]
    for cluster in (keys, keys.to_numpy(), [keys.firm, keys.year], keys.to_dict("list")):
        assert_allclose(gm.fit(panel[["a", "b"]], panel.y, cluster=cluster).bse, expected, 1e-12)
        assert_allclose(gm.fit(FORMULA, panel, cluster=cluster).bse, expected, 1e-12)
    one = gm.fit(FORMULA, panel, cov="cluster", cluster="firm").bse
    assert_array_equal(gm.fit(FORMULA, panel, cluster=panel[["firm"]]).bse, one)


def test_a_way_that_is_nested_in_another_adds_nothing(panel):
    fit = gm.fit(FORMULA, panel, cluster=[panel.firm, panel.firm // 30])
    assert_allclose(fit.bse, gm.fit(FORMULA, panel, cluster=panel.firm // 30).bse, 1e-9)


def indefinite():
    """Two-way clustered, its covariance has a positive diagonal and a negative eigenvalue."""
    for seed in itertools.count():
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(60, 3)), columns=["a", "b", "y"])
        data["g"], data["h"] = rng.integers(0, 5, (2, 60))
        plain = by_pairs(data, same(data.g) | same(data.h), 5)
        if np.diag(plain).min() > 0 > np.linalg.eigvalsh(plain)[0]:
            return data, plain


def test_negative_eigenvalues_are_clipped_whatever_the_units():
    data, plain = indefinite()
    with pytest.warns(RuntimeWarning, match="negative eigenvalues"):
        fit = gm.fit(FORMULA, data, cluster=["g", "h"])
    with pytest.warns(RuntimeWarning, match="negative eigenvalues"):
        other = gm.fit(FORMULA, data.assign(a=1e6 * data.a, b=data.b + 1e3), cluster=["g", "h"])
    assert np.linalg.eigvalsh(fit.cov_params())[0] > -1e-15
    assert np.linalg.eigvalsh(fit.cov_params() - plain)[0] > -1e-15
    assert_allclose(other.bse[1:] * [1e6, 1], fit.bse[1:], rtol=1e-9)
    assert "negative eigenvalues" in str(fit.summary())


def test_one_parameter_can_be_clipped():
    data = {"y": [1.0, -1, -1, 1], "g": [0, 0, 1, 1], "h": [0, 1, 0, 1]}
    with pytest.warns(RuntimeWarning, match="negative eigenvalues"):
        assert gm.fit("y ~ 1", data, cluster=["g", "h"]).bse.tolist() == [0]


@pytest.mark.parametrize("choice", [{"cluster": ["firm", "year"]}, CHOICES[2]])
def test_what_rests_on_one_period_has_no_error(panel, choice):
    fit = gm.fit("y ~ a + C(year)", panel, **choice)
    assert np.isfinite(fit.bse).tolist() == [name == "a" for name in fit.names]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"cluster": ["firm", "yaer"]}, "did you mean 'year'"),
        ({"cluster": ["firm", "year", "city", "trade", "w"]}, "1 to 4 columns"),
        ({"cluster": ["firm", "year"], "cov": "CR3"}, "takes one column"),
        ({"cluster": "firm", "cov": "classical"}, "cluster= goes with"),
        ({"cov": "DK", "lags": 1}, "needs time="),
        ({"cov": "HAC", "lags": 1, "panel": "firm"}, "needs time="),
        ({"cov": "HC1", "time": "year"}, "time= goes with"),
        ({"cov": "DK", "lags": 14, "time": "year"}, "fewer than the 14 periods"),
        ({"cov": "DK", "lags": 1, "time": "trade"}, "numbers or dates"),
        ({"cov": "HAC", "lags": 1, "time": "year"}, "the same time: add panel="),
        ({"cov": "HAC", "lags": 1, "time": "year", "panel": "city"}, "same panel and time"),
    ],
)
def test_bad_choices_are_refused(panel, choice, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(FORMULA, panel, **choice)


@pytest.mark.parametrize("in_order", [False, True])
def test_very_many_clusters_have_the_same_bits_on_any_threads(in_order):
    rng = np.random.default_rng(1)
    x, y, keys = *rng.normal(size=(2, 600_000)), rng.integers(0, 40_000, 600_000)
    keys = np.sort(keys) if in_order else keys
    present = keys % 100 != 0
    one, two = (
        gm.fit(x, y, weights=present, cluster=keys, intercept=False, threads=n) for n in (1, 2)
    )
    assert_array_equal(one.bse, two.bse)
    sums, count = np.bincount(keys, present * x * one.residuals(x, y)), len(set(keys[present]))
    assert one.n_clusters == count
    assert_allclose(one.bse, np.sqrt(sums @ sums * count / (count - 1)) / (present @ x**2), 1e-10)


def test_the_command_takes_ways_and_periods(panel, tmp_path):
    panel.to_csv(path := tmp_path / "rows.csv", index=False)
    for choice, flags in (
        (CHOICES[0], "--cluster firm --cluster year --cluster trade"),
        (CHOICES[1], "--lags 2 --panel firm --time year"),
        (CHOICES[2], "--cov DK --lags 2 --time year"),
    ):
        result = CliRunner().invoke(command, ["fit", str(path), FORMULA, "--json", *flags.split()])
        assert_allclose(json.loads(result.stdout)["bse"], gm.fit(FORMULA, panel, **choice).bse)
