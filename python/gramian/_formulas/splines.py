"""Regression splines, with formulaic's arguments, columns and states.

Their knots are quantiles, so they learn from all the rows at once. After that they are row-wise.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.options import MAX_DEGREE, check_choice, check_integer
from gramian._base.types import Floats
from gramian._core import formula as core
from gramian._formulas.transforms import Learned, one_column

_EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")
_BLOCK_ROWS = 1 << 14


def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: Any = "raise",
    *,
    _state: Learned,
    _rows: int | None = None,
) -> dict[int, Floats]:
    """B-splines. It learns from all of x, and is computed for its first `_rows`."""
    x, rule = one_column(x), _rule(extrapolation)
    degree, first = check_integer("the degree", degree, 0, MAX_DEGREE), int(not include_intercept)
    if "knots" not in _state:
        values, lower, upper = _sorted(x, df, knots, lower_bound, upper_bound)
        inner = sorted(() if knots is None else knots)
        if df:
            count = check_integer("df", df, degree + 1 - first, _core.MAX_COLUMNS) + first - degree
            values = values if rule == "extend" else _between(values, lower, upper)
            inner = _quantiles(values, np.linspace(0, 1, count + 1)[1:-1])
        knots = np.pad([lower, *inner, upper], degree, "edge").tolist()
        _state.update(lower_bound=lower, upper_bound=upper, knots=knots)
    basis = _columns(lambda x, knots: core.b_splines(x, knots, degree), x[:_rows], rule, _state)
    return dict(enumerate(basis[first:], first))


def cr(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
    cyclic: bool = False,
    extrapolation: Any = "extend",
    *,
    _state: Learned,
    _rows: int | None = None,
) -> dict[int, Floats]:
    """Natural or cyclic cubic splines, each 1 at one knot and 0 at the others (Wood, 2006)."""
    x, rule = one_column(x), _rule(extrapolation)
    if "knots" not in _state:
        values, lower, upper = _sorted(x, df, knots, lower_bound, upper_bound)
        if centred := isinstance(constraints, str):
            check_choice("constraints", constraints, ("center",))
        fixed = 0 if constraints is None else len(constraints := np.atleast_2d(constraints))
        if df is not None:
            df = check_integer("df", df, 1 if cyclic or fixed else 2, _core.MAX_COLUMNS)
            percents = np.linspace(0, 100, df + fixed + cyclic)[1:-1]
            knots = _quantiles(_distinct(_between(values, lower, upper)), percents / 100)
        elif knots is None:
            raise ValueError("it needs df or knots")
        knots = np.concatenate([[lower], np.unique(knots), [upper]])
        if not np.all(np.diff(knots) > 0):
            raise ValueError(f"its knots must be distinct, and between {lower} and {upper}")
        state = {"lower_bound": lower, "upper_bound": upper, "knots": knots.tolist()}
        if centred:
            values = _between(values, lower, upper) if rule == "na" else values
            free, moved = partial(_cubics, cyclic, None), "extend" if rule == "zero" else rule
            blocks = np.split(values, range(_BLOCK_ROWS, len(values), _BLOCK_ROWS))
            total = sum(_columns(free, block, moved, state).sum(axis=1) for block in blocks)
            constraints = np.atleast_2d(total) / len(values)
        if fixed and constraints.shape != (fixed, len(knots) - cyclic):
            raise ValueError(f"its constraints need {len(knots) - cyclic} columns")
        _state.update(state, constraints=constraints, cyclic=cyclic)
    cubics = partial(_cubics, _state["cyclic"], _state["constraints"])
    return dict(enumerate(_columns(cubics, x[:_rows], rule, _state), 1))


SPLINES: dict[str, Callable[..., Any]] = {"bs": bs, "cr": cr, "cs": cr}
SPLINES["cc"] = partial(cr, cyclic=True)


def _rule(extrapolation: Any) -> str:
    rule: str = getattr(extrapolation, "value", extrapolation)
    check_choice("extrapolation", rule, _EXTRAPOLATIONS)
    return rule


def _sorted(
    x: NDArray[Any], df: int | None, knots: Any, lower: float | None, upper: float | None
) -> tuple[NDArray[Any], float, float]:
    """The finite values in order, and the bounds."""
    if df is not None and knots is not None:
        raise ValueError("it takes df or knots, not both")
    values = np.sort(x.astype(np.promote_types(x.dtype, np.float64), copy=False))
    values = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
    if len(values) == 0 and (lower is None or upper is None):
        raise ValueError("it has no values to take its bounds from")
    lower = float(values[0]) if lower is None else lower
    upper = float(values[-1]) if upper is None else upper
    if not -np.inf < lower <= upper < np.inf:
        raise ValueError(f"its bounds must be finite and in order, but are {lower} and {upper}")
    return values, lower, upper


def _between(values: NDArray[Any], lower: float, upper: float) -> NDArray[Any]:
    return values[values.searchsorted(lower) : values.searchsorted(upper, "right")]


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    repeats = values[1:] == values[:-1]
    return values[np.append(True, ~repeats)] if repeats.any() else values


def _quantiles(values: NDArray[Any], shares: Floats) -> list[Any]:
    """Those of np.quantile, which takes longer than a sort and cannot be told of one."""
    if len(shares) and not len(values):
        raise ValueError("it has no values within its bounds to place knots at")
    parts, places = np.modf(shares * (len(values) - 1))
    left, right = (values.take(places.astype(np.intp) + k, mode="clip") for k in (0, 1))
    gaps = right - left
    return list(np.where(parts < 0.5, left + gaps * parts, right - gaps * (1 - parts)))


def _columns(
    basis: Callable[[Floats, Floats], Floats], x: NDArray[Any], rule: str, state: Learned
) -> Floats:
    """A row for each function of the basis, with `rule` for the values beyond the bounds."""
    lower, upper, zeros = float(state["lower_bound"]), float(state["upper_bound"]), None
    least, most = np.fmin.reduce(x, initial=lower), np.fmax.reduce(x, initial=upper)
    if least < lower or most > upper:
        outside = (x < lower) | (x > upper)
        if rule in ("raise", "extend") and np.isinf([least, most]).any():
            raise ValueError("a value is infinite, which cannot be fitted")
        if rule == "raise":
            raise ValueError(
                f"{x[outside][0]} is beyond its bounds, {lower} and {upper}; "
                'pass extrapolation="extend", "clip", "zero" or "na"'
            )
        zeros = outside if rule == "zero" else None
        if rule != "extend":
            x = np.where(outside, np.nan, x) if rule == "na" else x.clip(lower, upper)
    knots = np.array(state["knots"])
    if x.itemsize > 8:  # Long integers are rounded only once shifted.
        x, knots = x - lower, knots - lower
    columns = basis(np.require(x, np.float64, ["A", "C"]), knots.astype(np.float64))
    if zeros is not None:
        columns[:, zeros] = 0
    return columns


def _cubics(cyclic: bool, constraints: Floats | None, x: Floats, knots: Floats) -> Floats:
    """The second derivatives at the knots are those that make the first ones continuous."""
    count, gaps = len(knots) - cyclic, np.diff(knots)
    gaps = gaps if cyclic else np.append(gaps, 1)  # It joins the ends, whose rows are not used.
    left, right = np.zeros((2, count, count))
    for i in range(count):
        before, after = gaps[i - 1], gaps[i]
        left[i, i], right[i, i] = (before + after) / 3, -1 / before - 1 / after
        left[i, i - 1] = left[i - 1, i] = before / 6
        right[i, i - 1] = right[i - 1, i] = 1 / before
    values, bends, free = np.eye(count), np.zeros((count, count)), slice(1, -1)
    if cyclic:
        free, start, end = slice(None), knots[0], knots[-1]
        if (outside := (x < start) | (x > end)).any():
            x = np.where(outside, start + (x - start) % (end - start), x)
    bends[free] = np.linalg.solve(left[free, free], right[free])
    if constraints is not None:
        values = np.linalg.qr(constraints.T, "complete").Q[:, len(constraints) :]
        bends = bends @ values
    rows = np.arange(len(knots)) % count
    return core.cubic_splines(x, knots, values[rows], bends[rows])
