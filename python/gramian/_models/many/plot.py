"""The coefficients of many fits, over time or by group."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._base.text import printable
from gramian._base.types import Floats
from gramian._display.scales import PLAIN, Scale

MOST_PANELS = MOST_CURVES = 10
_MOST_TICKS = 30


class Curve(NamedTuple):
    """The arrays have a column for each panel."""

    label: str | None
    places: NDArray[Any]
    params: Floats
    reach: Floats | None  # Half the width of the intervals.


def places_of(keys: Any) -> NDArray[Any]:
    """Dates, in their own zone, or numbers; or else text."""
    if hasattr(keys, "to_timestamp"):
        keys = keys.to_timestamp()
    if getattr(keys, "tz", None) is not None:
        keys = keys.tz_localize(None)
    values = np.asarray(keys)
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if values.dtype.kind == "O" and all(type(key).__name__ == "date" for key in values):
        return values.astype("M8[D]")
    return values if values.dtype.kind in "fiuM" else np.array([str(key) for key in values])


def draw(curves: list[Curve], terms: list[str], title: str, across: str, ax: Any) -> Any:
    """A panel for each term. Returns the axes: one, or an array of them."""
    if ax is None:
        size = (7, 1.2 + 1.7 * len(terms))
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(len(terms), sharex=True, figsize=size, layout="constrained")[1]
    panels = np.ravel(ax)
    if len(panels) != len(terms):
        raise ValueError(f"ax must be {len(terms)} axes, one for each term, not {len(panels)}")
    for j, (panel, term) in enumerate(zip(panels, terms, strict=True)):
        lines = [_draw_curve(panel, curve, j, f"C{k}") for k, curve in enumerate(curves)]
        panel.set_ylabel(printable(term), **PLAIN)
        panel.grid(alpha=0.3)
    if len(curves) > 1:
        labels = [printable(str(curve.label)) for curve in curves]
        for text in panels[0].legend(lines, labels, fontsize="small", ncols=5).get_texts():
            text.set(**PLAIN)
    panels[0].set_title(printable(title), fontsize="medium", **PLAIN)
    kind = "datetime" if curves[0].places.dtype.kind == "M" else "number"
    Scale(across, kind, "day").apply(panels[-1].xaxis)
    return ax


def _draw_curve(panel: Any, curve: Curve, j: int, color: str) -> Any:
    """Keys that are text have no order to join them in, and get points with bars."""
    places, values = curve.places, curve.params[:, j]
    reach = None if curve.reach is None else curve.reach[:, j]
    if places.dtype.kind == "U":
        ticks = np.arange(0, len(places), -(-len(places) // _MOST_TICKS))
        panel.set_xticks(ticks, map(printable, places[ticks].tolist()), rotation=90, **PLAIN)
        return panel.errorbar(np.arange(len(places)), values, reach, fmt="o", ms=3, color=color)
    if reach is not None:
        panel.fill_between(places, values - reach, values + reach, color=color, alpha=0.2, lw=0)
    return panel.plot(places, values, color=color, linewidth=1.2)[0]
