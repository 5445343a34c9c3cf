"""Splines, dates, several categories, and predictions from formulas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import BSpline

import gramian as gm
from fitting import shape
from harness import optional
from test_bench_tables import MILLION, table

pyfixest, pds = optional("pyfixest"), optional("polars_ds")


def test_spline(bench, rng):
    frame = table(rng, 2 * MILLION, 1)[0]
    x, y = frame.x0.to_numpy(), frame.y.to_numpy()

    def peer():
        knots = np.pad(np.quantile(x, np.linspace(0, 1, 4)), 3, "edge")
        basis = BSpline.design_matrix(x, knots, 3, extrapolate=True)
        return np.linalg.solve((basis.T @ basis).toarray(), basis.T @ y)

    peers = {"SciPy's design_matrix, normal equations": peer}
    job = "formula y ~ bs(x0, df=5), 2e6 x 1"
    bench.race(job, lambda: gm.fit("y ~ bs(x0, df=5)", frame).params, peers, 2)


@pytest.mark.parametrize(("rows", "target"), [(1000, 1), (2 * MILLION, 2)])
def test_field_of_dates(bench, rng, rows, target):
    frame = table(rng, rows, 1)[0]
    frame["when"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, rows), "s")
    frame, month = pl.from_pandas(frame), pl.col("when").dt.month().cast(float)
    peer = pds and (lambda: frame.select(pds.lin_reg("x0", month, target="y", add_bias=True)))
    formula = "y ~ x0 + I(when.dt.month)"
    job = f"formula {formula}, {shape(rows, 2)}"
    bench.race(job, lambda: gm.fit(formula, frame).params, {"polars-ds": peer}, target)


@pytest.mark.parametrize(("firms", "years"), [(1000, 50), (500, 200)])
def test_two_categories_with_robust_errors(bench, rng, firms, years):
    frame, formula = table(rng, 200_000, 2, firms)
    frame["year"] = rng.integers(0, years, len(frame))
    absorbed = {"vcov": "HC1", "copy_data": False, "store_data": False, "lean": True}
    peer = pyfixest and (lambda: pyfixest.feols(f"{formula} | city + year", frame, **absorbed))
    bench.race(
        f"formula, 2e5 x 2 and categories of {firms} and {years} levels, HC1 errors",
        lambda: gm.fit(f"{formula} + C(city) + C(year)", frame, cov="HC1").bse,
        {"pyfixest (absorbs the categories)": peer},
        2,
    )


def test_predict_for_a_pandas_frame(bench, rng):
    frame, formula = table(rng, 2 * MILLION, 2)[0], "y ~ x0 * x1 + np.exp(x1)"
    fit = gm.fit(formula, frame)
    (a, b, c, d, e), x0, x1 = fit.params, frame.x0.to_numpy(), frame.x1.to_numpy()
    peers = {"a NumPy expression": lambda: a + b * x0 + c * x1 + d * np.exp(x1) + e * x0 * x1}
    bench.race(f"predict, {formula}, 2e6 x 2 in pandas", lambda: fit.predict(frame), peers, 1)


@pytest.mark.parametrize("library", ["pandas", "Polars"])
def test_predict_with_a_wide_formula(bench, rng, library):
    frame, formula = table(rng, 1000, 120)
    fit, names = gm.fit(formula, frame), frame.columns[:-1].tolist()
    new = frame[:5].copy() if library == "pandas" else pl.from_pandas(frame[:5])
    slopes, intercept = fit.coef, fit.intercept
    peers = {"a NumPy expression": lambda: new[names].to_numpy() @ slopes + intercept}
    bench.race(f"predict, a formula, 5 x 120 in {library}", lambda: fit.predict(new), peers, 1)
