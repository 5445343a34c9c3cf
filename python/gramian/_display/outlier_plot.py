"""A plot that sets a fit's outliers apart, and compares it with least squares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.errors import require
from gramian._data import Sample
from gramian._display.plots import ModelPlot
from gramian._display.scatter import Cloud


def plot_outliers(
    plot: ModelPlot, whole: Sample, flags: tuple[NDArray[np.bool_], ...], ax: Any, label: str
) -> Any:
    """`flags` are those of the inliers and of the outliers, and `label` names the fit's curve."""
    drawn = plot.variable.whole() if plot.variable else whole
    inliers, outliers = (
        Cloud(Sample(drawn.x, drawn.y, rows, True, whole.basis), plot.projection) for rows in flags
    )
    ordinary = whole.collect(lambda sample: _ordinary_curve(plot, sample))
    ax = plot.draw(ax, {"C0": inliers, "C3": outliers})
    ax.lines[-1].set_label(label)
    ax.plot(*ordinary, "--", color="0.3", linewidth=1.2, label="least squares")
    mark = require("matplotlib.lines", "plot").Line2D
    handles = [
        mark([], [], color=color, marker="o", markersize=4, linestyle="", label=label)
        for color, label in (("C0", "inliers"), ("C3", f"outliers ({outliers.rows:,})"))
    ]
    # Below the axes, where it can hide no outlier.
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
    ax.legend(handles=handles + ax.lines[-2:], ncols=4, frameon=False, fontsize="small", **place)
    return ax


def _ordinary_curve(plot: ModelPlot, sample: Sample) -> tuple[Any, Any]:
    """Least squares of the target on what is drawn across: its predictor, or the robust fit."""
    assert sample.y is not None
    estimate, threads = plot.estimate, plot.projection.threads
    across, grid = plot.grid()
    data, intercept = sample.data, estimate.intercept
    if not plot.curved:
        fitted = plot.heights(estimate.predictor, Sample(sample.x, None, None, True))
        weights = sample.weights and sample.weights.view
        data, intercept = _core.Data(fitted, sample.y.view, weights, True, None), True
    solution = _core.Solution(_core.Moments(data, threads), intercept, 0, False, sample.basis)
    return across, plot.heights(solution.predictor, grid) * plot.up.unit
