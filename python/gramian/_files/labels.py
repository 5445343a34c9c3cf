"""Watches a text column as it streams by, for categories that nobody meant."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from gramian._errors import warn
from gramian._strays import NUMBER_LIKE, as_category

from .cells import stray_message
from .chunk import Column

_MAX_COMPARED = 10_000


class LabelWatch:
    """Refuses numbers among words, and labels that differ only as typing slips do.

    A column that the caller asked for as text may hold anything; a slip there is a warning.
    """

    def __init__(self, column: Column) -> None:
        self._column = column
        self._stray: str | None = None
        self._has_numbers = self._warned = False
        self._spellings: dict[str, str] = {}
        self._seen: set[str] = set()

    def check(self, cells: pl.Series, place: Callable[[int], str]) -> None:
        comparing = len(self._seen) < _MAX_COMPARED
        if self._column.as_text and not comparing:
            return
        labels = cells.drop_nulls().unique(maintain_order=True)

        def place_of(label: str) -> str:
            return place(cells.index_of(label) or 0)

        if not self._column.as_text:
            self._check_numbers(cells, labels, place_of)
        for label in labels.head(_MAX_COMPARED) if comparing else ():
            if label not in self._seen:
                self._compare(label, place_of)

    def _check_numbers(
        self, cells: pl.Series, labels: pl.Series, place_of: Callable[[str], str]
    ) -> None:
        numeric = labels.str.contains(f"^(?:{NUMBER_LIKE})$")
        if self._stray is None and not numeric.all():
            word = labels.filter(~numeric)[0]
            message = stray_message(replace(self._column, kind="number"), word)
            self._stray = f"{place_of(word)}: {message}"
        if numeric.any():
            rows = cells.is_in(labels.filter(numeric).implode()).sum()
            self._has_numbers |= 2 * numeric.sum() >= len(labels) or 2 * rows >= cells.count()
        if self._has_numbers and self._stray:
            raise ValueError(self._stray)

    def _compare(self, label: str, place_of: Callable[[str], str]) -> None:
        self._seen.add(label)
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(". ")
        first = self._spellings.setdefault(plain, label)
        if first == label or self._warned:
            return
        name = self._column.name
        message = f"{place_of(label)}: column {name!r} holds both {first!r} and {label!r}"
        if not self._column.as_text:
            raise ValueError(
                f"{message}; spell them alike, or write {as_category(name)} to keep them apart"
            )
        warn(f"{message}, which count as different labels", UserWarning)
        self._warned = True
