"""Runs of plain columns are viewed together for predictions. No result may show it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramian as gm

NAMES = [f"x{k}" for k in range(20)]
TERMS = [
    "x3 + x1",
    " + ".join(NAMES),
    " + ".join([*NAMES[:9], "np.exp(x9)", "C(firm)", *NAMES[:9:-1], "x0:x1", "side"]),
]
TABLES = {
    "pandas": lambda data: data,
    "reversed": lambda data: data.iloc[:, ::-1].copy(),
    "polars": pl.from_pandas,
    "lists": lambda data: data.to_dict("list"),
    "arrays": lambda data: {name: data[name].to_numpy() for name in data},
}


@pytest.fixture
def data(rng):
    data = pd.DataFrame(rng.normal(size=(400, 22)), columns=[*NAMES, "y", "z"])
    data["x2"], data["x4"] = rng.integers(9, size=400), data.x4.astype("f4")
    return data.assign(firm=data.index % 40, side=np.where(data.z > 0, "left", "right"))


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("terms", TERMS, ids=len)
def test_as_from_an_arrow_table(data, terms, make):
    fit = gm.fit(f"y + z ~ {terms}", data, cov="HC1")
    new = data[:6].copy()
    new.loc[2, "x1"], new.loc[4, "side"] = np.nan, None
    for rows in (data[:6], new, data[:0]):
        arrow = pl.from_pandas(rows).to_arrow()
        np.testing.assert_allclose(fit.predict(make(rows)), fit.predict(arrow), 0, 1e-14)
        np.testing.assert_allclose(fit.predict_interval(make(rows)), fit.predict_interval(arrow))
    assert b"_Runs" not in pickle.dumps(fit)


def test_against_the_coefficients(data):
    fit = gm.fit(f"y ~ {TERMS[1]}", data)
    expected = fit.intercept + data[NAMES].to_numpy() @ fit.coef
    np.testing.assert_allclose(fit.predict(data), expected, atol=1e-14)
    assert fit.predict(data.iloc[7].to_dict()) == pytest.approx(expected[7])


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.assign(x12=np.inf), "row 0: 'x12' is infinite"),
        (lambda data: data.drop(columns="x5"), "no column 'x5'"),
        (lambda data: data.assign(x5="low"), "'x5' holds text"),
        (lambda data: data.assign(x5=pd.Timestamp("2020")), "'x5' holds datetimes"),
        (lambda data: data.assign(side="up"), "level 'up'"),
    ],
)
def test_faults_name_their_column(data, make, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit(f"y ~ {TERMS[2]}", data).predict(make(change(data[:3])))


def test_columns_of_one_name_or_of_other_lengths(data):
    fit = gm.fit(f"y ~ {TERMS[2]}", data)
    with pytest.raises(ValueError, match="2 columns named 'x5'"):
        fit.predict(pd.concat([data, data.x5], axis=1))
    for name in ("x5", "x9", "side"):
        with pytest.raises(ValueError, match="lengths differ"):
            fit.predict(data.to_dict("list") | {name: data[name].tolist()[:3]})
