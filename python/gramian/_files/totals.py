"""Recognises the row of totals that a spreadsheet puts below its data."""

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
_FEW_ROWS, _MANY_ROWS = 3, 20  # Of few rows, a sum is often met by chance.
_ROUNDED, _EXACT = 1e-3, 1e-9  # How near a total is to the sum.

LastRow = Literal["data", "totals", "doubtful"]
Sums = dict[int, float]  # by the column's position in the file


def column_sums(columns: Iterable[tuple[int, pa.Array]], start: Sums | None = None) -> Sums:
    sums = defaultdict(float, start or {})
    for index, values in columns:
        sums[index] += pc.sum(values.cast(pa.float64(), safe=False)).as_py() or 0
    return dict(sums)


def judge_last_row(
    cells: list[str], rows: int, sums: Sums, more_sums: Callable[[list[int]], Sums], layout: Layout
) -> LastRow:
    """Whether a file's last row holds the sums of the `rows` above it.

    It is doubtful if it is labelled as a total, and only some of its numbers are sums.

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

    def agree(sums: Sums, tolerance: float) -> list[bool]:
        return [math.isclose(numbers[j], sums[j], rel_tol=tolerance) for j in numbers.keys() & sums]

    if not named and not all(agree(sums, _ROUNDED)):
        return "data"
    if not named and rows <= _FEW_ROWS and all(_counts_on(layout, j) for j in numbers):
        return "data"
    # Without a label of its own, a row needs exact sums of more rows.
    has_label = any(sum(row[j] == cells[j] for row in layout.sample) <= 1 for j in labels)
    tolerance, least_rows = (_ROUNDED, 2) if has_label else (_EXACT, _FEW_ROWS + 1)
    agreed = agree(sums, tolerance)
    if rows < least_rows or not any(numbers.values()):
        return "data"
    if named and rows > _MANY_ROWS and any(agreed):  # Other columns may hold means.
        return "totals"
    others = [j for j in numbers if j not in sums]
    if others and all(agreed) and (agreed or rows <= len(layout.sample) or named):
        agreed = agree(sums | more_sums(others), tolerance)
    if agreed and all(agreed):
        return "totals"
    return "doubtful" if named and rows > _FEW_ROWS and any(agreed) else "data"


def _counts_on(layout: Layout, index: int) -> bool:
    """Whether a column goes up in equal steps: in 1, 2, 3 the last is a sum by chance."""
    numbers = [_number(row[index], layout.mark) for row in layout.sample]
    return len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1


def _number(cell: str, mark: str | None) -> float:
    digits = re.sub(r"[.'\s]" if mark == "," else r"[,'\s]", "", cell)
    with suppress(ValueError):
        return float(digits.replace(",", ".").replace("−", "-"))
    return math.nan
