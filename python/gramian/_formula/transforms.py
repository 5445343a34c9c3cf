"""Transforms that learn from the data, in a form that can learn a chunk at a time.

All rest on the recurrence of the polynomials that are orthogonal on the data (Stieltjes):
    P[0] = 1,   P[k+1] = (x - alpha[k]) P[k] - norms2[k] / norms2[k-1] P[k-1],
    alpha[k] = sum(x P[k]²) / norms2[k],   norms2[k] = sum(P[k]²).
So alpha[0] is the mean, and norms2[1] the centred sum of squares. Missing values are passed over.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._options import check_integer
from gramian._types import Floats

State: TypeAlias = dict[str, Any]
_MAX_DEGREE = 50
_BLOCK_ROWS = 1 << 15  # The recurrence's arrays stay in cache.


class Basis(np.ndarray[Any, Any]):
    """A matrix whose columns are numbered from 1."""


def center(x: Any, *, _state: State) -> Any:
    return x - _state["alpha"][0]


def scale(x: Any, center: Any = True, scale: Any = True, ddof: float = 1, *, _state: State) -> Any:
    mean, (rows, squares) = _state["alpha"][0], _state["norms2"]
    centre = mean if center is True else float(center)
    if scale is True:
        variance = (squares + rows * (mean - centre) ** 2) / max(rows - ddof, 1)
        scale = np.sqrt(variance)
    x = x - centre
    x /= scale or 1
    return x


def standardize(
    x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, *, _state: State
) -> Any:
    return scale(x, center, rescale, ddof, _state=_state)


def poly(x: Any, degree: int = 1, raw: bool = False, *, _state: State) -> Any:
    check_integer("the degree", degree, 1, _MAX_DEGREE)
    x = _one_column(x)
    if raw:
        return np.array([x ** float(k + 1) for k in range(degree)]).T
    if min(_state["norms2"]) <= 0:
        raise ValueError(f"a polynomial of degree {degree} needs more distinct values")
    basis, norms = np.empty((degree, len(x))), np.sqrt(_state["norms2"])
    with np.errstate(invalid="ignore"):  # An infinite x stays so in the first column.
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            for k, values in zip(range(degree), _polynomials(x[rows], _state), strict=False):
                np.divide(values, norms[k + 1], out=basis[k, rows])
    return basis.T.view(Basis)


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
    x, alpha, sums = _one_column(values), state["alpha"], []
    for start in range(0, len(x), _BLOCK_ROWS):
        block = x[start : start + _BLOCK_ROWS]
        if not (finite := np.isfinite(block)).all():
            block = block[finite]
        if not alpha:
            sums.append((len(block), block.sum(dtype=np.promote_types(x.dtype, float))))
            continue
        first, *others = _polynomials(block, state)
        squares = np.square(others[-1] if others else first)
        sums.append((squares.sum(), (squares * first).sum()))
    return np.asarray(np.reshape(sums, (-1, 2)).sum(axis=0), np.float64)


def _one_column(values: Any) -> NDArray[Any]:
    x = np.asarray(values)
    if x.dtype.kind not in "fiub" or x.ndim != 1:
        raise TypeError(f"it takes one column of numbers, not of {x.dtype}")
    return x


def _polynomials(x: NDArray[Any], state: State) -> Iterator[Floats]:
    """P[1], P[2], ... as far as they are known. Long integers are rounded only once shifted."""
    norms2 = state["norms2"]
    earlier: Any = 1.0
    latest: Any = 1.0
    for k, alpha in enumerate(state["alpha"]):
        following = (x - np.float64(alpha)).astype(np.float64, copy=False)
        if k:
            following *= latest
            following -= (norms2[k] / norms2[k - 1] if norms2[k - 1] else 0) * earlier
        earlier, latest = latest, following
        yield latest


def learn(state: State, sums: Floats) -> None:
    """Take the next step of the recurrence, with the sums over all chunks."""
    norm, moment = sums.tolist()
    state["alpha"].append(sum(state["alpha"][:1]) + (moment / norm if norm else 0.0))
    state["norms2"].append(norm)
