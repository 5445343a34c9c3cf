"""What kind of value a column of text holds, and its conversion to that kind."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from gramian._base.number_text import NUMBER_LIKE, THOUSANDS_GAPS, as_category

from .chunk import Column, Kind, RowError
from .dates import DATE_LIKE, to_times
from .options import FileOptions

_NUMBER_LIKE = re.compile(NUMBER_LIKE)
_PLAIN_NUMBERS = re.compile(r"(?:-?\d++(?:\.\d++)?\n)++")
_FLOAT = r"(?i)^[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)$"
_EITHER_MARK = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
_FRACTION = re.compile(r"[-+−]?[\d.,' ]*?([.,])\d+(?:[eE][-+]?\d+)?")
_ENOUGH_VOTES = 100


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
    votes: list[str] = []
    has_point = False
    for cell in cells:
        if (match := _FRACTION.fullmatch(cell)) and cell.count(match[1]) == 1:
            has_point |= match[1] == "."
            if has_point and sep == ",":  # Thousands points never come with commas between fields.
                return "."
            if not re.fullmatch(_EITHER_MARK, cell):
                votes.append(match[1])
            if len(votes) == _ENOUGH_VOTES:
                break
    if votes:
        return max(".,", key=votes.count)
    return "." if has_point and sep == " " else None  # Nor do spreadsheets write aligned columns.


def blanked(values: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(pc.fill_null(where, False), None, values)


def without_stated(values: pa.Array, options: FileOptions) -> pa.Array:
    """Null where the caller's `na` says so, however a number is spelled: -999.0 is -999."""
    if not options.stated_missing:
        return values
    if pa.types.is_dictionary(values.type):
        absent = without_stated(values.dictionary, options).is_null()
        return blanked(values, absent.take(values.indices))
    if pa.types.is_string(values.type):
        values = blanked(values, pc.is_in(values, pa.array(options.stated_missing)))
        numbers = _cast(values).cast(pa.float64(), safe=False)
    elif pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        numbers = values if values.type == pa.float32() else values.cast(pa.float64(), safe=False)
    else:
        return values
    return blanked(values, pc.is_in(numbers, pa.array(options.missing_numbers, numbers.type)))


def by_distinct(cells: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Labels and dates repeat, so each is converted once."""
    coded = cells.dictionary_encode()
    try:
        converted = convert(coded.dictionary)
    except RowError as error:
        raise RowError(coded.indices.index(error.position).as_py(), str(error)) from None
    return cells if converted.equals(coded.dictionary) else converted.take(coded.indices)


def convert(cells: pa.Array, column: Column, mark: str | None, mark_is_certain: bool) -> pa.Array:
    """Cells without padding as values of the column's kind. `mark` is the decimal mark if known."""
    if column.is_label:
        return _to_labels(cells, column.kind, mark)
    if column.kind == "time":
        return to_times(cells, column.name, column.dayfirst)
    if column.kind == "number":
        values = to_numbers(cells, mark, mark_is_certain)
    else:
        values = pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())
    if values.null_count > cells.null_count:
        row = pc.and_(values.is_null(), cells.is_valid()).index(True).as_py()
        raise RowError(row, stray_message(column, cells[row].as_py()))
    return values


def stray_message(column: Column, cell: str) -> str:
    problem = f"column {column.name!r} holds {column.kind}s, but {cell[:60]!r}"
    if column.kind == "number" and re.fullmatch(r"[-+−]?[0-9.,]*[0-9]", cell):
        return f"{problem} has an unclear decimal mark; pass decimal='.' or decimal=','"
    return (
        f"{problem} is not one; correct it, pass na={cell[:60]!r} if it means missing, "
        f"or write {as_category(column.name)} if the column is a category"
    )


def _to_labels(cells: pa.Array, kind: Kind, mark: str | None) -> pa.Array:
    """One spelling for what programs write in several: 7 and 7.0, TRUE and true, NFC and NFD."""
    if kind == "boolean":
        lower = pc.ascii_lower(cells)
        return pc.if_else(pc.is_in(lower, pa.array(["false", "true"])), lower, cells)
    if kind == "number" and mark:
        cells = pc.replace_substring_regex(cells, rf"^(-?\d+)[{mark}]0*$", r"\1")
        return pc.replace_substring_regex(cells, rf"^(-?\d+)[{mark}](\d+)$", r"\1.\2")
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    return pa.array([x and unicodedata.normalize("NFC", x) for x in cells.to_pylist()], pa.string())


def to_numbers(cells: pa.Array, mark: str | None, mark_is_certain: bool) -> pa.Array:
    """Null where a cell is no number, or could be two."""
    numbers = _cast(cells if mark == "." else blanked(cells, pc.match_substring(cells, ".")))
    if numbers.null_count == cells.null_count:
        return numbers
    cells = pc.replace_substring(cells, "−", "-")
    if mark is None:
        return _cast(blanked(cells, pc.match_substring(cells, ".")))
    other = "," if mark == "." else "."
    gaps = other + THOUSANDS_GAPS
    groups = rf"^[-+]?[1-9]\d{{0,2}}(?:[{gaps}]\d{{3}})+(?:[{mark}]\d*)?$"
    grouped = pc.match_substring_regex(cells, groups)
    if not mark_is_certain:
        grouped = pc.and_not(grouped, pc.match_substring_regex(cells, f"^{_EITHER_MARK}$"))
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, f"[{gaps}]", ""), cells)
    cells = blanked(cells, pc.match_substring(cells, other))
    return _cast(pc.replace_substring(cells, mark, "."))


def _cast(cells: pa.Array) -> pa.Array:
    """Integers where all cells are, since a double would round those past 2⁵³."""
    cells = pc.if_else(pc.match_substring_regex(cells, _FLOAT), cells, None)
    if pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-+"))).as_py():
        for dtype in pa.int64(), pa.uint64():
            with suppress(pa.ArrowInvalid):
                return pc.ascii_ltrim(cells, "+").cast(dtype)
    return cells.cast(pa.float64())
