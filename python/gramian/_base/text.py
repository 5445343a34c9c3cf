"""Numbers, names and fitted equations as text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def equation(target: str, terms: Sequence[str], values: Iterable[float], more: int = 0) -> str:
    """As in `y = 1.5 + 2 a - 0.25 b`. The constant's term is "". `more` were left out."""
    text = ""
    for term, value in zip(terms, values, strict=True):
        sign = (" - " if value < 0 else " + ") if text else "-" * int(value < 0)
        text += f"{sign}{abs(value):.6g} {term}".rstrip()
    if more:
        text += f"{' + ' * bool(text)}... ({more} more)"
    return printable(f"{target} = {text or 0}")


def number(value: float, digits: int = 6, room: int = 11) -> str:
    """To so many significant digits, or as many as fit in `room` characters."""
    while len(text := f"{value:#.{digits}g}".replace(".e", "e").rstrip(".")) > room and digits > 1:
        digits -= 1
    return "0" if value == 0 else text


def count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) and value < 1e15 else number(value)


def printable(text: str) -> str:
    """With control characters, which a terminal would obey, written as escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def json_safe(values: Any) -> Any:
    """A number or an array as Python's numbers and lists, with None for NaN and infinity."""
    array = np.asarray(values)
    if array.dtype.kind == "f":
        array = np.where(np.isfinite(array), array.astype(object), np.array(None))
    return array.tolist()
