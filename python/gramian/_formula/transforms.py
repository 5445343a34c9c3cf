"""Transforms that learn from the data, in a form that can learn a chunk at a time.

All rest on the recurrence of the polynomials that are orthogonal on the data (Stieltjes):
    P[0] = 1,   P[k+1] = (x - alpha[k]) P[k] - norms2[k] / norms2[k-1] P[k-1],
    alpha[k] = sum(x P[k]²) / norms2[k],   norms2[k] = sum(P[k]²).
So alpha[0] is the mean, and norms2[1] the centred sum of squares. Missing values are passed over.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from gramian._errors import require
from gramian._options import check_integer
from gramian._types import Floats

State: TypeAlias = dict[str, Any]
_MAX_DEGREE = 50


def center(x: Any, *, _state: State) -> Any:
    return x - _state["alpha"][0]


def scale(x: Any, center: Any = True, scale: Any = True, ddof: float = 1, *, _state: State) -> Any:
    mean, (rows, squares) = _state["alpha"][0], _state["norms2"]
    centre = mean if center is True else float(center)
    if scale is True:
        variance = (squares + rows * (mean - centre) ** 2) / max(rows - ddof, 1)
        scale = np.sqrt(variance)
    return (x - centre) / (scale or 1)


def standardize(
    x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, *, _state: State
) -> Any:
    return scale(x, center, rescale, ddof, _state=_state)


def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: State) -> Any:
    check_integer("the degree", degree, 1, _MAX_DEGREE)
    if not raw and min(_state["norms2"]) <= 0:
        raise ValueError(f"a polynomial of degree {degree} needs more distinct values")
    return require("formulaic.transforms", "tables").poly(x, degree, raw, _state=_state)


STREAMED: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (center, scale, standardize, poly)
}


def passes_needed(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> int:
    """For a call with these arguments after x."""
    if name != "poly":
        return 1 if name == "center" else 2
    given = dict(zip(("degree", "raw"), arguments, strict=False)) | keywords
    degree = check_integer("the degree", given.get("degree", 1), 1, _MAX_DEGREE)
    return 0 if given.get("raw") else degree + 1


def next_sums(values: Any, state: State) -> Floats:
    """A chunk's share of norms2[k] and of sum((x - alpha[0]) P[k]²), for the next k."""
    x = np.asarray(values)
    if x.dtype.kind not in "fiub" or x.ndim != 1:
        raise TypeError(f"it takes one column of numbers, not of {x.dtype}")
    x = x[np.isfinite(x)].astype(np.float64)
    alpha, norms2 = state["alpha"], state["norms2"]
    earlier, latest = np.zeros_like(x), np.ones_like(x)
    for k, shift in enumerate(alpha):
        ratio = norms2[k] / norms2[k - 1] if k and norms2[k - 1] else 0
        earlier, latest = latest, (x - shift) * latest - ratio * earlier
    squares = latest * latest
    return np.array([squares.sum(), (squares * (x - alpha[0] if alpha else x)).sum()])


def learn(state: State, sums: Floats) -> None:
    """Take the next step of the recurrence, with the sums over all chunks."""
    norm, moment = sums.tolist()
    state["alpha"].append(sum(state["alpha"][:1]) + (moment / norm if norm else 0.0))
    state["norms2"].append(norm)
