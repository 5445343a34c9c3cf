"""A robust fit as a report and as a plot."""

from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import require
from gramian._base.text import count, number
from gramian._data import Sample
from gramian._display.plots import ModelPlot, new_axes
from gramian._display.report import BETWEEN_TERMS, Lines, Pairs, Report, Section, Table
from gramian._display.scatter import Cloud
from gramian._display.summary import coefficient_tables, time_notes
from gramian._inference.robust_figures import LEAST_ROWS_TO_TEST, SELECTING, RobustFigures

_TITLES = {
    "mm": "MM-estimate",
    "huber": "Huber M-estimate",
    "bisquare": "Bisquare M-estimate",
    "ransac": "RANSAC",
    "lts": "Least trimmed squares, reweighted",
    "lmeds": "Least median of squares, reweighted",
}


def summarise(fit: RobustFigures, alpha: float) -> Report:
    """A section for each target."""
    counts = [
        ("Observations", count(fit.nobs)),
        ("Rows dropped", count(fit.n_dropped)),
        ("Outliers", f"{fit.n_outliers:,} ({fit.n_outliers / fit.nobs:.1%})"),
        ("Df residuals", count(fit.df_resid)),
    ]
    figures = [
        ("Scale", number(fit.scale)),
        ("Outlier threshold", number(fit.threshold)),
        ("Objective" + (f" (h = {fit.h:,})" if fit.h else ""), number(fit.objective)),
        ("Converged", "yes" if fit.converged else "no"),
    ]
    notes = time_notes(fit._schema) + _notes(fit)
    sections = []
    names, tables = fit._schema.target_names, coefficient_tables(fit, alpha)
    for name, equation, table in zip(names, fit._equations(), tables, strict=True):
        blocks: list[Lines | Pairs | Table] = [Lines([equation], BETWEEN_TERMS)]
        blocks += [Pairs(counts, figures), table]
        if notes and table is tables[-1]:
            blocks.append(Lines(notes))
        sections.append(Section(f"{_TITLES[fit.method]}: {name}", blocks))
    return Report(sections)


def _notes(fit: RobustFigures) -> list[str]:
    notes = []
    if fit.scale == 0:
        notes.append("The inliers lie on the fit, to within rounding.")
    elif fit.method in SELECTING and np.isnan(fit._outcome.deviation).all():
        notes.append("The threshold cuts so deep into the noise that there are no standard errors.")
    elif fit.method in SELECTING:
        notes.append("The standard errors allow for the selection of the inliers.")
    if np.isnan(fit._t_degrees):
        notes.append(
            f"With fewer than {LEAST_ROWS_TO_TEST} rows for each parameter, the standard errors "
            "are too unreliable for p-values or intervals."
        )
    return notes


def plot(
    fit: RobustFigures, X: Any, y: Any, weights: Any, ax: Any, target: int | str, threads: int
) -> Any:
    schema, drawing = fit._schema, ModelPlot(fit, target, False, threads)
    whole = schema.sample(X, y, weights, drop=True)
    if whole.y is None or whole.x.rows != len(fit.inliers):
        raise ValueError(
            f"plot takes the X and y that were fitted, of {len(fit.inliers):,} rows, "
            f"but X has shape {whole.x.shape}" + ", and y is missing" * (whole.y is None)
        )
    drawing.survey(whole)
    inliers, outliers = (
        Cloud(Sample(whole.x, whole.y, rows, True, schema.basis), drawing.projection)
        for rows in (fit.inliers, fit.outliers)
    )
    boxes = [cloud.box for cloud in (inliers, outliers) if cloud.rows]
    span = min(box[0] for box in boxes), max(box[1] for box in boxes)
    ordinary = whole.collect(lambda sample: _ordinary_curve(fit, drawing, sample, span, threads))

    ax = new_axes() if ax is None else ax
    inliers.draw(ax, "C0", drawing.units)
    outliers.draw(ax, "C3", drawing.units)
    drawing.draw_model(ax, *span)
    ax.lines[-1].set_label(f"robust ({fit.method})")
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


def _ordinary_curve(
    fit: RobustFigures, drawing: ModelPlot, sample: Sample, span: tuple[float, float], threads: int
) -> tuple[Any, Any]:
    """Least squares of the target on what is drawn across: its predictor, or the robust fit."""
    assert sample.y is not None
    across, grid = drawing.grid(*span)
    data, intercept = sample.data, fit._has_intercept
    if not drawing.curved:
        fitted = drawing.heights(fit._predictor, Sample(sample.x, None, None, True))
        weights = sample.weights and sample.weights.view
        data, intercept = _core.Data(fitted, sample.y.view, weights, True, None), True
    solution = _core.Solution(_core.Moments(data, threads), intercept, 0, False, sample.basis)
    return across, drawing.heights(solution.predictor, grid) * drawing.up.unit
