"""A factor's values in one frame: views of numbers, or a code for each row's level."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.number_text import NUMBER_LIKE, as_category
from gramian._core import formula as core
from gramian._data import RowFault, arrow
from gramian._data.keys import code_column, one_column
from gramian._data.libraries import is_instance
from gramian._data.objects import TEXT_HINT, is_missing
from gramian._data.series import series_columns
from gramian._formulas.effect_terms import as_effect
from gramian._formulas.levels import Level, level_of

MAX_LEVELS = 5000
_looks_numeric = re.compile(rf"\s*(?:{NUMBER_LIKE})\s*").fullmatch
# The ordered categories that a factor's code ranks: the place among its columns, and the labels.
Orders: TypeAlias = tuple[tuple[int, tuple[str, ...]], ...]


class Shape(NamedTuple):
    """What is the same for a factor in every frame."""

    kind: str  # "category", "number", "datetime" or "duration".
    fields: tuple[str, ...] | None = None  # Name the columns of a factor that has several.
    orders: Orders = ()


NUMBER, CATEGORY = Shape("number"), Shape("category")


@dataclass(slots=True)
class Numbers:
    views: list[Any]  # One for each column.
    shape: Shape

    def agrees(self, shape: Shape) -> bool:
        """A column without a value, such as [None], is of any kind."""
        return self.shape == shape or (
            self.shape.fields == shape.fields and _core.View.join(self.views).is_blank(0)
        )

    def part(self, begin: int, end: int) -> "Numbers":
        return Numbers([core.slice(view, begin, end) for view in self.views], self.shape)


@dataclass(slots=True)
class Categories:
    codes: NDArray[np.signedinteger]  # -1 where missing. The type holds every level's code.
    levels: Sequence[Level]
    order: tuple[str, ...] | None = None  # The keys, if the column's dtype puts them in order.
    shape: Shape = CATEGORY

    def part(self, begin: int, end: int) -> "Categories":
        return Categories(self.codes[begin:end], self.levels, self.order, self.shape)

    def recoded(self, places: Sequence[int], levels: Sequence[Level]) -> "Categories":
        """Code c becomes places[c]."""
        code_type = _code_type(len(levels))
        if list(places) == list(range(len(places))):
            return Categories(
                self.codes.astype(code_type, copy=False), levels, self.order, self.shape
            )
        table = np.array([*places, -1], code_type)
        return Categories(table.take(self.codes), levels, self.order, self.shape)


def read_numbers(column: Any, name: str, time_unit: str) -> Numbers:
    numbers = _numbers(column, name, time_unit)
    if numbers is None:
        _refuse_strays(name, *_code(column, name, 1))
        raise TypeError(f"{name!r} holds text or categories, where numbers are needed")
    return numbers


def read_either(column: Any, name: str, time_unit: str, threads: int) -> Numbers | Categories:
    """Text is taken for a category, unless it seems that it should be numbers."""
    column = arrow.decoded(column)
    if (numbers := _numbers(column, name, time_unit)) is not None:
        return numbers
    codes, distinct = _code(column, name, threads)
    if not _is_categorical(_dtype(column)):
        _refuse_strays(name, codes, distinct)
    return _categories(column, name, codes, distinct, None)


def read_categories(column: Any, name: str, spelled: str | None, threads: int) -> Categories:
    column = arrow.decoded(column)
    return _categories(column, name, *_code(column, name, threads), spelled)


def _dtype(column: Any) -> Any:
    return column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)


def _is_categorical(dtype: Any) -> bool:
    return (
        is_instance(dtype, "pandas", "CategoricalDtype")
        or is_instance(dtype, "polars", "Categorical", "Enum")
        or is_instance(dtype, "pyarrow", "DictionaryType")
    )


def _numbers(column: Any, name: str, time_unit: str) -> Numbers | None:
    """None for text and categories."""
    if type(column) is np.ndarray and column.dtype.kind in "fiub":
        return Numbers([column], NUMBER)
    if isinstance(dtype := _dtype(column), np.dtype) and dtype.kind == "O":
        cells = np.asarray(column).tolist()
        if any(map(isinstance, cells, repeat((str, bytes)))):
            others = (
                c for c in _distinct(cells) if not isinstance(c, str | bytes) and not is_missing(c)
            )
            if next(others, None) is not None:
                row = next(i for i, cell in enumerate(cells) if isinstance(cell, str | bytes))
                raise _stray(name, row, cells[row])
            return None
    try:
        found = series_columns(column, f"column {name!r}", time_unit)
    except TypeError as error:
        if TEXT_HINT in str(error):
            return None
        raise
    return Numbers([found.view], Shape(found.labels.kind(0)))


def _distinct(cells: list[Any]) -> Iterable[Any]:
    with suppress(TypeError):
        return set(cells)
    return cells


def _code(column: Any, name: str, threads: int) -> tuple[NDArray[np.int32], Any]:
    """A code for each row, and the value of each code."""
    role = f"column {name!r}"
    keys = code_column(one_column(column, role), None, role, threads)
    return keys.coder.codes(threads), _cells(keys.values)


def _categories(
    column: Any, name: str, codes: NDArray[np.int32], distinct: Any, spelled: str | None
) -> Categories:
    check_levels(name, len(distinct))
    levels = [level_of(value, spelled) for value in distinct]
    declared = _declared_order(column)
    order = None if declared is None else tuple(level_of(value).key for value in declared)
    found = Categories(codes.astype(_code_type(len(levels))), levels, order)
    by_key = {level.key: level for level in levels}  # Distinct values may be spelled alike.
    if len(by_key) == len(levels):
        return found
    places = {key: place for place, key in enumerate(by_key)}
    return found.recoded([places[level.key] for level in levels], list(by_key.values()))


def _cells(values: NDArray[Any]) -> Any:
    """Text is far quicker to go through in a list. A float32 or a time would change in one."""
    return values.tolist() if values.dtype.kind in "OUT" else values


def check_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"{name!r} has {count:,} levels or more, but a category can have {MAX_LEVELS:,}. "
            f"To absorb it as a fixed effect, end the formula with '| {as_effect(name)}'. "
            "If it holds identifiers, leave it out; for a fit in each group, use fit_groups"
        )


def _code_type(levels: int) -> type[np.signedinteger]:
    return np.int8 if levels < 128 else np.int16


def _declared_order(column: Any) -> Any:
    """All the levels that the column's type lists, if it puts them in order."""
    dtype = _dtype(column)
    if is_instance(dtype, "pandas", "CategoricalDtype") or is_instance(dtype, "polars", "Enum"):
        listed = dtype.categories
    elif is_instance(dtype, "pyarrow", "DictionaryType") and dtype.ordered:
        listed = column.chunk(0).dictionary
    else:
        return None
    return _cells(np.asarray(listed)) if len(listed) <= 20 * MAX_LEVELS else None


def label_order(column: Any) -> tuple[str, ...] | None:
    """None unless the column's type puts texts in order."""
    listed = None if type(column) is np.ndarray else _declared_order(arrow.decoded(column))
    if listed is None or not all(isinstance(label, str) for label in listed):
        return None
    return tuple(listed)


def _refuse_strays(name: str, codes: NDArray[np.int32], texts: Any) -> None:
    """Raise if half the rows, or half the distinct texts, look like numbers."""
    if not any(_looks_numeric(str(text)) for text in texts[:: len(texts) // MAX_LEVELS + 1]):
        return
    numeric = np.array([_looks_numeric(str(text)) is not None for text in texts])
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    if 2 * numeric.sum() < len(texts) and 2 * counts[numeric].sum() < counts.sum():
        return
    if not numeric.all():
        row = int(np.argmax(np.append(~numeric, False)[codes]))
        raise _stray(name, row, str(texts[codes[row]]))
    odd = (j for j, text in enumerate(texts) if not re.fullmatch(r"[-+\d.eE\s]+", str(text)))
    row = int(np.argmax(codes == next(odd, codes.max())))
    raise RowFault(
        row,
        f"column {name!r} holds numbers as text, such as {str(texts[codes[row]])[:60]!r}; "
        f"convert it to numbers, or write {as_category(name)} if it is a category",
    )


def _stray(name: str, row: int, cell: str | bytes) -> RowFault:
    return RowFault(
        row,
        f"column {name!r} holds numbers, but {cell[:60]!r} is text; correct it, "
        f"or write {as_category(name)} if the column is a category",
    )
