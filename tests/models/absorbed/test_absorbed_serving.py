"""Categories beside effects, predictions that the data cannot give, compact fits and tables."""

import pickle

import dask.dataframe as dd
import maketables
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from panels import assert_same_fit, panel
from stored_models import FIXTURES, TABLE


@pytest.fixture
def data(rng):
    return panel(rng, rows=400, firms=24)


def in_pieces(data):
    return dd.from_pandas(data, 3)


@pytest.mark.parametrize("source", [pd.DataFrame, in_pieces])
@pytest.mark.parametrize("firms", [[100, 101, 102], np.nan])
@pytest.mark.parametrize("level", ["absent", "last"])
def test_a_level_whose_rows_the_effects_drop_has_no_column(data, source, firms, level):
    data["w"] /= 7
    data.loc[:2, "kind"], data["firm"] = level, data.firm.astype(float)
    data.loc[:2, "firm"] = firms
    formula, options = "y ~ a * kind | firm + year", {"weights": "w", "cov": "HC1"}
    fit, expected = gm.fit(formula, source(data), **options), gm.fit(formula, data[3:], **options)
    assert fit.names == expected.names
    assert_allclose(fit.bse, expected.bse, 1e-9)
    assert fit.n_singletons + fit.n_dropped == 3
    assert np.isnan(fit.predict(data[:3])).all()
    stream = gm.Accumulator("y ~ kind | firm", weights="w").update(data[:50]).update(data[50:])
    assert_allclose(stream.fit().bse, gm.fit("y ~ kind | firm", data[3:], weights="w").bse, 1e-9)


@pytest.mark.parametrize(
    "terms", ["a * C(kind, Sum)", "C(kind, Helmert) + b", "C(shop, Poly)", "bs(t, df=4):kind"]
)
def test_contrasts_of_levels_that_arrive_late(data, terms):
    data = data.sort_values(["kind", "shop"], ignore_index=True)
    data["a"] += 1e4
    fit = gm.fit(f"y ~ {terms} | firm + year", data)
    expected = gm.fit(f"y ~ {terms} + C(firm) + C(year)", data)
    assert_allclose(fit.params, expected.params[list(fit.names)], 1e-7)
    assert_allclose(fit.bse, expected.bse[list(fit.names)], 1e-7)
    if "bs" not in terms:
        assert_same_fit(gm.fit(f"y ~ {terms} | firm + year", in_pieces(data)), fit, 1e-7)


@pytest.mark.parametrize(
    "terms", ["kind * C(shop)", "a + school", "a + age", "a + I(a + school)", "a + C(region)"]
)
def test_predictions_are_missing_just_where_those_of_dummies_are(data, rng, terms):
    data["school"], data["age"] = 1e6 + data.firm % 5 / 3, data.year - data.firm
    fitted = data[(data.kind != "top") | (data.shop != 1)]
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(f"y ~ {terms} | firm + year", fitted, weights="t")
    with pytest.warns(gm.RankWarning):
        dummies = gm.fit(f"y ~ {terms} + C(firm) + C(year)", fitted, weights="t")
    rows = pd.concat([data, data.assign(firm=rng.permutation(data.firm))])
    expected = dummies.predict(rows)
    assert 0 < np.isnan(expected).sum() < len(data)
    for model in (fit, pickle.loads(pickle.dumps(fit)), pickle.loads(pickle.dumps(fit.compact()))):
        assert_allclose(model.predict(rows), expected, 0, 1e-6)
        assert_allclose(model.residuals(rows), rows.y - expected, 0, 1e-6)
    assert np.isfinite(fit.predict(fitted.assign(firm=-1), unseen="average")).all()


def test_an_absorbed_term_is_not_printed_as_zero(data):
    with pytest.warns(gm.RankWarning):
        fit = gm.fit("y ~ region + a | firm", data)
    assert "y = nan region + " in repr(fit)
    assert "y = nan region + " in repr(fit.compact())


def test_a_new_level_takes_the_average_of_its_connected_set(data):
    fit = gm.fit("y ~ a | firm + region^year", data, weights="w")
    for region, rows in data.groupby("region"):
        row = {"a": 1.0, "region": region, "year": 2001}
        expected = np.average(fit.predict(rows.assign(**row)), weights=rows.w)
        assert_allclose(fit.predict(row | {"firm": -1}, unseen="average"), expected, 1e-9)
    nowhere = {"a": 1.0, "region": -1, "year": 0, "firm": -1}
    expected = np.average(fit.predict(data.assign(a=1.0)), weights=data.w)
    assert_allclose(fit.predict(nowhere, unseen="average"), expected, 1e-9)


@pytest.mark.parametrize("source", [pd.DataFrame, in_pieces])
@pytest.mark.parametrize("dtype", ["int64", "datetime64[ns]"])
def test_a_slope_on_values_that_doubles_would_round(data, source, dtype):
    data = data.assign(t=(1000 * data.t).astype(np.int64)).sort_values("t", ignore_index=True)
    far = data.assign(t=(data.t + 1_700_000_000_000_000_000).to_numpy().view(dtype))
    formula = "y ~ a | firm[t] + year"
    fit, expected = gm.fit(formula, source(far), cov="HC1"), gm.fit(formula, data, cov="HC1")
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], 1e-8)
    stored = pickle.loads(pickle.dumps(fit))
    assert_allclose(stored.predict(far[:9]), expected.predict(data[:9]), 0, 1e-7)


def test_the_first_of_several_slopes_says_nothing_of_other_values(data):
    data.loc[data.firm == 0, "t"] = 1
    fit, rows = gm.fit("y ~ a | firm[t, z]", data), data[data.firm == 0]
    assert np.isfinite(fit.predict(rows)).all()
    assert np.isnan(fit.predict(rows.assign(t=2))).all()


def test_keys_of_single_precision_are_those_that_they_spell(data):
    data["firm"] = data.firm / 10
    fit = gm.fit("y ~ a | firm", data.astype({"firm": np.float32}))
    assert_allclose(fit.predict(data), gm.fit("y ~ a | firm", data).predict(data))


def test_a_compact_fit_keeps_the_effects_and_no_sums(data, rng, tmp_path):
    X, keys = rng.normal(size=(400, 120)), data[["firm", "year"]]
    fit = gm.fit(X, data[["y", "z"]], absorb=keys)
    fit.compact().save(tmp_path / "compact.gramian")
    compact = gm.load(tmp_path / "compact.gramian")
    assert isinstance(compact, gm.CompactFit)
    assert not hasattr(compact, "bse")
    assert len(pickle.dumps(compact)) < len(pickle.dumps(fit)) / 5
    assert_array_equal(compact.predict(X, absorb=keys), fit.predict(X, absorb=keys))
    records, y = keys.to_dict("records"), data[["y", "z"]]
    assert_allclose(compact.score(X, y, absorb=records), fit.rsquared)
    assert compact.effects["year"].equals(fit.effects["year"])


def test_the_compact_file_of_format_3_opens():
    expected = gm.fit("y ~ a + grade | firm + year[b]", TABLE)
    compact = gm.load(FIXTURES / "compact-absorbed-v3.gramian")
    assert_allclose(compact.predict(TABLE), expected.predict(TABLE), 0, 1e-8)


def test_names_stay_text_in_a_table(data):
    names = {"y": "<i>y", "a": "<u>a_b & c%", "firm": "<s>f+g"}
    fit = gm.fit("`<i>y` ~ `<u>a_b & c%` | `<s>f+g` + shop^year", data.rename(columns=names))
    table = maketables.ETable([fit])
    assert table.df.loc["coef"].index.tolist() == ["<u>a_b & c%"]
    assert table.df.loc["fe"].index.tolist() == ["<s>f+g", "shop \N{MULTIPLICATION SIGN} year"]
    html = table.make(type="html")
    assert "&lt;u&gt;a_b &amp; c%" in html
    assert not any(tag in html for tag in ("<i>y", "<u>", "<s>"))
    assert r"shop $\times$ year" in table.make(type="tex")


def test_advice_names_only_what_the_fit_can_do(data):
    assert "CR3" in str(gm.fit("y ~ a", data, cluster="shop").summary())
    text = " ".join(str(gm.fit("y ~ a | firm", data, cluster="shop").summary()).split())
    assert "tend to be too small." in text
    with pytest.raises(ValueError, match="none meets the condition"):
        gm.fit("y ~ a | firm", data, where="a > 100")
    for stream in (gm.Accumulator("y ~ a").update(data), gm.Accumulator().update(data.a, data.y)):
        with pytest.raises(TypeError, match=r"no cov_type=.*gramian.fit, with cov="):
            stream.fit(cov_type="HC1")
        with pytest.raises(TypeError, match="unexpected keyword argument 'rigde'"):
            stream.fit(rigde=1)
