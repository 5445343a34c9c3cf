"""Fits of splines and of large categories, as version 0.2 stored them. They are never remade."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import gramian as gm
from gramian._formula.stored import State

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = np.arange(400)
TABLE = {name: np.sin(ROWS**2 * (1.0 + k)) for k, name in enumerate("yabc")}
TABLE |= {"firm": ROWS % 34, "year": ROWS // 7 % 33, "plant": ROWS % 68}
SPLINES = "y ~ bs(a, df=5) + cr(b, df=3, constraints='center') + cc(c, df=3, constraints='center')"

FITS = {
    "splines": lambda: gm.fit(SPLINES, TABLE),
    "White": lambda: gm.fit("y ~ a + C(firm) + C(year)", TABLE, cov="HC1"),
    "clusters": lambda: gm.fit("y ~ a + C(firm)", TABLE, cov="cluster", cluster="plant"),
    "lags": lambda: gm.fit("y ~ poly(a, 2) + C(firm)", TABLE, cov="HAC", lags=2),
}


def numbers(fit):
    bands = fit.predict_interval(TABLE)
    return [fit.params, fit.bse, fit.cov_params(), fit.fvalue, fit.predict(TABLE), *bands]


@pytest.mark.parametrize("name", FITS)
def test_a_pickle(name):
    stored = pickle.loads((FIXTURES / "formulas-0.2.pickle").read_bytes())[name]
    fresh = FITS[name]()
    assert stored.names == fresh.names
    for old, new in zip(numbers(stored), numbers(fresh), strict=True):
        np.testing.assert_allclose(old, new, rtol=1e-9, atol=1e-12)


def test_a_saved_state():
    stored = State.load(FIXTURES / "splines-0.2.gramian").fit()
    np.testing.assert_allclose(stored.predict(TABLE), FITS["splines"]().predict(TABLE), atol=1e-12)
