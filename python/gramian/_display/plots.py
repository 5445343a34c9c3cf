"""Plots of a model with its data. Each draws on the axes given, or new ones, and returns them."""

from dataclasses import replace
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import listing, require
from gramian._base.options import check_integer
from gramian._base.text import printable
from gramian._base.types import Floats
from gramian._core.points import from_origin
from gramian._data import Sample, Schema, Source
from gramian._data.arrays import plain_labels
from gramian._data.columns import Columns
from gramian._display.report import BETWEEN_TERMS, wrap
from gramian._display.scales import PLAIN, Scale
from gramian._display.scatter import Cloud, Projection, two_words
from gramian._display.variable import Variable
from gramian._inference.estimate import Estimate
from gramian._inference.intervals import RowCovariance


class ModelPlot:
    """One target against its one predictor or variable, or else against its fitted values."""

    def __init__(
        self, estimate: Estimate, source: Source, target: int | str, frequency: bool, threads: int
    ) -> None:
        schema = estimate.schema
        self.estimate, self.target = estimate, target_index(schema, target)
        self.variable = Variable.of(schema, source)
        self.curved = self.variable is not None or schema.x.width == 1
        name = schema.target_names[self.target]
        self.up = Scale.of(schema, schema.y, self.target, name)
        predictor = estimate.predictor
        if self.variable:
            labels, source = self.variable.labels, self.variable.rows
            self.across = Scale.of(schema, labels, 0, labels.shown("X")[0])
            predictor = self.variable.line(threads)
        elif self.curved:
            self.across = Scale.of(schema, schema.x, 0, schema.term_names[0])
        else:
            self.across = Scale.of(schema, schema.y, self.target, f"fitted {name}")
        projection = Projection(
            predictor,
            self.target,
            "predictor" if self.curved else "fitted",
            "observed",
            frequency,
            threads,
        )
        # The survey settles the origins, from which all places are then counted.
        self.cloud, self.across, self.up = _survey(source, projection, self.across, self.up)
        self.projection = self.cloud.projection

    @property
    def units(self) -> tuple[float, float]:
        return self.across.unit, self.up.unit

    def grid(self) -> tuple[Any, Sample]:
        """Places across the axes, and the same as values of the one predictor, if there is one."""
        x = np.linspace(*self.cloud.box[:2], 257)
        if self.variable:
            values = self.variable.within_domain(x + float(self.across.origin))
            return x * self.across.unit, self.variable.model_at(values)
        view = from_origin(two_words(self.across.origin), x) if self.curved else x
        columns = Columns(view, len(x), plain_labels(()))
        return x * self.across.unit, Sample(columns, None, None, True, self.estimate.schema.basis)

    def at_origin(self, sample: Sample) -> Sample:
        """These rows with the origin as every target: a residual is minus a prediction's height."""
        rows, labels = sample.x.rows, self.estimate.schema.y
        origin = from_origin(two_words(self.up.origin), np.broadcast_to(0.0, rows))
        targets = Columns(_core.View.join([origin] * labels.width), rows, labels)
        return Sample(sample.x, targets, None, True, sample.basis)

    def heights(self, predictor: _core.Predictor, sample: Sample) -> Floats:
        """Predictions, counted from the origin."""
        return -predictor.evaluate(self.at_origin(sample).data, self.projection.threads)[
            :, self.target
        ]

    def draw(self, ax: Any, clouds: dict[str, Cloud]) -> Any:
        """The clouds in their colours, and the curve with its equation or else the diagonal."""
        ax = new_axes() if ax is None else ax
        for color, cloud in clouds.items():
            cloud.draw(ax, color, self.units)
        x, sample = self.grid()
        y, title = x, "Observed against fitted values"
        if self.curved:
            title = printable(self.estimate.equations()[self.target])
            y = self.heights(self.estimate.predictor, sample) * self.up.unit
        ax.plot(x, y, color="C1", linewidth=1.6, zorder=3)
        ax.set_title("\n".join(wrap(title, BETWEEN_TERMS, 60)), fontsize="medium", **PLAIN)
        self.across.apply(ax.xaxis)
        self.up.apply(ax.yaxis)
        return ax

    def shade(
        self, ax: Any, covariance: RowCovariance, kind: str, critical: float, alpha: float
    ) -> None:
        """The interval about the curve, where there is one."""
        x, sample = self.grid()
        limits = covariance.limits_task(critical, None if kind == "mean" else np.ones(1), False, 1)
        depths = self.at_origin(sample).collect(limits)[:, self.target]
        ends = -depths[:, ::-1] * self.up.unit
        if np.isfinite(ends).any():
            subject = "the mean" if kind == "mean" else "an observation"
            label = f"{100 * (1 - alpha):.6g}% interval of {subject}"
            colors = {"facecolor": ("C1", 0.25), "edgecolor": ("C1", 0.6)}
            ax.fill_between(x, *ends.T, label=label, **colors)
            # A legend could hide the very outliers that the plot is to show.
            ax.title.set_text(f"{ax.get_title()}\nwith the {label}")


def new_axes(count: int = 1) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    size = None if count == 1 else (4.5 * count, 4)
    return pyplot.subplots(1, count, figsize=size, layout="constrained")[1]


def target_index(schema: Schema, target: int | str) -> int:
    names = schema.target_names
    if not isinstance(target, str):
        return check_integer("target", target, 0, len(names) - 1)
    if target not in names:
        raise ValueError(f"target must be a position or one of {listing(names)}, not {target!r}")
    return names.index(target)


def plot_residuals(
    estimate: Estimate,
    source: Source,
    ax: Any,
    target: int | str,
    frequency: bool,
    threads: int,
    weighted: bool,
) -> Any:
    if ax is not None and np.shape(ax) != (2,):
        raise ValueError("ax must be a pair of axes: for the residuals, and for the Q-Q plot")
    schema = estimate.schema
    k = target_index(schema, target)
    across = Scale.of(schema, schema.y, k, f"fitted {schema.target_names[k]}")
    label = "weighted residual" if weighted and not frequency else "residual"
    up = Scale(label, "number" if schema.y.kind(k) == "number" else "duration", schema.time_unit)
    projection = Projection(estimate.predictor, k, "fitted", "residual", frequency, threads)
    cloud, across, up = _survey(source, projection, across, up)
    ax = new_axes(2) if ax is None else ax
    cloud.draw(ax[0], units=(across.unit, 1))
    ax[0].axhline(0, color="C1", linewidth=1.2)
    ax[0].set_title("Residuals against fitted values", fontsize="medium")
    across.apply(ax[0].xaxis)
    _draw_quantiles(ax[1], *cloud.distribution())
    for each in ax:
        up.apply(each.yaxis)
    return ax


def _survey(
    source: Source, projection: Projection, across: Scale, up: Scale
) -> tuple[Cloud, Scale, Scale]:
    """The points, and the scales with an origin where the points would otherwise coincide."""
    cloud = Cloud(source, projection)
    if cloud.rows == 0:
        raise ValueError("no rows to plot: there are none that are complete and of positive weight")
    wide, high = cloud.ranges
    if projection.across == "predictor":
        moved = [across.about(wide), up.about(high)]
    else:  # Both are in the target's units, and fitted values may differ by rounding alone.
        moved = [across.about(wide, high[1] - high[0]), up]
        if projection.up == "observed":
            moved[1] = replace(up, origin=moved[0].origin)
    if not any(scale.origin for scale in moved):
        return cloud, across, up

    def counted_from(scales: list[Scale]) -> Cloud:
        return Cloud(source, replace(projection, origins=(scales[0].origin, scales[1].origin)))

    # A true constant stays where it is.
    varies = [low < high for low, high in counted_from(moved).ranges]
    if projection.across != "predictor":
        varies = [any(varies)] * 2
    kept = [new if v else old for new, old, v in zip(moved, (across, up), varies, strict=True)]
    return counted_from(kept), kept[0], kept[1]


def _draw_quantiles(ax: Any, values: Any, counts: Any) -> None:
    """Each value at the normal quantile of its middle rank, and a line through the quartiles."""
    from scipy.special import ndtri

    ends = np.cumsum(counts)
    z = ndtri((ends - counts / 2) / ends[-1])
    # One value can stand for many observations, which spread along the axis.
    if counts.max() > 1.5 and ends[-1] > 1:
        reach = -ndtri(0.5 / ends[-1])
        more = np.linspace(-reach, reach, min(int(ends[-1]), 1000))
        found = np.searchsorted(ndtri(ends / ends[-1]), more)
        shared = counts[found] > 1.5
        ax.plot(more[shared], values[found[shared]], "o", color="C0", ms=3, mew=0)
    ax.plot(z, values, "o", color="C0", ms=3, mew=0)
    quartile = -float(ndtri(0.25))
    low, high = np.interp([-quartile, quartile], z, values)
    span = np.array(ax.dataLim.intervalx)
    ax.plot(span, (low + high) / 2 + span * (high - low) / (2 * quartile), color="C1", lw=1.2)
    ax.set_xlabel("normal quantile")
    ax.set_title("Normal Q-Q", fontsize="medium")
