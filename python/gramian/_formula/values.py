"""A factor's values in one frame: views of numbers, or a code for each row's level."""

import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import formula as core
from gramian._core.keys import code_texts
from gramian._input import Columns, Sample
from gramian._input.arrays import plain_labels
from gramian._input.keys import read_keys
from gramian._input.objects import TEXT_HINT, is_missing
from gramian._input.series import is_instance, series_columns
from gramian._sources import RowFault
from gramian._strays import NUMBER_LIKE, as_category

MAX_LEVELS = 5000
_FEW_TEXTS = 50  # Polars gives so many one by one sooner than together.
_looks_numeric = re.compile(rf"\s*(?:{NUMBER_LIKE})\s*").fullmatch


class Shape(NamedTuple):
    """What is the same for a factor in every frame."""

    kind: str  # "category", "number", "datetime" or "duration".
    fields: tuple[str, ...] | None = None  # Name the columns of a factor that has several.


class Level(NamedTuple):
    key: str  # The same for 7, 7.0 and a file's "7".
    name: str
    value: float | None  # To sort by.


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

    @property
    def shape(self) -> Shape:
        return CATEGORY

    def part(self, begin: int, end: int) -> "Categories":
        return Categories(self.codes[begin:end], self.levels, self.order)

    def recoded(self, places: Sequence[int], levels: Sequence[Level]) -> "Categories":
        """Code c becomes places[c]."""
        code_type = _code_type(len(levels))
        if list(places) == list(range(len(places))):
            return Categories(self.codes.astype(code_type, copy=False), levels, self.order)
        table = np.array([*places, -1], code_type)
        return Categories(table.take(self.codes), levels, self.order)


def level_of(value: Any, spelled: str | None = None) -> Level:
    """`spelled` is the kind of value that text stands for, if it is not just text."""
    if type(value) is str and spelled is None:
        return Level(value, value, None)
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if spelled == "boolean" and value in ("true", "false"):
        value = value == "true"
    if isinstance(value, str):
        with suppress(ValueError):
            if spelled == "number" and np.isfinite(number := float(value)):
                return Level(value, value, number)
        return Level(str(value), str(value), None)
    if isinstance(value, bool | np.bool_):
        return Level(str(value).lower(), str(value), float(value))
    if isinstance(value, datetime.date | np.datetime64):
        text = re.sub(r"\.0+$", "", str(value).replace("T", " "))
        text = re.sub(r" 00(:00)*$", "", text)
        return Level(text, text, None)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        seconds = float(value / np.timedelta64(1_000_000, "us").astype(object))
        return Level(f"{seconds} s", str(datetime.timedelta(seconds=seconds)), seconds)
    if isinstance(value, int | float | np.number):
        whole = isinstance(value, int | np.integer) or float(value).is_integer()
        name = str(int(value) if whole and spelled else value)
        size = min(max(float(value), -1e308), 1e308)
        return Level(str(int(value)) if whole else name, name, size)
    return Level(str(value), str(value), None)


def read_numbers(column: Any, name: str, time_unit: str) -> Numbers:
    numbers = _numbers(column, name, time_unit)
    if numbers is None:
        _refuse_strays(column, name, *_code(column, name, 1))
        raise TypeError(f"{name!r} holds text or categories, where numbers are needed")
    return numbers


def read_either(column: Any, name: str, time_unit: str, threads: int) -> Numbers | Categories:
    """Text is taken for a category, unless it seems that it should be numbers."""
    is_text = _is_polars_text(column)
    if not is_text and (numbers := _numbers(column, name, time_unit)) is not None:
        return numbers
    codes, distinct = _code(column, name, threads)
    if is_text or not re.search("categor|dictionary|enum", str(_dtype(column)), re.IGNORECASE):
        _refuse_strays(column, name, codes, distinct)
    return _categories(column, name, codes, distinct, None)


def read_categories(column: Any, name: str, spelled: str | None, threads: int) -> Categories:
    return _categories(column, name, *_code(column, name, threads), spelled)


def _dtype(column: Any) -> Any:
    return column.dtype if hasattr(column, "dtype") else getattr(column, "type", None)


def _is_polars_text(column: Any) -> bool:
    return is_instance(column, "polars", "Series") and type(column.dtype).__name__ == "String"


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
    if _is_polars_text(column):
        first = (coder := code_texts(column, threads)).first_rows()
        if len(first) > _FEW_TEXTS:
            return coder.codes(), column[first].to_list()
        return coder.codes(), list(map(column.item, first.tolist()))
    rows = Sample(Columns(np.empty(0), len(column), plain_labels(())), None, None, drop=True)
    keys = read_keys(column, f"column {name!r}", rows, threads)
    return keys.coder.codes(), _plain(keys.distinct)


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


def _plain(distinct: Any) -> Any:
    """Text is far quicker to go through in a list. Numbers would change their spelling."""
    values = np.asarray(distinct)
    return values.tolist() if values.dtype.kind in "OUT" else distinct


def check_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise ValueError(
            f"{name!r} has {count:,} levels or more, but a category can have {MAX_LEVELS:,}. "
            "If it holds identifiers, leave it out; for a fit in each group, use fit_groups"
        )


def _code_type(levels: int) -> type[np.signedinteger]:
    return np.int8 if levels < 128 else np.int16


def _declared_order(column: Any) -> Any:
    dtype = _dtype(column)
    if is_instance(dtype, "pandas", "CategoricalDtype") or is_instance(dtype, "polars", "Enum"):
        return dtype.categories if len(dtype.categories) <= 20 * MAX_LEVELS else None
    if is_instance(dtype, "pyarrow", "DictionaryType") and dtype.ordered:
        chunks = getattr(column, "chunks", [column])
        return dict.fromkeys(value for chunk in chunks for value in chunk.dictionary.to_pylist())
    return None


def _refuse_strays(column: Any, name: str, codes: NDArray[np.int32], texts: Any) -> None:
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
