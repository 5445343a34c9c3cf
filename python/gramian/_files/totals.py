"""Recognises the rows of totals and means that a spreadsheet puts below its data."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from .cells import is_value
from .layout import Layout

_LABEL = re.compile(r"(?i)((grand )?total(s|e|es|en)?|totaal|sum(me|a)?|gesamt|итого|合计|合計):?")
_MEAN = re.compile(r"(?i)(mean|average|avg\.?|mittelwert|durchschnitt|moyenne):?")
_STATISTIC = re.compile(r"(?i)(median|min(imum)?|max(imum)?|count|sd|std?\.? ?(dev\.?)?):?")
_FEW_ROWS, _MANY_ROWS = 3, 20  # Of few rows, a sum is often met by chance.
_COARSE, _ROUNDED, _EXACT = 1e-2, 1e-3, 1e-9  # How near a total is to the sum.

Verdict = Literal["data", "totals", "doubtful"]
Sums = dict[int, float]  # by the column's position in the file


def column_sums(columns: Iterable[tuple[int, pa.Array]], start: Sums | None = None) -> Sums:
    sums = defaultdict(float, start or {})
    for index, values in columns:
        sums[index] += pc.sum(values.cast(pa.float64(), safe=False)).as_py() or 0
    return dict(sums)


def is_labelled_as_summary(cells: list[str]) -> bool:
    return any(word.fullmatch(cell) for cell in cells for word in (_LABEL, _MEAN, _STATISTIC))


def judge_row(
    cells: list[str], rows: int, sums: Sums, more_sums: Callable[[list[int]], Sums], layout: Layout
) -> Verdict:
    """Whether a row at the end of a file sums up the `rows` above it.

    It is doubtful if it is labelled as a total, and only some of its numbers are sums or means.

    `sums` are those of the columns that were read. `more_sums` reads the file again for others,
    if it can, and is called only if the first ones agree.
    """
    missing = layout.options.missing
    numbers = {j: _number(x, layout.mark) for j, x in enumerate(cells) if x not in missing}
    numbers = {j: x for j, x in numbers.items() if math.isfinite(x) and j not in layout.asides}
    labels = [j for j, cell in enumerate(cells) if not is_value(cell)]
    named = [j for j in labels if _LABEL.fullmatch(cells[j])]
    if any(map(layout.holds_values, named)):  # "Total" is no number or date.
        return "totals"
    if rows < 2 or not any(numbers.values()):
        return "data"
    others = [j for j in numbers if j not in sums]

    def agree(sums: Sums, tolerance: float) -> list[bool]:
        return [math.isclose(numbers[j], sums[j], rel_tol=tolerance) for j in numbers.keys() & sums]

    if named:
        if rows > _MANY_ROWS and any(agree(sums, _ROUNDED)):
            return "totals"
        sums = sums | more_sums(others) if others else sums
        known = numbers.keys() & sums
        summed = {j for j in known if _is_rounded(numbers[j], sums[j])}
        averaged = {j for j in known if _is_rounded(numbers[j], sums[j] / rows)}
        if summed and summed | averaged == known:
            return "totals"
        return "doubtful" if rows > _FEW_ROWS and any(agree(sums, _ROUNDED)) else "data"
    if not all(agree(sums, _ROUNDED)) and not any(map(_MEAN.fullmatch, cells)):
        return "data"  # As nearly every row is, which spares a small file the sample.
    own_labels = [j for j in labels if sum(row[j] == cells[j] for row in layout.sample) <= 1]
    if rows > _FEW_ROWS and any(_MEAN.fullmatch(cells[j]) for j in own_labels):
        agreed = agree({j: total / rows for j, total in sums.items()}, _COARSE)
        return "totals" if agreed and all(agreed) else "data"
    # Without a label of its own, a row needs exact sums of more rows.
    if rows <= _FEW_ROWS and (not own_labels or all(_counts_on(layout, j) for j in numbers)):
        return "data"
    tolerance = _ROUNDED if own_labels else _EXACT
    agreed = agree(sums, tolerance)
    if others and all(agreed) and (agreed or rows <= len(layout.sample)):
        agreed = agree(sums | more_sums(others), tolerance)
    return "totals" if agreed and all(agreed) else "data"


def _is_rounded(written: float, exact: float) -> bool:
    """Whether `written` is `exact` to its own last decimal, or to a hundredth of its size."""
    decimals = len(f"{written:f}".rstrip("0").partition(".")[2])
    return math.isclose(written, exact, rel_tol=_COARSE, abs_tol=0.5 * 10**-decimals)


def _counts_on(layout: Layout, index: int) -> bool:
    """Whether a column goes up in equal steps: in 1, 2, 3 the last is a sum by chance."""
    numbers = [_number(row[index], layout.mark) for row in layout.sample]
    return len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1


def _number(cell: str, mark: str | None) -> float:
    digits = re.sub(r"[.'\s]" if mark == "," else r"[,'\s]", "", cell)
    with suppress(ValueError):
        return float(digits.replace(",", ".").replace("−", "-"))
    return math.nan
