"""Recognises the row of totals that a spreadsheet puts below its data."""

import math
import re
from contextlib import suppress

from .cells import kind_of
from .layout import Layout, split_rows

_LABEL = re.compile(r"(?i)((grand )?total(s|e|es|en)?|totaal|sum(me|a)?|gesamt|итого|合计|合計):?")


def labelled_totals(block: bytes, sep: str) -> tuple[int, list[str]] | None:
    """Where the last row starts, and its cells, if the first that holds anything says "Total"."""
    for length in 1 << 8, 1 << 18:  # Stripping copies.
        tail = block[-length:]
        if kept := len(tail.rstrip(b"\r\n " + sep.encode())):
            break
    end = len(block) - len(tail) + kept
    start = block.rfind(b"\n", 0, end) + 1
    start = max(start, block.rfind(b"\r", start, end) + 1)
    line = block[start:end].decode(errors="replace")
    for _, cells in split_rows([line] if _LABEL.search(line) else [], sep, strict=False):
        if _LABEL.fullmatch(next(filter(None, cells))):
            return start, cells
    return None


def without_totals(block: bytes, layout: Layout) -> bytes:
    """The file's last block, less a last row that is labelled as totals and looks like them."""
    if found := labelled_totals(block, layout.sep):
        start, cells = found
        at, label = next((i, cell) for i, cell in enumerate(cells) if cell)
        rows = [row for row in layout.sample if at < len(row) and row[at] != label]
        above = list(zip(*rows, strict=True))
        if above and (kind_of(above[at]) != "text" or any(map(_is_sum, cells, above))):
            return block[:start]
    return block


def _is_sum(cell: str, sample: tuple[str, ...]) -> bool:
    """Whether the cell is the sample's sum or, as the sample may be only a part, far beyond it."""
    numbers = [x for x in map(_rough_value, sample) if x]
    if len(numbers) < 2 or not (total := _rough_value(cell)):
        return False
    is_far = len(numbers) > 20 and abs(total) > 10 * max(map(abs, numbers))
    return is_far or math.isclose(total, sum(numbers), rel_tol=1e-4)


def _rough_value(cell: str) -> float | None:
    with suppress(ValueError):
        return float(cell.replace(",", "."))
    return None
