"""Which parameters a summary or a plot shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from gramian._base.named import lacks
from gramian._formulas.term_columns import TermColumns, terms_of
from gramian._inference.estimate import Estimate

# Each is the name of a parameter or of a term; or else a regular expression to search names for.
Patterns: TypeAlias = str | Sequence[str] | None

MOST_LEVELS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Selection:
    shown: list[int]  # Places among the parameters.
    folded: list[TermColumns]  # Categories of many levels, each to be given one line.
    terms: list[TermColumns]  # All of the model's.


def select(estimate: Estimate, keep: Patterns, drop: Patterns) -> Selection:
    """What `keep` names is never folded."""
    names, terms = estimate.names, terms_of(estimate.schema, estimate.intercept)
    shown = set(range(len(names))) if keep is None else _matches("keep", keep, names, terms)
    if drop is not None:
        shown -= _matches("drop", drop, names, terms)
    large = (x for x in terms if keep is None and x.levels > MOST_LEVELS_SHOWN)
    folded = [term for term in large if shown.intersection(term.columns)]
    shown.difference_update(*(term.columns for term in folded))
    return Selection(sorted(shown), folded, terms)


def _matches(
    keyword: str, patterns: Patterns, names: Sequence[str], terms: Sequence[TermColumns]
) -> set[int]:
    found = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns or ():
        if not isinstance(pattern, str):
            raise TypeError(f"{keyword} takes names or regular expressions, not {pattern!r}")
        packed = pattern.replace(" ", "")
        places = [j for j, name in enumerate(names) if name.replace(" ", "") == packed]
        places += [j for x in terms if x.name.replace(" ", "") == packed for j in x.columns]
        if not (places := places or _searched(pattern, names)):
            raise ValueError(f"{keyword} matches no term: {lacks(names, pattern)}")
        found.update(places)
    return found


def _searched(pattern: str, names: Sequence[str]) -> list[int]:
    """A part of a name, such as `C(city)[T.N`, need not be a valid expression."""
    if places := [j for j, name in enumerate(names) if "[" in pattern and pattern in name]:
        return places
    try:
        search = re.compile(pattern).search
    except re.error:
        search = re.compile(re.escape(pattern)).search
    return [j for j, name in enumerate(names) if search(name)]
