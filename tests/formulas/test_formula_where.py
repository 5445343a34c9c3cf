"""`where=` gives the fit of the rows that pandas would choose."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from orders import orders
from tables import assert_same_fit

FORMULA = "y ~ x + C(city) + C(year)"
DATA = orders()
DATA.loc[::7, "status"], DATA.loc[::11, "x"] = None, np.nan
CONDITIONS = {
    "status == 'ok'": DATA.status == "ok",
    "status != 'ok'": DATA.status == "a|b",
    "not status == 'a|b'": DATA.status == "ok",
    "x > 0 & year < 2024": (DATA.x > 0) & (DATA.year < 2024),
    "x > 0 or `status` == 'ok'": (DATA.x > 0) | (DATA.status == "ok"),
    "-1 < x <= 1": DATA.x.between(-1, 1),
    "city in ('Rome', 'A/B') and w not in [2]": (DATA.city != "Oslo") & (DATA.w != 2),
    "day >= '2024-03-01'": DATA.day >= "2024-03-01",
    "day.dt.month != 2": DATA.day.dt.month != 2,
    "w - 1 and not (x > 0 and year - 2022)": (DATA.w > 1) & ((DATA.x <= 0) | (DATA.year == 2022)),
    "status.isna()": DATA.status.isna(),
    "y > y.median()": DATA.y > DATA.y.median(),
    "center(y) > 0": DATA.y > DATA.y.mean(),
}


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    DATA.to_csv(folder / "a.csv", index=False)
    DATA.to_parquet(folder / "a.parquet")
    polars = pl.from_pandas(DATA)
    views = polars.to_arrow(compat_level=pl.CompatLevel.newest())
    return [DATA, polars, pa.table(DATA), views, folder / "a.csv", folder / "a.parquet"]


@pytest.mark.parametrize("where", CONDITIONS)
def test_conditions(where, containers):
    expected = gm.fit(FORMULA, DATA[CONDITIONS[where]], cov="HC1")
    for data in containers:
        assert_same_fit(gm.fit(FORMULA, data, where=where, cov="HC1"), expected)


def test_every_call_that_takes_a_formula():
    where, chosen = "status == 'ok'", DATA[DATA.status == "ok"]
    for call, options in [
        (gm.fit_robust, {}),
        (gm.fit_groups, {"by": "city"}),
        (gm.fit_rolling, {"window": 20}),
    ]:
        fit = call("y ~ x", DATA, where=where, **options)
        np.testing.assert_array_equal(fit.params, call("y ~ x", chosen, **options).params)
    expected = gm.fit(FORMULA, chosen)
    assert_same_fit(gm.fit(FORMULA, dd.from_pandas(DATA, 3), where=where), expected)
    stream = gm.Accumulator(FORMULA, where=where).update(DATA[:1]).update(DATA[1:100])
    assert_same_fit(pickle.loads(pickle.dumps(stream)).update(DATA[100:]).fit(), expected)


def test_arrays_beside_the_data_have_a_value_for_every_row():
    chosen, options = DATA[DATA.w > 1], {"cov": "cluster"}
    fit = gm.fit(FORMULA, DATA, where="w > 1", weights=DATA.w, cluster=list(DATA.day), **options)
    assert_same_fit(fit, gm.fit(FORMULA, chosen, weights="w", cluster="day", **options))


def test_transforms_learn_from_the_chosen_rows():
    fit = gm.fit("y ~ scale(x)", DATA, where="x > 0")
    assert_same_fit(fit, gm.fit("y ~ scale(x)", DATA[DATA.x > 0]))


def test_a_model_keeps_its_condition_for_its_own_rows_alone(tmp_path):
    least, cities = np.int64(2), ["Oslo", "Rome", "A/B"]  # noqa: F841
    gm.fit(FORMULA, DATA, where="w >= least and city in cities").save(tmp_path / "fit.gm")
    least = 0  # noqa: F841
    fit, chosen = gm.load(tmp_path / "fit.gm"), DATA[DATA.w >= 2]
    expected = gm.fit(FORMULA, chosen)
    assert fit.diagnostics(DATA).to_dict() == pytest.approx(expected.diagnostics(chosen).to_dict())
    np.testing.assert_allclose(fit.predict(DATA.drop(columns="w")), expected.predict(DATA))
    np.testing.assert_allclose(fit.residuals(DATA), expected.residuals(DATA), atol=1e-12)


def test_other_rows_may_hold_anything_and_faults_keep_their_place():
    data = DATA.assign(y=DATA.y.mask(DATA.index == 100, np.inf), k=DATA.index)
    assert gm.fit("y ~ x", data, where="k != 100 and x.notna()", missing="raise").n_dropped == 0
    with pytest.raises(ValueError, match="row 100: 'y' is infinite"):
        gm.fit("y ~ x", data, where="k > 50")


def test_a_file_keeps_the_spelling_of_a_column_that_is_compared_with_text(tmp_path):
    data = DATA.assign(zip=pd.Series(["01", "1", "n.a."])[DATA.w - 1].to_numpy())
    data.to_csv(path := tmp_path / "a.csv", index=False)
    assert_same_fit(gm.fit("y ~ x", path, where="zip == '01'"), gm.fit("y ~ x", data[data.w == 1]))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("status = 'ok'", "cannot be read"),
        ("statis == 'ok'", "did you mean 'status'"),
        ("x + 1", "true or false"),
        ("status", "true or false"),
        ("x > 99", "none meets the condition x > 99"),
        (DATA.x > 0, "must be text"),
    ],
)
def test_mistakes(where, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(FORMULA, DATA, where=where)


def test_arrays_take_no_condition():
    with pytest.raises(TypeError, match="where goes with a formula"):
        gm.fit(DATA[["w"]], DATA.y, where="w > 1")


@pytest.mark.parametrize(
    "where", ["year == 2022 or 2023", "year == 2022 | 2023", "city == 'a' or 'b'"]
)
def test_a_constant_that_would_choose_every_row_is_refused(where):
    with pytest.raises(ValueError, match=r"write x in \(a, b\)"):
        gm.fit(FORMULA, DATA, where=where)
