"""Folded and selected summaries, tables for papers, and plots of coefficients and curves."""

import maketables
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gramian as gm

RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"x": RNG.uniform(1, 9, 400), "x2": RNG.normal(size=400)})
DATA["firm"], DATA["kind"] = np.arange(400) % 50, RNG.choice(["a", "<b>"], 400)
DATA["y"] = (DATA.x - 4) ** 2 + DATA.firm / 10 + RNG.normal(size=400)
PANEL = "y ~ x + x2 + kind + C(firm)"


def listed(fit, **keywords):
    lines = str(fit.summary(**keywords)).splitlines()
    return [name for name in fit.names if any(line.startswith(f"{name}  ") for line in lines)]


@pytest.mark.parametrize(
    "fit", [gm.fit(PANEL, DATA), gm.fit(PANEL, DATA, cov="HC1"), gm.fit_robust(PANEL, DATA)]
)
def test_a_large_category_is_one_line_with_its_test(fit):
    text, test = str(fit.summary()), fit.f_test("C(firm)")
    assert f"C(firm): 50 levels, F(49, 347) = {test.fvalue:#.6g}" in text
    assert "C(firm)[" not in text
    assert listed(fit) == list(fit.names[:4])
    assert listed(fit, keep="C(firm)") == list(fit.names[4:])
    assert listed(fit, keep=["x", r"T\.4\d"], drop="T.49") == ["x", *fit.names[-10:-1]]
    assert listed(fit, drop="^x") == ["Intercept", "kind[T.a]"]
    assert "firm" not in str(fit.summary(drop="firm"))
    with pytest.raises(ValueError, match="keep matches no term"):
        fit.summary(keep="wage")


def test_the_summary_says_why_a_figure_is_nan():
    x = np.arange(6.0)
    for report, reason in (
        (gm.fit(PANEL, DATA, cov="cluster", cluster="kind").summary(), "no F test: it"),
        (gm.fit(x[:2], x[:2]).summary(), "No degrees of freedom"),
        (gm.fit(x, np.ones(6)).summary(), "target is constant"),
        (gm.fit("y ~ 1", DATA).summary(DATA), "No Breusch-Pagan"),
        (gm.fit(x, x**2).summary(x, x**2), "it takes 8 observations"),
        (gm.fit(x, x**2, cov="cluster", cluster=[0] * 6).summary(), "single cluster"),
    ):
        assert "nan" in str(report)
        assert reason in " ".join(str(report).split())


def test_maketables_reads_any_fit():
    fits = [gm.fit("y ~ x + kind", DATA, cov="HC1"), gm.fit(DATA[["x"]], DATA.y)]
    fits.append(gm.fit_robust("y ~ x", DATA))
    table = maketables.ETable(fits, model_stats=["N", "r2", "rmse", "se_type"])
    cells = table.df.droplevel(0)
    for k, fit in enumerate(fits):
        assert cells.loc["x"].iloc[k] == f"{fit.params['x']:.3f}*** \n ({fit.bse['x']:.3f})"
        assert cells.loc["Intercept"].iloc[k].startswith(f"{fit.intercept:.3f}")
    assert cells.loc["S.E. type"].tolist() == ["HC1", "classical", "mm"]
    assert cells.loc["Observations"].tolist() == ["400"] * 3
    assert float(cells.loc["R²"].iloc[0]) == round(fits[0].rsquared, 3)
    for kind in ("tex", "html"):
        assert f"{fits[0].bse['x']:.3f}" in table.make(type=kind)
    assert table.make(type="docx").tables
    assert "<b>" not in maketables.ETable(gm.fit("y ~ 0 + kind", DATA)).make(type="html")
    together = maketables.ETable([gm.fit("y + x2 ~ x", DATA)])
    assert together.df.equals(maketables.ETable([gm.fit(f"{y} ~ x", DATA) for y in ("y", "x2")]).df)


def test_coefficients_are_drawn_with_their_intervals():
    fit = gm.fit(PANEL, DATA, cov="HC1")
    ax = fit.plot_coefficients(alpha=0.1, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(fit.names[1:4])
    assert_allclose(ax.lines[0].get_xdata().astype(float), fit.params[1:4])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], fit.conf_int(0.1)[1:4])
    assert len(fit.plot_coefficients(keep="firm", ax=Figure().subplots()).get_yticks()) == 49


@pytest.mark.parametrize("method", [gm.fit, gm.fit_robust])
@pytest.mark.parametrize("right", ["x + I(x**2)", "np.log(x)", "bs(x, df=5)"])
def test_a_formula_of_one_variable_plots_its_curve(method, right):
    fit = method(f"y ~ {right}", DATA)
    ax = fit.plot(DATA, ax=Figure().subplots())
    x, y = next(line for line in ax.lines if line.get_color() == "C1").get_data()
    assert (ax.get_xlabel(), x[0], x[-1]) == ("x", *map(pytest.approx, DATA.x.agg(["min", "max"])))
    assert_allclose(y[1:-1], fit.predict(x[1:-1]))
    assert np.isfinite(y).all()
    marks = np.concatenate([line.get_xdata() for line in ax.lines if line.get_marker() == "o"])
    assert_allclose(np.sort(marks), np.sort(DATA.x))


def test_a_curve_breaks_at_a_pole_and_takes_dates():
    data = pd.DataFrame({"x": [-4.0, -2, -1, 1, 2, 4], "y": [0.0, -1, -2, 2, 1, 1]})
    y = gm.fit("y ~ I(1 / x)", data).plot(data, ax=Figure().subplots()).lines[-1].get_ydata()
    assert np.flatnonzero(np.isnan(y)).tolist() == [128]
    data["day"] = pd.date_range("2024-01-01", periods=6)
    fit = gm.fit("y ~ day + I(day.dt.day ** 2)", data)
    y = fit.plot(data, ax=Figure().subplots()).lines[-1].get_ydata()
    assert_allclose(y[[0, -1]], fit.predict(data)[[0, -1]])
