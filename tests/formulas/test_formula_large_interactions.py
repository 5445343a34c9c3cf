"""Products with many levels go without dummies, and give what their dummies give."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian._formulas import design
from gramian._inference import hypotheses
from tables import assert_same_fit

TERMS = [
    "x * C(firm)",
    "C(g) * C(h)",
    "0 + C(g):C(h) + z",
    "C(firm):x:z + C(h)",
    "z * C(h) * C(g)",
    "C(firm, Sum) * poly(z, 2)",
]


@pytest.fixture
def cells(rng):
    rows = 4000
    data = pd.DataFrame(rng.standard_normal((rows, 3)), columns=["x", "z", "y"])
    for name, levels in {"firm": 35, "g": 9, "h": 6, "year": 200, "w": 4}.items():
        data[name] = rng.integers(levels, size=rows)
    return data.assign(y=data.y * (1 + data.h) + data.x * data.firm + data.g * data.h)


@pytest.mark.parametrize("terms", ["x * C(firm)", "C(g) * C(h) + x"])
@pytest.mark.parametrize("cov", ["classical", "HC1", "cluster"])
def test_against_statsmodels(cells, terms, cov, tmp_path):
    cluster, keywords = ("year", {"groups": cells.year}) if cov == "cluster" else (None, None)
    model = smf.ols(f"y ~ {terms}", cells)
    expected = model.fit() if cov == "classical" else model.fit(cov_type=cov, cov_kwds=keywords)
    cells.sort_values("g").to_parquet(path := tmp_path / "cells.parquet", row_group_size=1000)
    for data in (cells, path):
        fit = gm.fit(f"y ~ {terms}", data, cov=cov, cluster=cluster)
        for name in expected.params.index:
            assert fit.params[name] == pytest.approx(expected.params[name], abs=1e-9)
            assert fit.bse[name] == pytest.approx(expected.bse[name], rel=1e-9)
    assert_allclose(fit.predict(cells), expected.fittedvalues, atol=1e-9)


@pytest.mark.parametrize("terms", TERMS)
def test_as_their_dummies_with_offsets_weights_and_gaps(cells, terms, monkeypatch):
    cells["x"] += 1e5
    cells["w"] *= 0.3
    cells["g"] = cells.g.astype("Int64").mask(cells.index % 101 == 0)
    cells.loc[cells.index % 97 == 0, "x"] = np.nan
    fit = gm.fit(f"y ~ {terms}", cells, weights="w", cov="HC1")
    predicted = fit.predict(cells)
    assert_array_equal(fit.params, gm.fit(f"y ~ {terms}", cells, weights="w", threads=1).params)
    monkeypatch.setattr(design, "MANY_LEVELS", 10_000)
    monkeypatch.setattr(design, "MANY_LEVELS_TO_PREDICT", 10_000)
    plain = gm.fit(f" y ~ {terms}", cells, weights="w", cov="HC1")
    assert_same_fit(fit, plain, rtol=1e-9)
    assert_allclose(predicted, plain.predict(cells), atol=1e-7)


@pytest.mark.parametrize("value", [0, 0.3])
def test_a_slope_cannot_be_estimated_in_a_level_where_it_is_constant(cells, value):
    cells.loc[cells.firm == 4, "x"] = value
    with pytest.warns(gm.RankWarning):
        fit = gm.fit("y ~ x * C(firm)", cells, weights=cells.w * 0.3)
    assert fit.rank == 69


def test_a_slope_that_underflows_is_refused(cells):
    cells.loc[cells.firm == 4, "x"] *= 1e-200
    with pytest.raises(ValueError, match="too large or too small"):
        gm.fit("y ~ x * C(firm)", cells)


@pytest.mark.parametrize("constants", [1, 3])
def test_columns_that_are_constant_within_a_thousand_levels(rng, constants):
    levels = 1000
    firm = np.arange(3 * levels) % levels
    traits = rng.standard_normal((levels, constants)) * 10.0 ** np.arange(constants)
    traits[-1] = traits[0] * 1.01  # The last dummy has hardly a part in the dependences.
    data = pd.DataFrame(traits[firm], columns=["a", "b", "c"][:constants])
    names = " + ".join(data)
    data = data.assign(firm=firm, x=rng.random(len(firm)), y=rng.random(len(firm)))
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(f"y ~ x + {names} + C(firm)", data)
    plain = gm.fit("y ~ x + C(firm)", data)
    assert fit.rank == plain.rank == gm.fit("y ~ x + C(firm)", data, ridge=1.0).rank
    assert_allclose([fit.coef[0], fit.bse[1]], [plain.coef[0], plain.bse[1]], rtol=1e-11)
    assert_allclose(fit.predict(data), plain.predict(data), atol=1e-12)
    # The least norm is orthogonal to every dependence.
    slopes, effects = fit.coef[1 : 1 + constants], fit.coef[1 + constants :]
    assert_allclose(slopes, effects @ (traits[1:] - traits[0]), rtol=0, atol=1e-10)


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ C(firm)",
        "y ~ 0 + C(firm)",
        "y + z ~ x * C(firm)",
        "y ~ C(g) * C(h)",
        "y ~ I(firm * 2) + C(firm) + x",
        "y ~ x + C(firm) | year",
        "y ~ C(firm) | x ~ z",
    ],
)
def test_f_tests_from_smaller_fits_are_walds(cells, formula, monkeypatch):
    cells = cells[(cells.g != 2) | (cells.h != 3)]
    fit = gm.fit(formula, cells.assign(z=cells.z + cells.x), weights="w")
    expected = fit.anova()
    monkeypatch.setattr(hypotheses, "_MANY_PARAMETERS", 1)
    assert_allclose(fit.anova(), expected, rtol=1e-8)


@pytest.mark.parametrize("terms", ["x + z + C(year)", "0 + C(year) + x"])
@pytest.mark.parametrize("cov", ["HC1", "HC3"])
def test_the_robust_f_test_of_a_large_category(cells, terms, cov):
    cells = cells.assign(x=cells.x + cells.year / 10, y=cells.y * (1 + cells.year % 7))
    expected = smf.ols(f"y ~ {terms}", cells).fit(cov_type=cov)
    tested = np.eye(len(expected.params))[expected.params.index.str.startswith("C(year)")]
    table = gm.fit(f"y ~ {terms}", cells, cov=cov).anova()
    assert table.F["C(year)"] == pytest.approx(expected.f_test(tested).fvalue, rel=1e-9)


def test_a_level_of_one_row_leaves_no_robust_f_test(cells):
    cells.loc[0, "year"] = 500
    table = gm.fit("y ~ x + C(year)", cells, cov="HC1").anova()
    assert np.isnan(table.F["C(year)"])
    assert "single row" in table.attrs["reasons"]["C(year)"]
