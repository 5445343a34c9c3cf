"""Whether code gives a row a value that depends on which other rows are there.

`a - a.min()` does, and would mean something else on new data. `lag(a)` only lacks a value where its
neighbours are absent. Syntax cannot tell for a function of the caller's, so excerpts are tried.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gramian._errors import require
from gramian._formula.operands import Parts

_NEIGHBOURS = 16


def depends_on_others(
    whole: Parts, operands: Sequence[Any], excerpt: Callable[[int, int], Parts]
) -> bool:
    """`excerpt` computes, from the rows of a range alone, what `whole` is for all."""
    pandas = require("pandas", "tables")
    whole = {field: pandas.Series(part, copy=False) for field, part in whole.items()}
    for begin, end in _ranges(next(iter(whole.values())), operands):
        try:
            alone = excerpt(begin, end)
            pairs = [(pandas.Series(alone[field]), x.iloc[begin:end]) for field, x in whole.items()]
        except (ValueError, KeyError):
            return True
        if not all(_agree(*pair) for pair in pairs):
            return True
    return False


def _ranges(result: Any, operands: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The rows where a statistic of the column would show most: the extremes, and a gap."""
    rows, present = len(result), result.notna().to_numpy()
    if not present.any():
        return
    ranks = result if result.dtype.kind in "fiub" else type(result)(result.factorize()[0])
    ranks = ranks if present.all() else ranks.astype(float).mask(~present)
    telling = [ranks.argmax(), ranks.argmin()]
    yield from ((row, row + 1) for row in telling)
    telling += [gaps.argmax() for x in operands if (gaps := x.isna()).any()]
    yield from ((max(row - _NEIGHBOURS, 0), min(row + _NEIGHBOURS, rows)) for row in telling)
    yield rows // 2, rows


def _agree(alone: Any, among: Any) -> bool:
    present = alone.notna().to_numpy()
    alone, among = alone[present], among[present]
    if among.isna().any():
        return False
    if alone.dtype.kind == among.dtype.kind == "f":  # A moving sum rounds as it goes.
        a, b = (np.asarray(series, np.float64) for series in (alone, among))
        return bool(np.allclose(a, b, rtol=1e-10, atol=1e-13 * np.abs(b).max(initial=0)))
    return bool(np.array_equal(alone.to_numpy(), among.to_numpy()))


def fingerprint(operands: Sequence[Any]) -> int:
    pandas = require("pandas", "tables")
    plain = {j: x.astype(float) if x.dtype.kind == "f" else x for j, x in enumerate(operands)}
    return int(pandas.util.hash_pandas_object(pandas.DataFrame(plain)).sum())
