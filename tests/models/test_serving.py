"""Figures by name, scores, new levels, records and compact fits."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import r2_score

import gramian as gm


def sales(rows=500, seed=1):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows)})
    data["city"] = rng.choice(list("abc"), rows, p=[0.6, 0.3, 0.1])
    data["shop"] = rng.integers(12, size=rows)
    data["w"] = rng.uniform(0.5, 2, rows)
    data["y"] = data.x * (1 + (data.city == "b")) + data.shop / 4 + rng.normal(size=rows)
    return data


DATA, NEW = sales(), sales(80, 2)


def test_figures_take_names_and_stay_arrays():
    fit = gm.fit("y ~ x + I(z**2)", DATA)
    for values in (fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()):
        assert isinstance(values, np.ndarray)
        assert_array_equal(values["x"], values[1])
        assert_array_equal(values.copy()[["I(z**2)", "Intercept"]], values[[2, 0]])
        assert repr(values) == repr(np.array(values))
        assert type(pickle.loads(pickle.dumps(values))) is np.ndarray
    assert fit.cov_params()["x", "Intercept"] == fit.cov_params()[1, 0]
    assert fit.coef["x"] == fit.params[1]
    assert type(fit.params @ fit.params) is type(fit.params.sum()) is np.float64
    with pytest.raises(KeyError, match="did you mean 'x'"):
        fit.params["xx"]
    for moved in (fit.params[::-1], np.sort(fit.params), np.roll(fit.params, 1)):
        with pytest.raises(IndexError):
            moved["x"]
    X = DATA[["x", "z"]]
    several = gm.fit(X, DATA[["y", "w"]])
    assert_array_equal(several.bse["z"], several.bse[:, 2])
    assert several.params["w", "x"] == several.params[..., "x"][1] == several.params[1, 1]
    for model in (gm.SGD().fit(X, DATA.y), gm.fit_robust(X, DATA.y)):
        assert model.params["z"] == model.coef["z"] == model.params[2]


def test_other_libraries_names_lead_to_ours():
    for call, ours in (
        (lambda: gm.fit("y ~ x", DATA, cov_type="HC1"), "cov="),
        (lambda: gm.fit(DATA.x, DATA.y, vcov="HC1"), "cov="),
        (lambda: gm.polyfit(DATA.x, DATA.y, 2, cov_type="HC1"), "cov="),
        (lambda: gm.fit_rolling(DATA.x, DATA.y, window=9, min_periods=3), "min_rows="),
    ):
        with pytest.raises(TypeError, match=ours):
            call()
    for theirs, ours in (("resid", "residuals"), ("fittedvalues", "predict")):
        with pytest.raises(AttributeError, match=ours):
            getattr(gm.fit("y ~ x", DATA), theirs)


def test_score_is_r_squared_on_any_rows(tmp_path):
    fit = gm.fit("y ~ x + C(shop)", DATA, weights="w")
    assert fit.score(DATA) == pytest.approx(fit.rsquared)
    gappy = NEW.assign(x=NEW.x.mask(NEW.index < 5)).drop(columns="w")
    gappy.to_csv(tmp_path / "rows.csv")
    expected = r2_score(NEW.y[5:], fit.predict(NEW[5:]))
    assert_allclose([fit.score(gappy), fit.score(tmp_path / "rows.csv")], expected)
    X, Y = DATA[["x", "z"]].to_numpy(), DATA[["y", "w"]].to_numpy()
    several = gm.fit(X, Y, intercept=False)
    each = r2_score(Y, several.predict(X), sample_weight=DATA.w, multioutput="raw_values")
    assert_allclose(several.score(sparse.csr_array(X), Y, weights=DATA.w), each)
    for model in (gm.SGD().fit(X, DATA.y), gm.fit_robust(X, DATA.y), gm.fit(X, DATA.y).compact()):
        assert model.score(X, DATA.y) == pytest.approx(r2_score(DATA.y, model.predict(X)))
    assert np.isnan(fit.score(NEW.assign(y=3.0)))
    with pytest.raises(ValueError, match="no rows to score"):
        fit.score(NEW.assign(y=np.nan))


@pytest.mark.parametrize("method", [gm.fit, gm.fit_robust])
@pytest.mark.parametrize(
    "right", ["x + city + C(shop)", "0 + x:city + C(shop)", "x * C(city, Sum) + C(shop)"]
)
def test_an_unseen_level_gets_the_mean_over_the_rows(method, right):
    fit = method(f"y ~ {right}", DATA)
    rows = NEW[:6].assign(city=["a", "new", "new", None, "b", "new"], shop=[1, 2, 99, 99, 99, 1])
    rows.loc[5, "x"] = np.nan
    with pytest.raises(ValueError, match=r"has not seen.*unseen"):
        fit.predict(rows)
    assert np.isnan(fit.predict(rows, unseen="nan")).tolist() == [False] + [True] * 5

    def mean_over(row, *names):
        levels = DATA[[names[0]]]
        levels = levels.merge(DATA[[names[1]]], how="cross") if names[1:] else levels
        return fit.predict(levels.assign(**rows.loc[row].drop(list(names)))).mean()

    expected = [fit.predict(rows.loc[0]), mean_over(1, "city"), mean_over(2, "city", "shop")]
    expected += [np.nan, mean_over(4, "shop"), np.nan]
    for model in (fit, pickle.loads(pickle.dumps(fit.compact()))):
        assert_allclose(model.predict(rows, unseen="average"), expected)
    for table in (pl.from_pandas(rows), pa.Table.from_pandas(rows), rows.to_dict("records")):
        assert_allclose(fit.predict(table, unseen="average"), expected)
    known = [0, 1, 2, 4]
    score = r2_score(rows.y[known], np.take(expected, known))
    assert fit.score(rows, unseen="average") == pytest.approx(score)
    with pytest.raises(ValueError, match="unseen must be one of"):
        fit.predict(rows, unseen="zero")


def test_records_and_series():
    for fit in (gm.fit("y ~ x + city", DATA), gm.fit(DATA[["z", "x"]], DATA.y)):
        expected, records = fit.predict(NEW), NEW.to_dict("records")
        assert_allclose(fit.predict(records), expected)
        assert_allclose(fit.predict_interval(records), fit.predict_interval(NEW))
        assert fit.predict(NEW.iloc[3]) == pytest.approx(expected[3])
        assert np.ndim(fit.predict(NEW.iloc[3])) == 0
        del records[0]["x"]
        assert_allclose(fit.predict(records), [np.nan, *expected[1:]])
    line = gm.fit("y ~ x", DATA)
    assert_allclose(line.predict(NEW.x.set_axis(NEW.city)), line.predict(NEW))
    assert line.predict(NEW.iloc[3]) == pytest.approx(line.predict(NEW)[3])


def test_a_compact_fit_predicts_the_same_and_is_small(tmp_path):
    X = np.random.default_rng(0).normal(size=(400, 200))
    late = 1.7e9 + DATA.x
    with pytest.warns(gm.RankWarning):
        gapped = gm.fit("y ~ city * C(shop)", DATA[(DATA.city != "a") | (DATA.shop != 3)])
    assert np.isnan(gapped.predict(DATA)).any()
    wide = gm.fit(X, X[:, 0] ** 2, cov="HC1")
    for fit, rows in ((wide, X), (gm.polyfit(late, DATA.y, 3), late), (gapped, DATA)):
        fit.compact().save(tmp_path / "small.gramian")
        small = gm.load(tmp_path / "small.gramian")
        assert_array_equal(small.predict(rows), fit.predict(rows))
        assert_array_equal(small.params, fit.params)
    assert len(pickle.dumps(wide.compact())) < 5 * 8 * 200


def test_a_compact_fit_of_format_3_opens():
    """The file is of `fit("y ~ x + city", ...)` on four rows of y = 1 + 2x + 4 (city == "b")."""
    model = gm.load(Path(__file__).parents[1] / "fixtures" / "compact-v3.gramian")
    assert_allclose(model.predict({"x": [1, 1], "city": ["b", "c"]}, unseen="average"), [7, 4])


def test_absorbed_effects_serve_as_their_dummies_do():
    absorbed, dummies = (gm.fit(f"y ~ x + city {end}", DATA) for end in ("| shop", "+ C(shop)"))
    rows = NEW[:4].assign(city=["a", "new", "new", "b"], shop=[99, 1, 99, 2])
    assert_allclose(*(fit.predict(rows, unseen="average") for fit in (absorbed, dummies)))
    assert absorbed.score(NEW) == pytest.approx(dummies.score(NEW))
    assert_allclose(absorbed.anova().F[["x", "city"]], dummies.anova().F[["x", "city"]])
