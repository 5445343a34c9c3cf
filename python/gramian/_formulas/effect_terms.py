"""The fixed effects that a formula lists after its bar."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gramian._core.absorb import MOST_SLOPES
from gramian._formulas.parts import split_formula, split_outside

_NAME = re.compile(r"`([^`]*)`|([\w.]+)")
_MARKED = re.compile(r"C\((.*)\)", re.DOTALL)
_WITH_SLOPES = re.compile(r"((?:`[^`]*`|[^\[`])*)\[(.*)\]", re.DOTALL)


class EffectTerm(NamedTuple):
    """An effect for each combination of the keys, and there a slope on each of some variables."""

    keys: tuple[str, ...]
    slopes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "^".join(self.keys)

    @property
    def component_names(self) -> list[str]:
        return [self.name, *(f"{self.name}[{slope}]" for slope in self.slopes)]


@lru_cache(maxsize=64)
def effects_in(formula: str) -> tuple[EffectTerm, ...]:
    """As in `y ~ x | firm^year + plant[t]`. Terms of the same keys become one."""
    if (text := split_formula(formula).effects) is None:
        return ()
    slopes_by_keys: dict[frozenset[str], tuple[tuple[str, ...], list[str]]] = {}
    for term in split_outside(text, "+"):
        match = _WITH_SLOPES.fullmatch(term)
        written, slopes = (match[1], split_outside(match[2], ",")) if match else (term, [])
        keys = tuple(dict.fromkeys(_column(x, term) for x in split_outside(written, "^")))
        _, found = slopes_by_keys.setdefault(frozenset(keys), (keys, []))
        found += [_column(slope, term) for slope in slopes]
    terms = [EffectTerm(k, tuple(dict.fromkeys(slopes))) for k, slopes in slopes_by_keys.values()]
    if any(len(term.slopes) > MOST_SLOPES for term in terms):
        raise ValueError(f"an effect takes at most {MOST_SLOPES} slopes")
    return tuple(terms)


def _column(text: str, term: str) -> str:
    if marked := _MARKED.fullmatch(text):
        text = marked[1].strip()
    if not (match := _NAME.fullmatch(text)):
        raise ValueError(
            f"cannot read the effect {term[:80]!r}: write a column's name, a^b for an effect of "
            "each pair, or a[t] for an effect and a slope on the column t"
        )
    return match[match.lastindex or 0]


def as_effect(category: str) -> str:
    """A category's text or its column's name, as it is written after the bar."""
    name = marked[1] if (marked := _MARKED.fullmatch(category)) else category
    return name if _NAME.fullmatch(name) else f"`{name}`"


def columns_of(terms: Sequence[EffectTerm]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in terms for name in term.keys + term.slopes))
