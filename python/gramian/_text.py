"""Fitted equations as text."""

from collections.abc import Iterable, Sequence


def equation(target: str, terms: Sequence[str], values: Iterable[float], most: int = 8) -> str:
    """As in `y = 1.5 + 2 a - 0.25 b`. The constant's term is "". Past `most` terms it is cut."""
    text = ""
    for term, value in zip(terms[:most], values, strict=False):
        sign = (" - " if value < 0 else " + ") if text else "-" * int(value < 0)
        text += f"{sign}{abs(value):.6g} {term}".rstrip()
    if len(terms) > most:
        text += f" + ... ({len(terms) - most} more)"
    return f"{target} = {text or 0}"
