"""What kind of value a column of text holds, and its conversion to that kind."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import polars as pl

from gramian._strays import NUMBER_LIKE, as_category

from .blocks import RowError
from .chunk import Column, Kind
from .dates import DATE_LIKE, to_times
from .options import FileOptions

_NUMBER_LIKE = re.compile(NUMBER_LIKE)
_PLAIN_NUMBERS = re.compile(r"(?:-?\d++(?:\.\d++)?\n)++")
_EITHER_MARK = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_FRACTION = re.compile(r"[-+−]?[\d.,' ]*?([.,])\d+(?:[eE][-+]?\d+)?")


def is_value(cell: str) -> bool:
    return _kind_of_cell(cell) != "text"


def _kind_of_cell(cell: str) -> Kind:
    if DATE_LIKE.fullmatch(cell):
        return "time"
    if _NUMBER_LIKE.fullmatch(cell):
        return "number"
    return "boolean" if cell.lower() in ("true", "false") else "text"


def kind_of(cells: Sequence[str]) -> Kind:
    """The kind of half the cells, or of half the distinct ones: strays tend to repeat."""
    if _PLAIN_NUMBERS.fullmatch("\n".join(cells) + "\n"):
        return "number"
    kinds = {cell: _kind_of_cell(cell) for cell in dict.fromkeys(cells)}
    for votes in Counter(kinds[cell] for cell in cells), Counter(kinds.values()):
        for kind, count in votes.most_common():
            if kind != "text" and 2 * count >= votes.total():
                return kind
    return "text"


def decimal_mark(cells: Iterable[str], sep: str) -> str | None:
    """The mark that most cells use, of those that can be read in one way only."""
    votes: Counter[str] = Counter()
    has_point = False
    for cell in cells:
        if (match := _FRACTION.fullmatch(cell)) and cell.count(match[1]) == 1:
            has_point |= match[1] == "."
            if has_point and sep == ",":  # Thousands points never come with commas between fields.
                return "."
            votes.update("" if re.fullmatch(_EITHER_MARK, cell) else match[1])
    if has_point and sep != ";" and not votes:
        return "."
    return max(".,", key=votes.__getitem__) if votes else None


def tidy(cells: pl.Series, options: FileOptions) -> pl.Series:
    """Cells without padding, and null where missing."""
    cells = cells.str.strip_chars()
    return cells.set(cells.is_in(options.missing), None)


def without_stated(values: pl.Series, options: FileOptions) -> pl.Series:
    """Null where the caller's `na` says so, however a number is spelled: -999.0 is -999."""
    if values.dtype == pl.String and options.stated_missing:
        values = values.set(values.is_in(options.stated_missing), None)
    if values.dtype == pl.String or values.dtype.is_numeric():
        for number in options.missing_numbers:
            numbers = values if values.dtype.is_float() else values.cast(pl.Float64, strict=False)
            values = values.set(numbers.eq_missing(number), None)
    return values


def by_distinct(cells: pl.Series, respell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Labels repeat, so each is respelled once; and most stay as they are."""
    labels = cells.unique(maintain_order=True)
    spelled = respell(labels)
    return cells if spelled.equals(labels) else cells.replace_strict(labels, spelled)


def convert(
    cells: pl.Series, column: Column, options: FileOptions, mark: str | None = "."
) -> pl.Series:
    """Tidy cells as values of the column's kind. `mark` is the decimal mark, if it is known."""
    if column.is_label:
        return to_labels(cells, column.kind, mark)
    if column.kind == "time":
        return to_times(cells, column.name, column.dayfirst)
    if column.kind == "number":
        values = _to_numbers(cells, mark, options.decimal is not None)
    else:
        lower = cells.str.to_lowercase()
        values = lower.replace_strict({"true": True, "false": False}, default=None)
    if values.null_count() > cells.null_count():
        row = (values.is_null() & cells.is_not_null()).arg_max() or 0
        raise RowError(row, stray_message(column, cells[row]))
    return values


def stray_message(column: Column, cell: str) -> str:
    problem = f"column {column.name!r} holds {column.kind}s, but {cell[:60]!r}"
    if column.kind == "number" and re.fullmatch(r"[-+]?[0-9.,]*[0-9]", cell):
        return f"{problem} has an unclear decimal mark; pass decimal='.' or decimal=','"
    return (
        f"{problem} is not one; correct it, pass na={cell[:60]!r} if it means missing, "
        f"or write {as_category(column.name)} if the column is a category"
    )


def to_labels(cells: pl.Series, kind: Kind, mark: str | None = ".") -> pl.Series:
    """One spelling for what programs write in several: 7 and 7.0, TRUE and true, NFC and NFD."""
    if kind == "boolean":
        return cells.str.replace(r"^(?i)true$", "true").str.replace(r"^(?i)false$", "false")
    if kind == "number":
        cells = cells.str.replace(rf"^(-?\d+)[{mark}]0*$", "${1}") if mark else cells
        return cells.str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}") if mark == "," else cells
    is_ascii = cells.str.len_bytes().sum() == cells.str.len_chars().sum()
    return cells if is_ascii else cells.str.normalize("NFC")


def _to_numbers(cells: pl.Series, mark: str | None, mark_is_stated: bool) -> pl.Series:
    """Null where a cell is no number, or could be two."""
    numbers = _cast(
        cells.set(cells.str.contains(".", literal=True), None) if mark != "." else cells
    )
    if numbers.null_count() == cells.null_count():
        return numbers
    cells = cells.str.replace("−", "-", literal=True)
    if mark is None:
        return _cast(cells.set(cells.str.contains("[.,]"), None))
    other = "," if mark == "." else "."
    gap = rf"[{other}' \u00a0\u202f]"
    grouped = cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{gap}\d{{3}})+(?:[{mark}]\d*)?$")
    if not mark_is_stated:
        grouped &= ~cells.str.contains(f"^{_EITHER_MARK}$")
    if grouped.any():
        cells = cells.str.replace_all(gap, "").zip_with(grouped, cells)
    cells = cells.set(cells.str.contains(other, literal=True), None)
    return _cast(cells.str.replace(mark, ".", literal=True))


def _cast(cells: pl.Series) -> pl.Series:
    """Integers where all cells are, since a double would round those past 2⁵³."""
    for dtype in pl.Int64, pl.UInt64:
        if cells.head(16).cast(dtype, strict=False).count() == cells.head(16).count():
            numbers = cells.cast(dtype, strict=False)
            if numbers.count() == cells.count():
                return numbers
    return cells.cast(pl.Float64, strict=False)
