"""The penalties that a path tries by default."""

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core.penalties import zeroing_lasso
from gramian._models.penalties.path import Mixture

# The lightest penalty moves an effect by no more than about this many of its standard errors.
_LEAST_SHIFT = 0.25
# An exact fit is taken to have residuals of this share of y.
_LEAST_NOISE = 1e-10


def grid(
    moments: _core.Moments, intercept: bool, mixture: Mixture, count: int, threads: int
) -> Floats:
    """From a penalty that leaves nothing of the fit, down to one that takes nothing from it.

    A fixed ratio of the two would end too soon where one term, unit or offset dwarfs the others.
    """
    l1_ratio, positive, standardize = mixture
    zeroing = zeroing_lasso(moments, intercept, positive, standardize)
    squares = moments.squares()[: moments.terms]
    squares = squares[squares > 0]
    if standardize or not len(squares):
        squares = np.array([moments.weight])
    reach = 1e-4 if moments.rows > moments.terms else 1e-2
    # For a lone column of the sum of squares s, a ridge r takes r / (r + s) of its effect, and a
    # lasso l takes l / (2 * sqrt(s)) from it.
    if l1_ratio == 0:
        top, ends = 1e3 * squares.max(), [1e-2 * reach * squares.min()]
    else:
        top = (zeroing or 1.0) / l1_ratio
        ends = [reach * top]
    size, shift = _size_and_shift(moments, intercept, threads)
    if l1_ratio > 0 and shift:
        ends.append(2 * shift * np.sqrt(squares.min()) / l1_ratio)
    if l1_ratio < 1 and shift:
        ends.append(min(reach, shift / size) * squares.min() / (1 - l1_ratio))
    return np.geomspace(top, min(ends), count)


def _size_and_shift(moments: _core.Moments, intercept: bool, threads: int) -> tuple[float, float]:
    """The norm of what there is to explain, and that of an effect too small to matter."""
    spread = np.sqrt(moments.squares()[-1])
    size = spread if intercept else np.hypot(spread, np.sqrt(moments.weight) * moments.mean()[-1])
    if moments.rows <= moments.terms + intercept:  # Nothing is left to show the noise.
        return size, 1e-2 * spread
    plain = _core.Solution(moments, intercept, 0, False, None, None, threads)
    noise = np.sqrt(plain.ssr(True) / (moments.rows - plain.rank))
    return size, _LEAST_SHIFT * max(noise, _LEAST_NOISE * spread)
