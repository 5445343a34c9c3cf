"""The summary and the plot of a robust fit."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color

import gramian as gm
from outliers import METHODS, clean


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def marks(ax, color):
    return next(line for line in ax.lines if same_color(line.get_color(), color)).get_xydata()


@pytest.mark.parametrize("method", METHODS)
def test_the_summary_shows_the_figures(rng, method):
    X, y, _ = clean(rng, 200, 2)
    y[::10] += 50
    fit = gm.fit_robust(pd.DataFrame(X, columns=["<b>", "age"]), y, method)
    text = str(fit.summary())
    assert f"{fit.n_outliers} ({fit.n_outliers / 200:.1%})" in text
    row = next(line for line in text.splitlines() if line.startswith("age")).split()[1:]
    np.testing.assert_allclose(np.double(row), fit.to_frame().loc["age"], rtol=1e-3, atol=1e-3)
    assert "<b>" not in fit.summary()._repr_html_()
    assert f"{fit.n_outliers} outliers" in repr(fit)


@pytest.mark.parametrize("degree", [None, 2])
def test_the_plot_marks_the_outliers_and_shows_both_curves(rng, degree):
    x, weights = rng.uniform(0, 9, 100), np.arange(100) != 10
    y = x + rng.normal(0, 0.1, 100) + 20 * (np.arange(100) % 10 == 0)
    y[3] = np.nan
    options = {"weights": weights, "missing": "drop"}
    fit = gm.fit_robust(x, y, degree=degree, **options)
    ax = fit.plot(x, y, weights=weights)
    np.testing.assert_allclose(marks(ax, "C0")[:, 0], x[fit.inliers])
    np.testing.assert_allclose(marks(ax, "C3")[:, 0], x[~fit.inliers & weights & ~np.isnan(y)])
    for color, model in (("C1", fit), ("0.3", gm.polyfit(x, y, degree or 1, **options))):
        across, up = marks(ax, color).T
        np.testing.assert_allclose(up, model.predict(across))


@pytest.mark.parametrize("columns", [1, 2])
def test_a_narrow_range_far_from_zero_is_plotted_as_one_near_it(columns):
    i, start = np.arange(40), 1_700_000_000_000_000_000
    X, y = np.column_stack([i, i % 7])[:, :columns], 2 * i + i % 3 + 50 * (i % 9 == 4)
    near, far = (gm.fit_robust(X + k, y + k).plot(X + k, y + k) for k in (0, start))
    for color in ("C0", "C3", "C1", "0.3"):
        np.testing.assert_allclose(marks(far, color), marks(near, color), atol=1e-6)


def test_many_rows_predictors_and_targets_are_plotted(rng):
    X, y, _ = clean(rng, 30_000, 3)
    Y = np.column_stack([-y + rng.normal(size=30_000), y + 50 * (np.arange(30_000) % 10 == 0)])
    fit = gm.fit_robust(X, Y, "ransac")
    ax = fit.plot(X, Y, target=1)
    assert len(ax.images) == 1
    across, up = marks(ax, "0.3").T
    np.testing.assert_allclose(up, gm.fit(fit.predict(X)[:, 1], Y[:, 1]).predict(across))
    with pytest.raises(ValueError, match="that were fitted, of 30,000 rows"):
        fit.plot(X[1:], Y[1:])


@pytest.mark.parametrize("formula", ["y ~ x * city", "y ~ 0 + x * city"])
def test_a_formula_is_the_fit_of_its_columns(rng, tmp_path, formula):
    x, north, w = rng.normal(size=300), rng.random(300) < 0.5, np.arange(300) % 50
    y = 1 + 2 * x + north * (3 - x) + rng.normal(0, 0.1, 300) + 20 * (np.arange(300) % 10 == 0)
    y[7] = np.nan
    frame = pd.DataFrame({"x": x, "y": y, "w": w, "city": np.where(north, "Oslo", "Bern")})
    frame.to_csv(tmp_path / "rows.csv", sep=";", index=False)
    X = np.column_stack([x, north, x * north])
    plain = gm.fit_robust(X, y, weights=w, missing="drop")
    for data in (frame, tmp_path / "rows.csv"):
        fit = gm.fit_robust(formula, data, weights="w")
        assert (fit.n_dropped, "Intercept" in fit.names) == (1, "0" not in formula)
        np.testing.assert_allclose(fit.predict(data), plain.predict(X), atol=1e-6)
        np.testing.assert_array_equal(fit.outliers, plain.outliers)
        np.testing.assert_allclose(marks(fit.plot(data), "C3")[:, 1], y[fit.outliers])
    with pytest.raises(ValueError, match="degree is for arrays"):
        gm.fit_robust(formula, frame, degree=2)
