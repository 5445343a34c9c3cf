"""The summary as text, HTML, a data frame and a dictionary."""

import json
import re
import unicodedata
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian.datasets import make_line
from peer_models import COVARIANCES, cov_options, statsmodels_fit, uneven


def cells(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


def shown(text, label):
    return float(re.search(rf"(?:^|  ){re.escape(label)} +(\S+)", text, re.M)[1].replace(",", ""))


@pytest.mark.parametrize("cov", ["classical", "HC1"])
@pytest.mark.parametrize("weighted", [False, True])
def test_shows_the_figures_of_statsmodels(rng, cov, weighted):
    X, y = uneven(rng, 1200, 2)
    weights = rng.uniform(0.5, 2, 1200) if weighted else None
    text = str(gm.fit(X, y, weights=weights, cov=cov).summary(X, y, weights=weights))
    peer = statsmodels_fit(X, y, weights, cov=cov)
    peer.summary()
    expected = {
        "Observations": peer.nobs,
        "Df residuals": peer.df_resid,
        "Df model": peer.df_model,
        "R-squared": peer.rsquared,
        "Adj. R-squared": peer.rsquared_adj,
        "F-statistic": peer.fvalue,
        "Prob (F-statistic)": peer.f_pvalue,
        "Log-likelihood": peer.llf,
        "AIC": peer.aic,
        "BIC": peer.bic,
        "Condition number": peer.condition_number,
        "Omnibus": peer.diagn["omni"],
        "Prob (Omnibus)": peer.diagn["omnipv"],
        "Jarque-Bera": peer.diagn["jb"],
        "Prob (Jarque-Bera)": peer.diagn["jbpv"],
        "Skew": peer.diagn["skew"],
        "Kurtosis": peer.diagn["kurtosis"],
        "Durbin-Watson": np.sum(np.diff(peer.wresid) ** 2) / peer.ssr,
    }
    for label, value in expected.items():
        digits = 3 if "Prob" in label else 4 if "Condition" in label else 6
        assert shown(text, label) == float(f"{value:.{digits}g}"), label
    row = re.search(r"^x2 +(.*)", text, re.M)[1].split()
    figures = [peer.params[2], peer.bse[2], peer.tvalues[2], peer.pvalues[2], *peer.conf_int()[2]]
    assert_allclose(np.array(row, float), figures, rtol=5e-3)
    assert cov in text
    assert "P>|t|" in text
    assert ("weighted" in text) == weighted


def test_without_data_it_says_how_to_get_the_tests(rng):
    text = str(gm.fit(*uneven(rng, 30, 1)).summary())
    assert "Omnibus" not in text
    assert "summary(X, y)" in text


def test_notes(rng):
    days = np.datetime64("2024-01-01") + np.arange(20)
    flag, y = np.arange(20) % 2, np.append(rng.standard_normal(19), np.nan)
    with pytest.warns(gm.RankWarning):
        fit = gm.fit({"day": days, "a": flag, "b": 1 - flag}, y, missing="drop", time_unit="day")
    text = str(fit.summary())
    assert shown(text, "Rows dropped") == 1
    assert "Collinear or constant: 'a', 'b'" in text
    assert "days since 1970-01-01: 'day'" in text
    assert "uncentred" in str(gm.fit([1, 2, 3], [11, 10, 12], intercept=False).summary())


@given(
    st.lists(
        st.text("a_ 가격면적\n\x1b<&$", min_size=1, max_size=120),
        min_size=3,
        max_size=3,
        unique=True,
    ),
    st.sampled_from([1e-100, 1e-5, 1, 1e7, 1e100]),
    st.sampled_from([1e-100, 1, 1e100]),
)
def test_any_names_and_numbers_fit_the_terminal_and_stay_text(names, x_unit, y_unit):
    X, y = uneven(np.random.default_rng(0), 30, 2)
    X, y = dict(zip(names, -x_unit * X.T, strict=False)), {names[2]: y * y_unit}
    summary = gm.fit(X, y, intercept=False).summary(X, y)
    text = str(summary)
    assert max(map(cells, text.split("\n"))) <= 80
    assert "\x1b" not in text
    page = ElementTree.fromstring(summary._repr_html_())
    assert names[0].replace("\n", r"\n").replace("\x1b", r"\x1b") in [
        th.text for th in page.iter("th")
    ]


def test_korean_names_keep_the_columns_aligned(rng):
    X, y = uneven(rng, 30, 2)
    lines = str(gm.fit({"면적": X[:, 0], "age": X[:, 1]}, y).summary()).split("\n")
    assert [cells(line) for line in lines if line.startswith(("const", "면적", "age"))] == [80] * 3


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize("cov", COVARIANCES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([1], [2]),
        ([1, 2], [2, 5]),
        ([1, 2, 4], [3, 3, 3]),
        ([0, 0, 0], [1, 2, 4]),
        (np.empty((3, 0)), [1, 2, 4]),
    ],
)
def test_degenerate_fits_report_without_a_warning(cov, intercept, X, y):
    options = cov_options(cov, len(y)) | ({"lags": 0} if cov == "HAC" else {})
    fit = gm.fit(X, y, intercept=intercept, **options)
    assert shown(str(fit.summary(X, y)), "Observations") == len(y)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["nobs"] == len(y)
    assert len(fit.to_frame()) == len(fit.params)
    assert fit.predict_interval(X).shape == (len(y), 2)


def test_frame_and_dict(rng):
    X, y = uneven(rng, 30, 2)
    fit = gm.fit(X, y, cov="HAC", lags=2)
    frame, record = fit.to_frame(0.1), fit.to_dict()
    assert tuple(frame.index) == fit.names == tuple(record["names"])
    assert_array_equal(frame[["lower", "upper"]], fit.conf_int(0.1))
    for name in ["params", "bse", "tvalues", "pvalues"]:
        assert list(frame[name]) == list(getattr(fit, name)) == record[name]
    assert (record["cov_type"], record["lags"], record["aic"]) == ("HAC", 2, fit.aic)
    assert gm.fit(X, y, ridge=1).to_dict()["bse"] == [None] * 3


def test_several_targets(rng):
    X, y = uneven(rng, 30, 2)
    Y = {"p": y, "q": y**2}
    fit = gm.fit(X, Y)
    assert_array_equal(fit.to_frame().loc["q", "bse"], fit.bse[1])
    assert str(gm.fit(X, {"q": y**2}).summary(X, y**2)) in str(fit.summary(X, Y))


def test_make_line():
    x, y = make_line(slope=-3, intercept=5, size=4000, noise=0.5, seed=1)
    fit = gm.fit(x, y)
    assert np.all(np.abs(fit.params - [5, -3]) < 4 * fit.bse)
    assert fit.sigma_mle == pytest.approx(0.5, rel=0.05)
    moved = make_line(-3, 5, 4000, 0.5, 0.1, 1)[1] - y
    assert np.count_nonzero(moved) == np.count_nonzero(moved >= 30) == 400
    with pytest.raises(ValueError, match="fraction"):
        make_line(outliers=5)
