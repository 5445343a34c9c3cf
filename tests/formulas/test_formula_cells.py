"""A formula predicts NaN for a combination that its data says nothing about."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gramian as gm

pytestmark = pytest.mark.filterwarnings("ignore::gramian.RankWarning")
CELLS = pd.DataFrame([(g, h) for g in "abc" for h in "pqr"], columns=["g", "h"])


@pytest.mark.parametrize("empty", [[0], [1], [4], [8], [0, 4], [1, 2, 5]])
@pytest.mark.parametrize("terms", ["g * h", "0 + g:h", "C(g, Sum) * C(h, Poly)"])
def test_a_cell_has_its_mean_or_nan(terms, empty, rng):
    data = pd.concat([CELLS.drop(empty)] * 3).assign(y=lambda rows: rng.normal(size=len(rows)))
    means = data.y.groupby(level=0).mean().reindex(CELLS.index)
    fit = gm.fit(f"y ~ {terms}", data, weights=np.full(len(data), 1e12))
    np.testing.assert_allclose(fit.predict(CELLS), means, atol=1e-12)
    np.testing.assert_allclose(fit.residuals(CELLS.assign(y=0)), -means, atol=1e-12)
    assert np.array_equal(np.isnan(fit.predict_interval(CELLS)[:, 0]), means.isna())


def test_every_kind_of_fit_and_table(rng):
    data = pd.concat([CELLS[:8]] * 9).assign(y=rng.normal(size=72), z=1.0)
    last = np.arange(9) == 8
    assert np.array_equal(np.isnan(gm.fit("y + z ~ g * h", data).predict(CELLS)).T, [last, last])
    assert np.array_equal(np.isnan(gm.fit_robust("y ~ g * h", data).predict(CELLS)), last)
    lazy = gm.fit("y ~ g * h", data).predict(dd.from_pandas(CELLS, 2))
    assert np.array_equal(np.isnan(lazy.compute()), last)
    assert np.isfinite(gm.fit("y ~ g * h", data, ridge=1).predict(CELLS)).all()


def test_a_cell_for_each_row_and_fewer_rows_than_columns():
    fit = gm.fit("y ~ g * h", CELLS.assign(y=range(9)).iloc[[0, 1, 4, 8]])
    expected = [0, 1, np.nan, np.nan, 4, np.nan, np.nan, np.nan, 8]
    np.testing.assert_allclose(fit.predict(CELLS), expected, atol=1e-12)


def test_a_product_of_flags():
    fit = gm.fit("y ~ f * g", {"f": [False, True, False], "g": [0, 0, 1], "y": [1, 2, 4]})
    np.testing.assert_allclose(fit.predict({"f": [1, 1], "g": [0, 1]}), [2, np.nan])


def test_large_nested_categories(rng):
    firm = np.arange(2000) % 200
    data = {"firm": firm, "trade": firm % 40, "y": rng.normal(size=2000)}
    fit = gm.fit("y ~ C(firm) + C(trade)", data)
    firm, trade = np.divmod(np.arange(8000), 40)
    assert np.array_equal(np.isnan(fit.predict({"firm": firm, "trade": trade})), firm % 40 != trade)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f8", 0), ("f8", 1.7e9)])
def test_rounding_is_no_breach(dtype, offset, rng):
    x = (offset + rng.lognormal(0, 2, 3000)).astype(dtype)
    data = {"x": x, "z": x * np.array(1.1, dtype), "g": list("abc") * 1000, "y": np.sin(x)}
    fit = gm.fit("y ~ x + z + g", data)
    assert fit.rank == 4
    assert np.isfinite(fit.predict(data)).all()
    assert np.isnan(fit.predict(data | {"z": data["z"] + 9})).all()
