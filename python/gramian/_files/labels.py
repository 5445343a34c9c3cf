"""Watches a text column as it streams by, for categories that nobody meant."""

import unicodedata
from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gramian._base.errors import warn
from gramian._base.number_text import NUMBER_LIKE, as_category

from .cells import stray_message
from .chunk import Column

_MAX_COMPARED = 10_000


class LabelWatch:
    """Refuses numbers among words, and labels that differ only as typing slips do.

    A column that the caller asked for as text may hold anything; a slip there is a warning.
    The categories that Parquet declares are taken as they are.
    """

    def __init__(self, column: Column) -> None:
        self._column = column
        self._stray: str | None = None
        self._has_numbers = self._warned = False
        self._spellings: dict[str, str] = {}
        self._seen: set[str] = set()

    def check(self, cells: pa.Array, place: Callable[[int], str]) -> None:
        comparing = len(self._seen) < _MAX_COMPARED
        if cells.type != pa.string() or (self._column.as_text and not comparing):
            return
        labels = cells.unique().drop_null()

        def place_of(label: str) -> str:
            return place(cells.index(label).as_py())

        if not self._column.as_text:
            self._check_numbers(cells, labels, place_of)
        for label in labels[:_MAX_COMPARED].to_pylist() if comparing else ():
            if label not in self._seen:
                self._compare(label, place_of)

    def _check_numbers(
        self, cells: pa.Array, labels: pa.Array, place_of: Callable[[str], str]
    ) -> None:
        numeric = pc.match_substring_regex(labels, f"^(?:{NUMBER_LIKE})$")
        if self._stray is None and numeric.false_count:
            word = labels[numeric.index(False).as_py()].as_py()
            message = stray_message(replace(self._column, kind="number"), word)
            self._stray = f"{place_of(word)}: {message}"
        if numeric.true_count:
            rows = pc.is_in(cells, labels.filter(numeric)).true_count
            filled = len(cells) - cells.null_count
            self._has_numbers |= 2 * numeric.true_count >= len(labels) or 2 * rows >= filled
        if self._has_numbers and self._stray:
            raise ValueError(self._stray)

    def _compare(self, label: str, place_of: Callable[[str], str]) -> None:
        self._seen.add(label)
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(". \0")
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
