"""The plots of a path of penalties."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gramian._base.text import printable
from gramian._base.types import Floats
from gramian._display.plots import new_axes

if TYPE_CHECKING:
    from gramian._models.penalties.path import PenaltyPath

_MOST_NAMED = 8
_LONGEST_NAME = 28


def plot_path(path: "PenaltyPath", scales: Floats | None, ax: Any) -> Any:
    """`scales` multiply the coefficients."""
    count = 2 if path.n_folds else 1
    if ax is not None and np.size(ax) != count:
        raise ValueError("ax must be a pair of axes if the path has folds, and otherwise one")
    ax = new_axes(count) if ax is None else ax
    panels = np.ravel(ax)
    _draw_coefficients(panels[0], path, scales)
    if path.n_folds:
        _draw_errors(panels[1], path)
    positive = path.penalties[path.penalties > 0]
    for panel in panels:
        if len(positive) == len(path.penalties):
            panel.set_xscale("log")
        elif len(positive):
            panel.set_xscale("symlog", linthresh=positive.min())
        panel.xaxis.set_inverted(True)
        panel.set_xlabel("penalty")
    return ax


def _draw_coefficients(ax: Any, path: "PenaltyPath", scales: Floats | None) -> None:
    """The largest are coloured and named."""
    values = path.coef if scales is None else path.coef * scales
    names = path.names[len(path.names) - values.shape[1] :]
    # Past the best penalty, collinear terms may grow so large as to hide the rest.
    chosen = values[: path.best_index + 1] if path.n_folds and path.best_index else values
    order = np.argsort(-np.abs(chosen).sum(axis=0), kind="stable")
    order = order[values[:, order].any(axis=0)]
    named, others = order[:_MOST_NAMED], order[_MOST_NAMED:]
    if len(others):
        ax.plot(path.penalties, values[:, others], color="0.75", linewidth=0.7)
    lines = [ax.plot(path.penalties, values[:, j], linewidth=1.4)[0] for j in named]
    if lines:
        labels = [printable(names[j])[:_LONGEST_NAME] for j in named]
        for text in ax.legend(lines, labels, fontsize="x-small", loc="best").get_texts():
            text.set_parse_math(False)
    if reach := 2 * np.abs(chosen).max(initial=0):
        ax.set_ylim(np.clip(ax.get_ylim(), -reach, reach))
    ax.set_ylabel("coefficient" if scales is None else "coefficient times standard deviation")
    ax.set_title("Coefficients", fontsize="medium")
    if path.n_folds:
        _mark_choices(ax, path)


def _draw_errors(ax: Any, path: "PenaltyPath") -> None:
    low, high = path.cv_mean - path.cv_se, path.cv_mean + path.cv_se
    ax.fill_between(path.penalties, low, high, color="C0", alpha=0.25, linewidth=0)
    ax.plot(path.penalties, path.cv_mean, color="C0")
    _mark_choices(ax, path)
    ax.legend(fontsize="small")
    ax.set_ylabel("mean squared error")
    ax.set_title(f"Held-out error, {path.n_folds} folds", fontsize="medium")


def _mark_choices(ax: Any, path: "PenaltyPath") -> None:
    for name, k, style in (("best", path.best_index, "--"), ("simplest", path.simplest_index, ":")):
        label = f"{name}: {np.count_nonzero(path.coef[k])} terms"
        ax.axvline(path.penalties[k], color="0.2", linestyle=style, linewidth=1, label=label)
