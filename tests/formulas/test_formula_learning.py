"""What `poly` learns in one pass, and the fields of dates."""

import pickle
from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gramian as gm
from gramian._formulas import dates, transforms


def learned(chunks, degree):
    sums = (transforms.sums_of("poly", (chunk, degree), {}, 0) for chunk in chunks)
    transforms.learn("poly", state := {}, reduce(add, map(pickle.loads, map(pickle.dumps, sums))))
    return state


def exactly(x, degree):
    """Stieltjes' procedure, in fractions."""
    values, counts = np.unique(x[np.isfinite(x)], return_counts=True)
    x, counts = np.array(list(map(Fraction, values))), counts.astype(object)
    earlier, latest, alpha, norms2 = 0, x**0, [], []
    for k in range(degree + 1):
        norms2.append((counts * latest**2).sum())
        alpha.append((counts * x * latest**2).sum() / norms2[k])
        earlier, latest = latest, (x - alpha[k]) * latest - norms2[k] / norms2[k - 1] * earlier
    return np.array(alpha, float), np.array(norms2, float)


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("order", [np.sort, np.asarray])
@pytest.mark.parametrize("cuts", [[], [0, 1, 3, 3, 40, 700], range(5, 1500, 5)])
def test_poly_learns_the_same_from_any_chunks(rng, simd, offset, order, cuts):
    x = offset + order(np.round(rng.exponential(6, 1500)))
    x[[0, 41, 42]] = np.nan, np.inf, np.nan
    state, (alpha, norms2) = learned(np.split(x, cuts), 10), exactly(x, 10)
    np.testing.assert_allclose(state["alpha"], alpha, rtol=1e-15, atol=1e-11)
    np.testing.assert_allclose(state["norms2"], norms2, rtol=1e-11)


@pytest.mark.parametrize("cuts", [[], [1, 2]])
def test_a_spread_that_underflows_is_not_taken_for_none(cuts):
    x = np.array([0, 1e-170, -1e-170])
    with pytest.raises(ValueError, match="too small"):
        transforms.scale(x, _state=learned(np.split(x, cuts), 1))
    with pytest.raises(ValueError, match="nearer to 1"):
        transforms.poly(x, _state=learned(np.split(x, cuts), 1))
    assert learned(np.split(np.full(3, 0.1), cuts), 1) == {"alpha": [0.1, 0.1], "norms2": [3, 0]}


def test_poly_of_many_rows_is_orthonormal_at_any_thread_count(rng):
    data = {"x": np.sort(rng.uniform(size=300_000)), "y": rng.normal(size=300_000)}
    one, three = (gm.fit("y ~ poly(x, 20)", data, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.params, three.params)
    np.testing.assert_allclose(one.cov_params()[1:, 1:] / one.scale, np.eye(20), atol=1e-12)


@pytest.mark.parametrize("unit", ["D", "s", "ms", "us", "ns"])
def test_fields_are_those_of_pandas(rng, unit):
    reach = {"D": 10**6, "s": 10**11, "ms": 10**14, "us": 10**17, "ns": 2**63 - 1}[unit]
    when = np.append(rng.integers(-reach, reach, 2000), [-1, 0, 1]).astype(f"M8[{unit}]")
    when[5] = "NaT"
    for name in dates.FIELDS:
        stem = {"weekday": "day_of_week", "dayofweek": "day_of_week", "dayofyear": "day_of_year"}
        expected = getattr(pd.Series(when).dt, stem.get(name, name))
        np.testing.assert_array_equal(dates.field(dates.as_dates(when[::-1]), name), expected[::-1])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("gap", [False, True])
def test_arithmetic_on_fields_does_not_overflow(make, zone, gap):
    when = pd.Series(pd.date_range("1950-12-31 20:00", periods=90, freq="400D", tz=zone))
    year = when.dt.year.astype(float)
    data = pd.DataFrame({"when": when.mask(gap & (when.index == 3)), "x": 2.0})
    terms = {
        "when.dt.year**7 * x": 2 * year**7,
        "when.dt.year * when.dt.year * 9999": 9999 * year**2,
        "np.power(when.dt.year, 7)": year**7,
        "10**when.dt.day": 10.0**when.dt.day,
    }
    for term, y in (terms | {"when.dt.hour + when.dt.day > 35": when.dt.day > 15}).items():
        fit = gm.fit(f"y ~ I({term})", make(data.assign(y=y)))
        assert (fit.coef[0], fit.n_dropped) == (pytest.approx(1, rel=1e-12), gap)


@pytest.mark.parametrize("term", ["I(when.dt.day % when.dt.weekday)", "np.mod(9, when.dt.weekday)"])
@np.errstate(divide="ignore", invalid="ignore")
def test_a_field_of_zero_is_no_divisor(rng, term):
    data = {"when": np.arange(70).astype("M8[D]"), "y": rng.normal(size=70)}
    assert gm.fit(f"y ~ {term}", data).n_dropped == 10
    with pytest.raises(ValueError, match="infinite"):
        gm.fit("y ~ I(9 // when.dt.weekday)", data)


def test_a_missing_period_has_no_fields():
    when = pd.Series(pd.period_range("2020-01", periods=24, freq="M"))
    data = pd.DataFrame({"when": when.mask(when.index == 3), "y": 2.0 * when.dt.month})
    fit = gm.fit("y ~ I(when.dt.month)", data)
    assert (fit.coef[0], fit.n_dropped) == (2, 1)
    assert np.isnan(fit.predict(data)[3])
