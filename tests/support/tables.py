"""A table with every kind of column, and a comparison of fits by their parameters' names."""

import numpy as np
import pandas as pd


def sales(rng, rows=600):
    table = pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.uniform(1, 9, rows),
            "n": rng.integers(0, 4, rows) * 5,
            "city": rng.choice(["Oslo", "Lima", "Pune", "Kobe"], rows),
            "kind": rng.choice(["flat", "house", "farm"], rows),
            "w": rng.uniform(0.5, 2, rows),
            "shop": rng.integers(0, 30, rows),
        }
    )
    noise = rng.normal(size=rows) * (1 + abs(table.a))
    return table.assign(y=2 * table.a + np.log(table.b) + (table.city == "Oslo") + noise)


def assert_same_fit(fit, other, rtol=1e-10):
    assert fit.names == other.names
    assert (fit.nobs, fit.n_dropped, fit.rank) == (other.nobs, other.n_dropped, other.rank)
    np.testing.assert_allclose(fit.params, other.params, rtol=rtol, atol=1e-12)
    np.testing.assert_allclose(fit.bse, other.bse, rtol=rtol)


def assert_as_statsmodels(fit, result):
    assert sorted(fit.names) == sorted(result.params.index)
    assert (fit.nobs, fit.df_resid) == (result.nobs, result.df_resid)
    names = list(fit.names)
    np.testing.assert_allclose(fit.params, result.params[names], rtol=1e-8, atol=1e-11)
    np.testing.assert_allclose(fit.bse, result.bse[names], rtol=1e-8)
    np.testing.assert_allclose(fit.rsquared, result.rsquared, rtol=1e-9, atol=1e-14)
