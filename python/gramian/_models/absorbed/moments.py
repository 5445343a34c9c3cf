"""The moments of the columns without the effects, and what the effects have absorbed whole."""

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.types import Floats
from gramian._models.absorbed.projection import Design

# The iteration leaves less than this fraction of a column that the effects absorb.
_LEFT_OVER = 2e-10


def noise_of(design: Design) -> Floats:
    """The norm of what rounding and the iteration may leave of each variable that is absorbed."""
    spread = np.sqrt(design.squares)
    size = np.hypot(spread, np.sqrt(design.weights[0].sum()) * design.means)
    return np.asarray(2 * design.rounding * size + _LEFT_OVER * spread)


def judged(within: _core.Moments, design: Design) -> _core.Moments:
    """With each column's noise as that of the whole column, and zeros where no more is left.

    The noise decides the rank, so it also shows terms that are collinear only with the effects'
    help.
    """
    left, noise = within.squares(), noise_of(design)
    absorbed = np.sqrt(left) <= noise
    # A target that is nearly absorbed still has an answer, however its type was rounded.
    absorbed[within.terms :] &= (left <= _LEFT_OVER**2 * design.squares)[within.terms :]
    state = within.state()
    state["dropped"], state["mean"] = design.dropped, np.zeros_like(state["mean"])
    if design.uneven:
        state["uneven"] = True
    state["rounding"] = np.where(absorbed, 0, noise / np.sqrt(4 * np.where(absorbed, 1, left)))
    if absorbed.any():
        words = state["cross" if within.paired else "unpaired"].reshape(2, -1)
        words[:, _products_of(absorbed, within)] = 0
    return _core.Moments.from_state(state)


def _products_of(marked: NDArray[np.bool_], moments: _core.Moments) -> NDArray[np.bool_]:
    """Which entries of the packed triangle are those of a marked variable."""
    leading = len(marked) if moments.paired else moments.terms
    rows = (np.append(marked[: min(j, leading)], False) | own for j, own in enumerate(marked))
    return np.concatenate(list(rows))
