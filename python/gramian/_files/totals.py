"""Recognises the row of totals that a spreadsheet puts below its data."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from .cells import is_value
from .layout import Layout

_LABEL = re.compile(r"(?i)((grand )?total(s|e|es|en)?|totaal|sum(me|a)?|gesamt|итого|合计|合計):?")
_MANY_ROWS = 20
_ROUNDED, _EXACT = 1e-3, 1e-9  # How near a total is to the sum.

Sums = dict[int, float]  # by the column's position in the file


def column_sums(columns: Iterable[tuple[int, pa.Array]], start: Sums | None = None) -> Sums:
    sums = defaultdict(float, start or {})
    for index, values in columns:
        sums[index] += pc.sum(values.cast(pa.float64(), safe=False)).as_py() or 0
    return dict(sums)


def is_total(
    cells: list[str], rows: int, sums: Sums, more_sums: Callable[[list[int]], Sums], layout: Layout
) -> bool:
    """Whether a file's last row holds the sums of the `rows` above it.

    `sums` are those of the columns that were read. `more_sums` reads the file again for others,
    if it can, and is called only if the first ones agree.
    """
    missing = layout.options.missing
    numbers = {j: _number(x, layout.mark) for j, x in enumerate(cells) if x not in missing}
    numbers = {j: x for j, x in numbers.items() if math.isfinite(x) and j not in layout.asides}
    labels = [j for j, cell in enumerate(cells) if not is_value(cell)]
    named = [j for j in labels if _LABEL.fullmatch(cells[j])]
    if any(map(layout.holds_values, named)):  # "Total" is no number or date.
        return True

    def agree(sums: Sums, tolerance: float) -> list[bool]:
        return [math.isclose(numbers[j], sums[j], rel_tol=tolerance) for j in numbers.keys() & sums]

    if not named and not all(agree(sums, _ROUNDED)):
        return False
    if not named and rows <= 3 and all(_counts_on(layout, j) for j in numbers):
        return False
    # Without a label of its own, a row needs exact sums of more rows.
    has_label = any(sum(row[j] == cells[j] for row in layout.sample) <= 1 for j in labels)
    tolerance, least_rows = (_ROUNDED, 2) if has_label else (_EXACT, 4)
    agreed = agree(sums, tolerance)
    if named and rows > _MANY_ROWS and any(agreed):  # Other columns may hold means.
        return True
    if rows < least_rows or not all(agreed) or not any(numbers.values()):
        return False
    others = [j for j in numbers if j not in sums]
    if others and (agreed or rows <= len(layout.sample) or named):
        agreed = agree(sums | more_sums(others), tolerance)
    return bool(agreed) and all(agreed)


def _counts_on(layout: Layout, index: int) -> bool:
    """Whether a column goes up in equal steps: in 1, 2, 3 the last is a sum by chance."""
    numbers = [_number(row[index], layout.mark) for row in layout.sample]
    return len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1


def _number(cell: str, mark: str | None) -> float:
    digits = re.sub(r"[.'\s]" if mark == "," else r"[,'\s]", "", cell)
    with suppress(ValueError):
        return float(digits.replace(",", ".").replace("−", "-"))
    return math.nan
