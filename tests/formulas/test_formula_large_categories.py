"""Second passes take a large category by level, and give what its dummies give."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import gramian as gm
from gramian._formulas import design
from tables import assert_same_fit, sales

LEVELS = 40
# Each formula's columns, from x, z and the dummies of every level.
DESIGNS = {
    "C(firm)": lambda x, z, d: [d[:, 1:]],
    "x + C(firm) + z": lambda x, z, d: [x, d[:, 1:], z],
    "0 + C(firm) + x": lambda x, z, d: [d, x],
    "x + C(firm, Treatment(7))": lambda x, z, d: [x, np.delete(d, 7, axis=1)],
    "C(firm) + C(firm):z": lambda x, z, d: [d[:, 1:], d * z[:, None]],
}


@pytest.fixture
def panel(rng):
    rows = 6000
    firm, x, z = rng.integers(LEVELS, size=rows), *rng.standard_normal((2, rows))
    y = x + rng.normal(0, 5, LEVELS)[firm] + rng.standard_normal(rows) * (1 + firm % 3)
    year, w = rng.integers(90, size=rows), rng.integers(0, 4, rows)
    return pd.DataFrame({"y": y + 1e9, "x": x + 1e6, "z": z, "firm": firm, "year": year, "w": w})


@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
@pytest.mark.parametrize("cov", ["HC1", "HC3", "cluster"])
@pytest.mark.parametrize("terms", DESIGNS)
def test_as_with_the_dummies_written_out(panel, terms, cov, weight_kind):
    panel["y2"] = panel.z**2
    dummies = np.eye(LEVELS)[panel.firm]
    X = np.column_stack(DESIGNS[terms](panel.x.to_numpy(), panel.z.to_numpy(), dummies))
    y, weights = panel[["y", "y2"]].to_numpy(), panel.w.to_numpy()
    panel["firm"] = panel.firm.astype("Int64").mask(panel.index % 101 == 0)
    X[::101] = np.nan
    options = {"cov": cov, "weights": weights, "weight_kind": weight_kind, "missing": "drop"}
    if cov == "cluster":
        options["cluster"] = panel.year.to_numpy()
    fit = gm.fit(f"y + y2 ~ {terms}", panel, **options)
    plain = gm.fit(X, y, intercept=not terms.startswith("0"), **options)

    assert_allclose(fit.params, plain.params, rtol=1e-9)
    assert_allclose(fit.bse, plain.bse, rtol=1e-9)
    assert_allclose(fit.fvalue, plain.fvalue, rtol=1e-7)
    size = abs(plain.coef).sum(axis=1)  # Sums of the slopes are rounded in another order.
    assert_allclose(fit.predict(panel) / size, plain.predict(X) / size, 1e-15, 1e-14)
    assert_allclose(fit.residuals(panel) / size, plain.residuals(X, y) / size, 0, 1e-14)
    tests, expected = (
        fit.diagnostics(panel, weights=weights),
        plain.diagnostics(X, y, weights=weights),
    )
    assert_allclose(tests.kurtosis, expected.kurtosis, rtol=1e-10)
    assert_allclose(tests.durbin_watson, expected.durbin_watson, rtol=1e-10)


@pytest.mark.parametrize("cluster", [None, "year", "firm"])
def test_against_statsmodels(simd, panel, cluster, tmp_path):
    panel = panel.assign(y=panel.y - 1e9, x=panel.x - 1e6).sort_values("firm")
    panel.to_parquet(path := tmp_path / "panel.parquet", row_group_size=1000)
    cov, keywords = ("cluster", {"groups": panel[cluster]}) if cluster else ("HC1", None)
    expected = smf.ols("y ~ C(firm) + x + z", panel).fit(cov_type=cov, cov_kwds=keywords)
    matrix = expected.cov_params().to_numpy(copy=True)
    if cluster == "firm":  # Each firm's own effect rests on one cluster.
        matrix[:-2], matrix[:, :-2] = np.nan, np.nan
    for data in (panel, path):
        fit = gm.fit("y ~ C(firm) + x + z", data, cov=cov, cluster=cluster)
        assert_allclose(fit.cov_params(), matrix, rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("cov", ["HC0", "cluster"])
def test_a_nearly_exact_fit_keeps_its_digits(panel, cov):
    panel["y"] = 1e6 * panel.firm + 1e-2 * panel.z
    options = {"cov": cov, "cluster": panel.year if cov == "cluster" else None}
    X = np.eye(LEVELS)[panel.firm][:, 1:]
    fit = gm.fit("y ~ C(firm)", panel, **options)
    assert_allclose(fit.bse, gm.fit(X, panel.y, **options).bse, rtol=1e-10)


@pytest.mark.parametrize(("cov", "loud"), [("HC0", 100), ("cluster", 1e7)])
def test_a_noisy_level_with_nearly_all_the_rows_leaves_the_others_their_digits(rng, cov, loud):
    rows, common = 200_000, 5
    firm = np.full(rows, common)
    firm[rng.choice(rows, 3 * LEVELS, replace=False)] = np.arange(LEVELS).repeat(3)
    y = rng.standard_normal(rows) * np.where(firm == common, loud, 1)
    groups = rng.integers(50, size=rows) if cov == "cluster" else np.arange(rows)
    cluster = groups if cov == "cluster" else None
    fit = gm.fit("y ~ C(firm)", {"y": y, "firm": firm}, cov=cov, cluster=cluster)

    # The intercept is the mean of the first level.
    base = y[firm == 0]
    scores = np.bincount(groups[firm == 0], base - base.mean()) / len(base)
    correction = 50 / 49 * (rows - 1) / (rows - LEVELS) if cov == "cluster" else 1
    assert fit.bse[0] == pytest.approx(np.sqrt(correction * scores @ scores), rel=1e-9)


def test_threads_change_no_bits(rng):
    rows = 300_000
    table = {"y": rng.random(rows), "x": rng.random(rows), "firm": rng.integers(LEVELS, size=rows)}
    table["year"] = rng.integers(12, size=rows)
    for formula in ("y ~ x + C(firm)", "y ~ x + C(firm) + C(year)"):
        one, three = (gm.fit(formula, table, cov="HC1", threads=t).bse for t in (1, 3))
        assert np.array_equal(one, three)


def test_the_schema_knows_which_dummies_its_samples_omit(rng):
    data = sales(rng).assign(shop=lambda data: rng.integers(0, 40, len(data)))
    assert gm.fit("y ~ a + city", data)._schema.omitted is None
    fit = gm.fit("y ~ poly(a, 2) + C(shop) + city", data)
    first, count = fit._schema.omitted
    shops = [j for j, name in enumerate(fit._schema.term_names) if name.startswith("C(shop)")]
    assert list(range(first - 1, first + count)) == shops


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "terms", ["x + C(firm) + C(year)", "C(year) + C(w) * z + C(firm) + C(lot)"]
)
def test_several_large_categories_as_their_dummies(rng, panel, monkeypatch, terms, weights):
    panel["lot"], panel["y2"] = rng.integers(20, size=len(panel)), panel.z**2
    panel["year"] = panel.year.astype("Int64").mask(panel.index % 101 == 0)
    panel["w"] *= 0.3
    panel.loc[panel.index % 97 == 0, ["y", "y2"]] = np.nan
    formula = f"y + y2 ~ {terms}"
    fit = gm.fit(formula, panel, weights=weights)
    np.testing.assert_array_equal(
        fit.params, gm.fit(formula, panel, weights=weights, threads=1).params
    )
    monkeypatch.setattr(design, "MANY_LEVELS", 10_000)
    assert_same_fit(fit, gm.fit(f" {formula}", panel, weights=weights), rtol=1e-9)


@pytest.mark.parametrize("weight_kind", ["precision", "frequency"])
@pytest.mark.parametrize(
    "terms",
    ["x + C(firm) + C(year)", "0 + C(firm) + C(year)", "C(year) + z:x + C(w) + C(firm) + z"],
)
def test_whites_errors_with_several_categories(simd, panel, monkeypatch, terms, weight_kind):
    panel = panel.assign(y2=panel.z**2, x=panel.x - 1e6)
    panel["year"] = panel.year.astype("Int64").mask(panel.index % 101 == 0)
    panel.loc[panel.index % 97 == 0, ["y", "y2"]] = np.nan
    options = {"cov": "HC1", "weights": "w", "weight_kind": weight_kind}
    fit = gm.fit(f"y + y2 ~ {terms}", panel, **options)
    monkeypatch.setattr(design, "MANY_LEVELS", 10_000)
    plain = gm.fit(f" y + y2 ~ {terms}", panel, **options)
    assert_allclose(fit.bse, plain.bse, rtol=1e-10)
    assert_allclose(fit.cov_params(), plain.cov_params(), rtol=1e-8, atol=1e-13)
    assert_allclose(fit.fvalue, plain.fvalue, rtol=1e-8)


def test_two_categories_against_statsmodels(panel, tmp_path):
    panel = panel.assign(y=panel.y - 1e9, year=panel.year // 7).sort_values("year")
    panel.to_parquet(path := tmp_path / "panel.parquet", row_group_size=1000)
    expected = smf.ols(formula := "y ~ C(year) + C(firm) + z", panel).fit(cov_type="HC0")
    for data in (panel, path):
        fit = gm.fit(formula, data, cov="HC0")
        assert_allclose(fit.cov_params(), expected.cov_params(), rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize(("loud", "apart"), [(1e2, 0), (1e4, 0), (1e6, 0), (1, 1e2), (1, 1e4)])
def test_two_categories_keep_their_digits(rng, panel, monkeypatch, loud, apart):
    panel["y"] = rng.standard_normal(len(panel)) * np.where(panel.firm == 3, loud, 1)
    panel["z"] += apart * panel.firm
    fit = gm.fit("y ~ z + C(firm) + C(year)", panel, cov="HC1")
    monkeypatch.setattr(design, "MANY_LEVELS", 10_000)
    assert_allclose(fit.bse, gm.fit("y ~  z + C(firm) + C(year)", panel, cov="HC1").bse, rtol=1e-9)


def test_a_category_nested_in_another_is_collinear(panel):
    panel["decade"] = panel.year // 4
    with pytest.warns(gm.RankWarning):
        fit = gm.fit("y ~ z + C(year) + C(decade)", panel, weights="w")
    plain = gm.fit("y ~ z + C(year)", panel, weights="w")
    assert fit.rank == plain.rank
    assert_allclose([fit.coef[0], fit.bse[1], fit.ssr], [plain.coef[0], plain.bse[1], plain.ssr])


@pytest.mark.parametrize("terms", ["C(firm):x", "C(firm) * x", "C(firm) + C(other)"])
def test_new_rows_that_have_only_the_first_of_many_levels(rng, terms):
    rows = np.arange(3000)
    x, y = rng.standard_normal((2, len(rows)))
    data = pd.DataFrame({"y": y, "x": x, "firm": rows % 300, "other": rows % 307})
    fit = gm.fit(f"y ~ {terms}", data)
    fitted = fit.predict(data)
    for count in (1, 50, 127, 128):
        assert_allclose(fit.predict(data[:count]), fitted[:count], rtol=0, atol=1e-11)


@pytest.mark.parametrize("levels", [8, 9, 40])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ 0 + g", "y ~ x + g + h", "y + z ~ g + x"])
@pytest.mark.parametrize("gaps", [False, True])
def test_predictions_are_those_of_the_dummies(rng, levels, formula, gaps):
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "y", "z"])
    data["g"] = [f"g{k % levels:02}" for k in range(400)]
    data["h"] = rng.choice(["a", "b", "c"], 400)
    if gaps:
        data.loc[3, "g"] = data.loc[5, "h"] = data.loc[7, "x"] = None
    targets, terms = (re.findall("[a-z]", side) for side in formula.split("~"))
    known = data[terms].notna().all(axis=1).to_numpy()
    X = pd.get_dummies(data[terms], dtype=float).to_numpy()[known]
    y = data[targets].to_numpy()
    expected = np.full(y.shape, np.nan)
    expected[known] = X @ np.linalg.lstsq(X, y[known], rcond=1e-10)[0]
    fit = gm.fit(formula, data)
    np.testing.assert_allclose(np.reshape(fit.predict(data), y.shape), expected, atol=1e-12)
    np.testing.assert_allclose(np.reshape(fit.residuals(data), y.shape), y - expected, atol=1e-12)
