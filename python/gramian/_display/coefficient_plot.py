"""Estimates with their intervals, a term to a row."""

from typing import Any

import numpy as np

from gramian._base.errors import listing, require
from gramian._base.text import printable
from gramian._base.types import Floats
from gramian._display.plots import target_index
from gramian._display.report import wrap
from gramian._display.scales import PLAIN
from gramian._display.selection import Patterns, select
from gramian._inference.estimate import Estimate

_MOST_LABELS = 100


def plot_coefficients(
    estimate: Estimate,
    terms: Floats,
    alpha: float,
    keep: Patterns,
    drop: Patterns,
    target: int | str,
    ax: Any,
) -> Any:
    """`terms` is targets by parameters by the columns of the summary's table."""
    k, chosen = target_index(estimate.schema, target), select(estimate, keep, drop)
    shown, folded = chosen.shown, chosen.folded
    if keep is None and estimate.intercept and len(estimate.names) > 1:
        shown = [j for j in shown if j > 0]  # Its size would hide the others'.
    if not shown:
        shown, folded = [j for term in folded for j in term.columns], []
    if not shown:
        raise ValueError("no terms to plot: keep and drop leave none")
    if ax is None:
        size = 6.4, 1.6 + 0.25 * min(len(shown), _MOST_LABELS)
        ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[1]
    values, rows = terms[k, shown, 0], np.arange(len(shown))
    reach = np.abs(terms[k, shown, 4:].T - values)
    ax.errorbar(values, rows, xerr=reach, fmt="o", markersize=4, linewidth=1.4)
    ax.axvline(0, color="0.5", linewidth=0.8, zorder=0)
    step, names = -(-len(shown) // _MOST_LABELS), estimate.names
    labels = ["\n".join(wrap(printable(names[j]), width=40)) for j in shown[::step]]
    ax.set_yticks(rows[::step], labels, **PLAIN)
    ax.set_ylim(len(shown) - 0.5, -0.5)
    interval = f", with its {100 * (1 - alpha):.6g}% interval" * bool(np.isfinite(reach).any())
    ax.set_xlabel(f"coefficient{interval}")
    title = estimate.schema.target_names[k]
    if folded:
        title += f" (not drawn: {listing(term.name for term in folded)})"
    ax.set_title("\n".join(wrap(printable(title), width=60)), fontsize="medium", **PLAIN)
    return ax
