"""Agreement with plain NumPy, and with published results."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramian as gm
import nist
from reference import assert_digits, exact_fit, numpy_line, numpy_params
from synthetic import problem


@pytest.mark.parametrize("rows", [2, 3, 100, 200_001])
def test_line_matches_the_centred_sums_formula(simd, rng, rows):
    X, y = problem(rng, rows, 1)
    assert_allclose(gm.fit(X[:, 0], y).params, numpy_line(X[:, 0], y), rtol=1e-12)


@pytest.mark.parametrize(
    ("rows", "columns"), [(20, 3), (50_001, 4), (10_001, 25), (1201, 260), (1501, 530)]
)
def test_matrix_form_matches_the_pseudo_inverse(simd, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    assert_allclose(gm.fit(X, y).params, numpy_params(X, y), rtol=1e-11)


def test_wide_standard_errors_match_statsmodels(rng):
    X, y = problem(rng, 1000, 300)
    assert_allclose(gm.fit(X, y).bse, sm.OLS(y, sm.add_constant(X)).fit().bse, rtol=1e-10)


def test_friends(simd, reference_data):
    friends, minutes = np.loadtxt(reference_data / "friends.csv", delimiter=",", skiprows=1).T
    fit = gm.fit(friends, minutes)
    assert_allclose(fit.intercept, 22.94755241346903, rtol=1e-13)
    assert_allclose(fit.coef, [0.903865945605865], rtol=1e-13)
    assert_allclose(fit.rsquared, 0.3291078377836305, rtol=1e-13)


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist(simd, reference_data, name):
    fit, certified = nist.fit(reference_data, name, gm.fit, gm.polyfit)
    assert (
        nist.digits(fit.params, certified["coefficients"]) >= certified["attainable_digits"] - 0.5
    )
    assert nist.digits(fit.bse, certified["standard_deviations"]) >= 12
    assert nist.digits(np.sqrt(fit.scale), certified["residual_standard_deviation"]) >= 12
    assert nist.digits(fit.rsquared, certified["r_squared"]) >= 12
    assert (fit.df_model, fit.df_resid) == (certified["df_regression"], certified["df_residual"])
    if certified["f_statistic"] != "Infinity":
        assert nist.digits(fit.fvalue, certified["f_statistic"]) >= 12


def test_wine_quality(reference_data):
    wine = pd.read_csv(reference_data / "real" / "winequality-white.csv", sep=";")
    y = wine.pop("quality")
    assert_digits(gm.fit(wine, y), exact_fit(wine, y))


def test_bike_hires_by_date(reference_data):
    hours = pd.read_csv(reference_data / "real" / "bike_hour.csv", parse_dates=["dteday"])
    X = hours[["dteday", "workingday", "temp", "atemp", "hum"]]
    assert_digits(gm.fit(X, hours.cnt), exact_fit(dict(X.items()), hours.cnt))


def test_penguins_with_gaps(reference_data):
    penguins = pd.read_csv(reference_data / "real" / "penguins.csv").select_dtypes("number")
    complete = penguins.dropna()
    y, complete_y = penguins.pop("body_mass_g"), complete.pop("body_mass_g")
    fit = gm.fit(penguins, y, missing="drop")
    assert fit.n_dropped == 2
    assert_digits(fit, exact_fit(complete, complete_y))
