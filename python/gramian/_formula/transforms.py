"""Transforms that learn from the data, in a form that can learn a chunk at a time.

All rest on the recurrence of the polynomials that are orthogonal on the data (Stieltjes):
    P[0] = 1,   P[k+1] = (x - alpha[k]) P[k] - norms2[k] / norms2[k-1] P[k-1],
    alpha[k] = sum(x P[k]²) / norms2[k],   norms2[k] = sum(P[k]²).
So alpha[0] is the mean, and norms2[1] the centred sum of squares. Missing values are passed over.
The core's moments give those two in one pass, which is all that `center` and `scale` need.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import formula as core
from gramian._options import check_integer
from gramian._types import Floats

State: TypeAlias = dict[str, Any]
Sums: TypeAlias = _core.Moments | Floats  # Those of two chunks add up.
MAX_DEGREE = 50
_LEAST_SQUARES = 1e-270  # Below this, the core's sum of squares may have underflowed.
_OUT_OF_RANGE = "its values are too large or too small: bring them to between 1e-100 and 1e100"


class Basis(np.ndarray[Any, Any]):
    """A matrix whose columns are numbered from 1."""


def center(x: Any, *, _state: State) -> Any:
    return x - _state["alpha"][0]


def scale(x: Any, center: Any = True, scale: Any = True, ddof: float = 1, *, _state: State) -> Any:
    mean, (rows, squares) = _state["alpha"][0], _state["norms2"]
    centre = mean if center is True else float(center)
    if scale is True:
        if 0 < squares < _LEAST_SQUARES:
            raise ValueError(_OUT_OF_RANGE)
        variance = (squares + rows * (mean - centre) ** 2) / max(rows - ddof, 1)
        scale = math.sqrt(variance)
    x = x - centre
    x /= scale or 1
    return x


def standardize(
    x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, *, _state: State
) -> Any:
    return scale(x, center, rescale, ddof, _state=_state)


def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: State) -> Any:
    check_integer("the degree", degree, 1, MAX_DEGREE)
    x = one_column(x)
    if raw:
        return np.array([x ** float(k + 1) for k in range(degree)]).T
    if not all(map(math.isfinite, _state["alpha"][:-1] + _state["norms2"])):
        raise ValueError(f"a polynomial of degree {degree} overflows: bring x nearer to 1 in size")
    if min(_state["norms2"]) <= 0:
        cause = "needs more distinct values, or x nearer to 1 in size"
        raise ValueError(f"a polynomial of degree {degree} {cause}")
    return core.polynomials(*_recurrence(x, _state), degree).T.view(Basis)


STREAMED: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (center, scale, standardize, poly)
}


def passes_needed(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> int:
    """For a call with these arguments after x."""
    if name != "poly":
        return 1
    given = dict(zip(("degree", "raw"), arguments, strict=False)) | keywords
    degree = check_integer("the degree", given.get("degree", 1), 1, MAX_DEGREE)
    return 0 if given.get("raw") else degree + 1


def next_sums(values: Any, state: State, threads: int) -> Sums:
    """A chunk's moments; or later its share of norms2[k] and of sum((x - alpha[0]) P[k]²)."""
    x = one_column(values)
    if not state["alpha"]:
        return _moments(x, threads)
    return core.polynomial_sums(*_recurrence(x, state), threads)


def _moments(x: NDArray[Any], threads: int) -> _core.Moments:
    try:
        return _core.Moments(_core.Data(x, None, None, True, None), threads)
    except _core.BadValue as fault:
        if fault.args[0] != "infinite" or (finite := np.isfinite(x)).all():
            raise ValueError(_OUT_OF_RANGE) from None
    return _moments(x[finite], threads)  # The fit will report infinity, with its row.


def one_column(values: Any) -> NDArray[Any]:
    x = np.asarray(values)
    if x.dtype.kind not in "fiub" or x.ndim != 1:
        raise TypeError(f"it takes one column of numbers, not of {x.dtype}")
    return x


def _recurrence(x: NDArray[Any], state: State) -> tuple[Floats, list[float], list[float]]:
    """x, alpha and norms2 for the core. Long integers are rounded only once shifted."""
    alpha = state["alpha"]
    if x.dtype != np.float64:
        x, alpha = (x - np.float64(alpha[0])).astype(np.float64), [a - alpha[0] for a in alpha]
    return x if x.flags.aligned else x.copy(), alpha, state["norms2"]


def learn(name: str, state: State, sums: Sums) -> None:
    """Take the next step of the recurrence, with the sums over all chunks."""
    if isinstance(sums, _core.Moments):
        state["alpha"].append(sums.mean().item())
        state["norms2"].append(sums.weight)
        if name in ("scale", "standardize"):
            state["norms2"].append(sums.cross().item())
        return
    norm, moment = sums.tolist()
    state["alpha"].append(state["alpha"][0] + (moment / norm if norm else 0.0))
    state["norms2"].append(norm)
