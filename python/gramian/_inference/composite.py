"""Covariances that are put together from sums by cluster: in several ways, or over time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.types import Floats
from gramian._core.inference import times_transpose
from gramian._core.sandwich import Sandwich
from gramian._data import Source
from gramian._data.keys import code_column
from gramian._inference.clusters import ClusterPass, Ways, settled
from gramian._inference.keyed_sums import KeyColumns, KeyedSums, union

Arrays: TypeAlias = dict[str, Any]  # The fields of Covariance in inference/covariance.hpp.

_ROUNDING = 1e-11  # An eigenvalue within this fraction of the parts' traces may be a zero.


def in_several_ways(
    solution: _core.Solution, scores: ClusterPass, sums: Mapping[Ways, KeyedSums], source: Source
) -> tuple[Arrays, dict[str, Any]]:
    """After Cameron, Gelbach and Miller (2011), and the fields that describe it.

    Each pair of rows that share a cluster counts once if the middles of odd intersections are added
    and those of even ones subtracted.
    """
    alone, middles = [], []
    for ways, keyed in sums.items():
        if len(ways) == 1:
            arrays = settled(replace(scores, ways=ways), keyed, source)[0]
            alone.append(arrays)
        else:
            arrays = keyed.sums.finish(scores.whitening, None, scores.threads)[0]
        sign = 1 if len(ways) % 2 else -1
        middles.append([sign * middle["shared"] for middle in arrays["middles"]])
    total = _with_all_blind(alone)
    blind = total["blind"]["shared"]
    by_target = [_semidefinite(parts, blind) for parts in zip(*middles, strict=True)]
    total = _with_middles(total, [middle for middle, _ in by_target], solution, scores)
    counts = tuple(arrays["clusters"] for arrays in alone)
    about = {"ways": counts, "clipped": any(clipped for _, clipped in by_target)}
    return total | {"clusters": min(counts)}, about


def _with_all_blind(alone: Sequence[Arrays]) -> Arrays:
    errors = np.sum([arrays["errors"] for arrays in alone], axis=0)  # Only the NaNs matter.
    total: Arrays = alone[0] | {"errors": errors}
    if blind := [x["blind"]["shared"] for x in alone if len(x["blind"]["shared"])]:
        total["blind"] = total["blind"] | {"shared": sum(blind)}
    return total


def _semidefinite(parts: Sequence[Floats], blind: Floats) -> tuple[Floats, bool]:
    """Their sum without its negative eigenvalues, and whether it had any.

    The coordinates are whitened, so that no column's units or offset matter. Blind directions are
    taken out first: what a middle holds there means nothing, and clipping would spread it.
    """
    middle = np.sum(parts, axis=0)
    if not np.isfinite(middle).all():
        return middle, False
    if len(blind):
        values, vectors = np.linalg.eigh(blind)
        seen = vectors[:, values < 1e-8]
        middle = seen @ (seen.T @ middle @ seen) @ seen.T
    values, vectors = np.linalg.eigh(middle)
    if values[0] >= -_ROUNDING * sum(abs(np.trace(part)) for part in parts):
        return middle, False
    return (vectors * np.maximum(values, 0)) @ vectors.T, True


def over_time(
    solution: _core.Solution,
    scores: ClusterPass,
    keyed: KeyedSums,
    source: Source,
    lags: int,
    by_row: bool,
) -> tuple[Arrays, dict[str, Any]]:
    """Newey and West's within each unit; without units, Driscoll and Kraay's (1998).

    The pass is whitened, and its last way is the time.
    With `by_row`, no two rows may share a cluster.
    """
    in_panel = len(keyed.keys) > 1
    sums, steps, periods = _in_order(keyed, lags, scores.threads)
    if lags >= periods:
        raise ValueError(f"lags must be fewer than the {periods:,} periods, not {lags}")
    if by_row and len(steps) < solution.moments.rows:
        keys, advice = ("panel and time", "") if in_panel else ("time", "add panel=, or ")
        raise ValueError(f'some rows have the same {keys}: {advice}use cov="DK"')
    arrays = _with_middles(
        settled(scores, keyed, source)[0], sums.lagged(steps, lags), solution, scores
    )
    return arrays | {"clusters": 0}, {"periods": periods, "in_panel": in_panel}


def _in_order(keyed: KeyedSums, lags: int, threads: int) -> tuple[Sandwich, NDArray[np.int64], int]:
    """The sums by unit and time, each one's distance from the last, and the number of periods."""
    *unit, time = keyed.keys
    keys, sums = (*unit, _as_times(time)), keyed.sums
    steps, periods = _steps(keys, sums.counted(), lags, threads)
    if steps.min() <= 0:  # Categories and text have an order of their own.
        keys, (places,) = union([keys], threads)
        sums = Sandwich.joined([sums], [places], len(keys[0]))
        steps, periods = _steps(keys, sums.counted(), lags, threads)
    return sums, steps, periods


def _steps(
    keys: KeyColumns, counted: NDArray[np.bool_], lags: int, threads: int
) -> tuple[NDArray[np.int64], int]:
    """The periods are the distinct times of the rows that count."""
    *unit, time = keys if counted.all() else (column[counted] for column in keys)
    periods = code_column(time, None, "time", threads).coder
    codes, steps = periods.codes(threads), np.full(len(time), lags + 1, np.int64)
    same_unit = unit[0][1:] == unit[0][:-1] if unit else True
    np.subtract(codes[1:], codes[:-1], out=steps[1:], where=same_unit)
    return steps, periods.count


def _as_times(keys: NDArray[Any]) -> NDArray[Any]:
    """Text would sort as "1", "10", "2"."""
    if not isinstance(keys[0], str | bytes):
        return keys
    try:
        return keys.astype("datetime64")
    except ValueError:
        raise TypeError(
            f"time must be numbers or dates, but holds text such as {keys[0]!r}"
        ) from None


def _with_middles(
    arrays: Arrays, middles: Sequence[Floats], solution: _core.Solution, scores: ClusterPass
) -> Arrays:
    """With the errors and correlations of other middles. An error that was NaN stays so."""
    root = np.nan_to_num(solution.covariance_root())
    sizes = np.abs(root).max(axis=1, initial=np.finfo(float).tiny)
    root /= sizes[:, None]
    errors, correlations = [], []
    for middle, sigma in zip(middles, scores.whitening.sigma(), strict=True):
        inner = times_transpose(times_transpose(root, middle, scores.threads), root, scores.threads)
        spreads = np.sqrt(np.maximum(np.diag(inner), 0))
        gains = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 0)
        errors.append(spreads * sizes * sigma)
        correlations.append((inner + inner.T) / 2 * np.outer(gains, gains))
    return arrays | {
        "errors": np.where(np.isnan(arrays["errors"]), np.nan, errors),
        "middles": [arrays["middles"][0] | {"shared": middle} for middle in middles],
        "correlations": correlations,
    }
