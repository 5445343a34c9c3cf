"""Transforms that learn from the data, in a form that can learn a chunk at a time.

All rest on the recurrence of the polynomials that are orthogonal on the data (Stieltjes):
    P[0] = 1,   P[k+1] = (x - alpha[k]) P[k] - norms2[k] / norms2[k-1] P[k-1],
    alpha[k] = sum(x P[k]²) / norms2[k],   norms2[k] = sum(P[k]²).
So alpha[0] is the mean, and norms2[1] the centred sum of squares. Those two are all that `center`
and `scale` need. Missing values are passed over; so is infinity, which the fit will report.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.options import MAX_DEGREE, check_integer
from gramian._base.types import Floats
from gramian._core import formula as core

Learned: TypeAlias = dict[str, Any]
Sums: TypeAlias = core.Orthogonal | int  # Those of two chunks add up.
_LEAST_SQUARES = 1e-270  # Below this, a sum of squares may have underflowed.
_LEAST_NORM = 1e-305
_OUT_OF_RANGE = "its values are too large or too small: bring them to between 1e-100 and 1e100"


class Basis(np.ndarray[Any, Any]):
    """A matrix whose columns are numbered from 1."""


def center(x: Any, *, _state: Learned) -> Any:
    return x - _state["alpha"][0]


def scale(
    x: Any, center: Any = True, scale: Any = True, ddof: float = 1, *, _state: Learned
) -> Any:
    mean, (rows, squares) = _state["alpha"][0], _state["norms2"]
    centre = mean if center is True else float(center)
    if scale is True:
        if squares != 0 and not _LEAST_SQUARES < squares < math.inf:
            raise ValueError(_OUT_OF_RANGE)
        variance = (squares + rows * (mean - centre) ** 2) / max(rows - ddof, 1)
        scale = math.sqrt(variance)
    x = x - centre
    x /= scale or 1
    return x


def standardize(
    x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, *, _state: Learned
) -> Any:
    return scale(x, center, rescale, ddof, _state=_state)


def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: Learned) -> Any:
    check_integer("the degree", degree, 1, MAX_DEGREE)
    x = one_column(x)
    if raw:
        return np.array([x ** float(k + 1) for k in range(degree)]).T
    if not all(map(math.isfinite, _state["alpha"][:-1] + _state["norms2"])):
        raise ValueError(f"a polynomial of degree {degree} overflows: bring x nearer to 1 in size")
    if min(_state["norms2"]) < _LEAST_NORM:
        cause = "needs more distinct values, or x nearer to 1 in size"
        raise ValueError(f"a polynomial of degree {degree} {cause}")
    alpha = _state["alpha"]
    shift = alpha[0] if x.itemsize > 8 else 0.0
    centres = [centre - shift for centre in alpha] if shift else alpha
    return core.polynomials(_shifted(x, shift), centres, _state["norms2"], degree).T.view(Basis)


STREAMED: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (center, scale, standardize, poly)
}


def sums_of(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any], threads: int) -> Sums:
    """What a call learns from a chunk; 0 if nothing."""
    x = one_column(arguments[0])
    degree = int(name != "center")
    if name == "poly":
        given = dict(zip(("degree", "raw"), arguments[1:], strict=False)) | keywords
        degree = check_integer("the degree", given.get("degree", 1), 1, MAX_DEGREE)
        if given.get("raw"):
            return 0
    shift = float(next(iter(x[np.isfinite(x)]), 0)) if x.itemsize > 8 else 0.0
    return core.Orthogonal(_shifted(x, shift), shift, degree + 1, threads)


def one_column(values: Any) -> NDArray[Any]:
    x = np.asarray(values)
    if x.dtype.kind not in "fiub":
        raise TypeError(f"it takes one column of numbers, not of {x.dtype}")
    if x.ndim == 0 or x.shape[1:] not in ((), (1,)):
        raise TypeError(f"it takes one column of numbers, not an array of shape {x.shape}")
    return x.reshape(len(x))


def _shifted(x: NDArray[Any], shift: float) -> Floats:
    """For the core. Long integers are rounded only once shifted."""
    x = (x - shift if shift else x).astype(np.float64, copy=False)
    return x if x.flags.aligned else x.copy()


def learn(name: str, state: Learned, sums: Sums) -> None:
    """From the sums over all chunks."""
    alpha: list[float] = []
    norms2: list[float] = []
    if isinstance(sums, core.Orthogonal):
        origin, steps = sums.parts()
        for centre, ratio in steps:
            alpha.append(origin + centre)
            norms2.append(ratio * norms2[-1] if norms2 else ratio)
    state.update(alpha=alpha if name == "poly" else alpha[:1], norms2=norms2)
