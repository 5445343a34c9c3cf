"""A scatter plot of any number of rows: marks for a few, and an image of their density for many."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core.points import Points
from gramian._data import Sample, Source

Quantity: TypeAlias = Literal["predictor", "observed", "fitted", "residual"]
_Survey: TypeAlias = tuple[int, Sequence[float]]

MOST_MARKS = 10_000
_PIXELS_PER_CELL = 2


@dataclass(frozen=True, slots=True)
class Projection:
    """Which two quantities of a model's target are drawn across and up."""

    predictor: _core.Predictor
    target: int
    across: Quantity
    up: Quantity
    frequency: bool
    threads: int
    origins: tuple[Fraction, Fraction] = (Fraction(0), Fraction(0))

    def run(self, method: str, arguments: tuple[Any, ...], sample: Sample) -> Any:
        across, up = zip((self.across, self.up), map(two_words, self.origins), strict=True)
        options = self.target, across, up, self.frequency, self.threads
        return getattr(Points(sample.data, self.predictor, *options), method)(*arguments)


def two_words(number: Fraction) -> tuple[float, float]:
    return float(number), float(number - Fraction(float(number)))


class Cloud:
    """The rows of a source that count, as points."""

    def __init__(self, source: Source, projection: Projection) -> None:
        self._source, self.projection = source, projection
        self.rows, box = self._reduce(_join_surveys, "survey")
        self.ranges: tuple[Sequence[float], ...] = (box[:2], box[2:])  # Across, and up.
        self.box = (*_widened(*box[:2]), *_widened(*box[2:]))  # Left, right, bottom, top.

    def draw(self, ax: Any, color: str = "C0", units: Sequence[float] = (1, 1)) -> None:
        """Draw them, with the values across and up multiplied by `units`."""
        if self.rows <= MOST_MARKS:
            x, y = (self._list()[:, :2] * units).T
            size, opacity = (4, 0.8) if self.rows <= 500 else (2.5, 0.45)
            ax.plot(x, y, "o", color=color, markersize=size, markeredgewidth=0, alpha=opacity)
            return
        shape = np.clip(ax.bbox.size[::-1] // _PIXELS_PER_CELL, 50, 1000).astype(int).tolist()
        box = np.multiply(self.box, np.repeat(units, 2))
        _draw_density(ax, self._count(*shape), box, color)

    def distribution(self) -> tuple[Floats, Floats]:
        """The values up, ascending, and the observations at each. Many are put in narrow bins."""
        if self.rows <= MOST_MARKS:
            table = self._list()
            values, counts = table[np.argsort(table[:, 1]), 1:].T
            return values, counts
        counts = self._count(1 << 14, 1)[:, 0]
        return _centres(*self.box[2:], len(counts))[counts > 0], counts[counts > 0]

    def _list(self) -> Floats:
        values: Floats = self._reduce(np.append, "list")
        return values.reshape(-1, 3)

    def _count(self, rows: int, columns: int) -> Floats:
        counts: Floats = self._reduce(operator.add, "count", self.box, rows, columns)
        return counts

    def _reduce(self, merge: Any, method: str, *arguments: Any) -> Any:
        return self._source.reduce(partial(self.projection.run, method, arguments), merge)


def _join_surveys(first: _Survey, second: _Survey) -> _Survey:
    box = [pick(a, b) for pick, a, b in zip((min, max) * 2, first[1], second[1], strict=True)]
    return first[0] + second[0], box


def _widened(low: float, high: float) -> tuple[float, float]:
    margin = 0 if high > low else abs(low) / 20 or 1
    return (low - margin, high + margin) if low <= high else (0, 1)


def _centres(low: float, high: float, cells: int) -> Floats:
    return low + (high - low) * (np.arange(cells) + 0.5) / cells


def _draw_density(ax: Any, counts: Floats, box: Floats, color: str) -> None:
    from matplotlib import colors

    base = np.array(colors.to_rgb(color))
    shades = colors.LinearSegmentedColormap.from_list("", [0.55 + 0.45 * base, base, 0.25 * base])
    occupied = counts > 0
    limits, scaling = ax.axis(), (ax.get_autoscalex_on(), ax.get_autoscaley_on())
    image = ax.imshow(
        np.ma.array(counts, mask=~occupied),
        cmap=shades,
        norm=colors.LogNorm(counts[occupied].min(), 2 * counts.max()),
        extent=tuple(box),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    # An image would set the limits to its own edges, where the frame hides the farthest outliers.
    image.sticky_edges.x[:] = image.sticky_edges.y[:] = []
    ax.set_xlim(limits[:2], auto=scaling[0])
    ax.set_ylim(limits[2:], auto=scaling[1])
    # A cell is too small to notice without neighbours, so it gets a mark.
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(occupied, 1), (3, 3)).sum(axis=(2, 3))
    i, j = np.nonzero(occupied & (nearby <= 2))
    x, y = _centres(box[0], box[1], counts.shape[1]), _centres(box[2], box[3], counts.shape[0])
    ax.plot(x[j], y[i], "o", color=color, markersize=2.5, markeredgewidth=0)
