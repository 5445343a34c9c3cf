"""What the plots draw, read back from their artists and their pixels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import gramian as gm
from gramian.datasets import make_line
from peer_models import uneven

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3]


@pytest.mark.parametrize("band", ["mean", "observation"])
@pytest.mark.parametrize("degree", [1, 3])
def test_points_curve_band_and_equation(band, degree):
    x, y = make_line()
    x += 1e6
    fit, ax = gm.polyfit(x, y, degree, cov="HC1"), plt.subplots()[1]
    assert fit.plot(x, y, ax=ax, band=band, alpha=0.2) is ax
    points, curve = (line.get_xydata().T for line in ax.lines)
    assert_allclose(points, [x, y], rtol=1e-14)
    assert_allclose(curve[1], fit.predict(curve[0]))
    outline = ax.collections[0].get_paths()[0].vertices
    limits = fit.predict_interval(outline[:, 0], 0.2, band)
    assert_allclose(np.abs(limits - outline[:, 1:]).min(axis=1), 0, atol=1e-9)
    assert ax.get_title().startswith(f"y = {fit.intercept:.6g}")


def test_several_predictors_and_targets(rng):
    X, y = uneven(rng, 50, 3)
    Y, weights = {"p": y, "q": y**2}, np.arange(50) % 5
    fit = gm.fit(X, Y, weights=weights)
    ax = fit.plot(X, Y, weights=weights, target="q")
    expected = np.column_stack([fit.predict(X)[:, 1], y**2])[weights > 0]
    assert_allclose(ax.lines[0].get_xydata(), expected, rtol=1e-12)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("fitted q", "q")


def test_residuals_and_quantiles(rng):
    X, y = uneven(rng, 50, 2)
    weights = rng.uniform(0.5, 2, 50)
    fit = gm.fit(X, y, weights=weights)
    left, right = fit.plot_residuals(X, y, weights=weights)
    residuals = fit.residuals(X, y) * np.sqrt(weights)
    assert_allclose(left.lines[0].get_xydata().T, [fit.predict(X), residuals])
    quantiles = stats.norm.ppf((np.arange(50) + 0.5) / 50)
    assert_allclose(right.lines[0].get_xydata().T, [quantiles, np.sort(residuals)])


def test_many_rows_are_all_counted_and_outliers_show():
    x, y = make_line(size=300_000)
    x[:3], y[:3], y[3] = [-5, 5, 15], [90, -70, 0], np.nan
    fit = gm.fit(x, y, missing="drop")
    ax = fit.plot(x, y)
    counts = ax.images[0].get_array().filled(0)
    expected = np.histogram2d(np.delete(y, 3), np.delete(x, 3), counts.shape)[0]
    assert_array_equal(counts, expected)
    picture = pixels(ax).astype(int)
    for column, row in ax.transData.transform(np.column_stack([x[:3], y[:3]])).astype(int):
        patch = picture[row - 4 : row + 5, column - 4 : column + 5]
        assert np.count_nonzero(patch[..., 2] - patch[..., 0] > 100) >= 4  # Blue ones.

    z, values = fit.plot_residuals(x, y)[1].lines[1].get_xydata().T
    exact = np.nanquantile(fit.residuals(x, y), stats.norm.cdf(z), method="hazen")
    assert_allclose(values, exact, atol=np.ptp(values) / 1e4)


def test_names_stay_text_and_dates_are_dates(rng):
    days = pd.Series(np.datetime64("2024-01-01") + np.arange(30), name=r"$\broken{ $")
    y = pd.Series(rng.standard_normal(30), name="a $ \\b $")
    fit = gm.fit(days, y, time_unit="hour")
    ax = fit.plot(days, y)
    for each in (ax, fit.plot_residuals(days, y)[0]):
        pixels(each)  # Mathtext would fail to parse here.
    assert ax.get_xlabel() == days.name
    assert_allclose(ax.lines[0].get_xdata(), plt.matplotlib.dates.date2num(days))


@pytest.mark.parametrize("rows", [1, 2, 20_000])
def test_degenerate_data(rows):
    x, y = np.arange(rows), np.full(rows, 3.0)
    fit = gm.fit([0, 1], [3, 3])
    for ax in (fit.plot(x, y), *fit.plot_residuals(x, y)):
        assert np.isfinite(ax.axis()).all()


def test_bad_input_opens_no_figure():
    x, y = make_line()
    fit = gm.fit(x, y)
    for call, message in [
        (lambda: fit.plot(x[:0], y[:0]), "no rows to plot"),
        (lambda: fit.plot(x, y, target="z"), "target must be"),
        (lambda: fit.plot(x, y, band="both"), "band must be"),
        (lambda: fit.plot_residuals(x, y, ax=object()), "a pair of axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not plt.get_fignums()


STEPS = np.arange(40)
NOISE = STEPS % 3


@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(
    ("start", "unit", "label"),
    [
        (1_700_000_000_000_000_000, 1, "x - 1700000000000000000"),
        (-1.7e15, 1, "x + 1700000000000000"),
        (
            np.datetime64("2024-05-01T10:00:00.25", "ns"),
            1e-9,
            "x (seconds since 2024-05-01T10:00:00.25)",
        ),
    ],
)
def test_a_narrow_range_far_from_zero(start, unit, label, degree):
    y = 2 * STEPS + NOISE
    ax = gm.polyfit(start + STEPS, y, degree).plot(start + STEPS, y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (label, "y")
    points, curve = (line.get_xydata().T for line in ax.lines)
    assert_allclose([points[0] / unit, points[1]], [STEPS, y], atol=1e-9)
    assert_allclose(curve[1], gm.polyfit(STEPS, y, degree).predict(curve[0] / unit), atol=1e-9)
    assert np.ptp(pixels(ax)) > 0
    assert np.ptp(ax.get_xlim()) < 50 * unit


@pytest.mark.parametrize("X", [STEPS, np.column_stack([STEPS, STEPS % 7])], ids=["curve", "fitted"])
def test_a_narrow_range_of_the_target(X):
    y, start = 2 * STEPS + NOISE, 1_700_000_000_000_000_000

    def drawn(y):
        fit = gm.fit(X, y)
        ax, residuals = fit.plot(X, y), fit.plot_residuals(X, y)[0]
        shapes = [line.get_xydata() for line in (*ax.lines, residuals.lines[0])]
        return ax, shapes + [band.get_paths()[0].vertices for band in ax.collections]

    ax, shapes = drawn(start + y)
    assert ax.get_ylabel() == f"y - {start}"
    for shape, expected in zip(shapes, drawn(y)[1], strict=True):
        assert_allclose(shape, expected, atol=1e-9)


def test_a_constant_keeps_its_place():
    y = np.full(40, 5.0)
    ax = gm.fit(STEPS, y).plot(STEPS, y)
    assert ax.get_ylabel() == "y"
    assert_array_equal(ax.lines[0].get_ydata(), y)
