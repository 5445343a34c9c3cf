"""Finds the table at the head of a text file: its separator, header and first data line."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

from gramian._base.caching import cached_property

from .cells import decimal_mark, is_value, kind_of
from .chunk import RowError
from .options import FileOptions
from .rows import cells_of, each_row, split_rows

_SEPARATORS = "\t;|,"  # In order of preference: commas also turn up in numbers.
_SAMPLE_LINES, _SAMPLE_BYTES = 200, 1 << 17
_WHOLE_ROWS = 8
_WHOLE = re.compile(r"[-+\d]*")
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")


class _Row(NamedTuple):
    text: bytes
    cells: list[str]
    position: int  # among all rows, the empty ones too

    @property
    def is_comment(self) -> bool:
        return self.text[:2] in (b"# ", b"#\n", b"#\r")


@dataclass(frozen=True)
class Layout:
    sep: str
    header: list[str]  # a name for each column, or "" if it has none
    header_is_comment: bool
    top: bytes  # all that is above the first row of data
    body: bytes  # the rest of the file's head
    options: FileOptions

    def first_rows(self) -> Iterator[list[str]]:
        """The rows of `sample`, for a caller who needs only a few."""
        rows = _sample_lines(each_row(self.body, self.sep))
        data = (row.cells for row in _first_table(rows, self.sep) if not row.is_comment)
        return (x for x in islice(data, self.options.nrows) if len(x) == len(self.header))

    @cached_property
    def sample(self) -> list[list[str]]:
        """The cells of the first rows of data."""
        return list(self.first_rows())

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if it is stated or the first rows show it."""
        commas_in_cells = b"," in self.body and (self.sep != "," or b'"' in self.body)
        if self.options.decimal or not (b"." in self.body or commas_in_cells):
            return self.options.decimal
        return decimal_mark((cell for row in self.first_rows() for cell in row), self.sep)

    def whole_columns(self, indices: Iterable[int]) -> list[int]:
        """Those that start with whole numbers, or with none."""
        rows, missing = list(islice(self.first_rows(), _WHOLE_ROWS)), self.options.missing
        starts = {j: "".join(row[j] for row in rows if row[j] not in missing) for j in indices}
        return [j for j, start in starts.items() if _WHOLE.fullmatch(start)]

    def first_values(self, index: int) -> list[str]:
        missing = set(self.options.missing)
        return [row[index] for row in self.sample if row[index] not in missing]

    def holds_values(self, index: int) -> bool:
        return kind_of(self.first_values(index)) != "text"

    @cached_property
    def mark_is_certain(self) -> bool:
        """Whether it is stated, or a cell has both marks, as 1,234.5 does. That settles 1,234."""
        if self.options.decimal:
            return True
        both = r"\d\.\d{3},\d" if self.mark == "," else r"\d,\d{3}\.\d"
        return re.search(both, "\n".join(map(" ".join, self.sample))) is not None

    @cached_property
    def asides(self) -> set[int]:
        """The unnamed columns of a header that only number the rows, or that are empty."""
        first = next((j for j, name in enumerate(self.header) if name), 0)
        unnamed = (j for j, name in enumerate(self.header) if not name)
        return {j for j in unnamed if j < first or not self.first_values(j)}


def find_layout(head: bytes, options: FileOptions, earlier: Layout | None = None) -> Layout:
    """A file that starts as an `earlier` one did is spared the search for its header."""
    if earlier and _starts_alike(head, earlier):
        return replace(earlier, body=head[len(earlier.top) :])
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    source = (match[0] for match in _LINE.finditer(head, start))
    stated = None if isinstance(options.header, bool) else options.header
    above = list(islice(source, (stated or 1) - 1))
    lines = list(_sample_lines(source))
    sep = options.sep or _separator(lines)
    texts = split_rows(b"".join(lines), sep)
    rows = list(_first_table(texts, sep))
    if not rows:
        raise RowError(
            (stated or 1) - 1, "no table starts here" if head.strip() else "the file is empty"
        )
    body = [row for row in rows if not row.text.startswith(b"#")] or rows
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]

    top, is_header = (0, True) if stated else _top_row(rows, width, sep, options)
    above += texts[: rows[top].position + is_header]
    data = [row for row in rows[top + is_header :] if not row.is_comment][: options.nrows]
    header = _header(rows[top], data, width, sep) if is_header else [""] * width
    end = start + sum(map(len, above))
    return Layout(sep, header, rows[top].is_comment, head[:end], head[end:], options)


def _starts_alike(head: bytes, earlier: Layout) -> bool:
    """Whether the same full row of names ends the same top, with a row of that width below it."""
    top, sep = earlier.top, earlier.sep
    if not (top.endswith(b"\n") and head.startswith(top)):
        return False
    names = top.removeprefix(codecs.BOM_UTF8).splitlines()[-1]
    row = next(each_row(head[len(top) :], sep), b"")
    return cells_of(names, sep) == earlier.header and len(cells_of(row, sep)) == len(earlier.header)


def _sample_lines(source: Iterator[bytes]) -> Iterator[bytes]:
    count = size = 0
    for line in source:
        yield line
        if not line.startswith(b"#") and line.strip():
            count, size = count + 1, size + len(line)
        if count == _SAMPLE_LINES or (count > 20 and size > _SAMPLE_BYTES):
            return


def _separator(lines: list[bytes]) -> str:
    """The separator with the longest run of lines that hold it equally often."""
    text = b"".join(line for line in lines if not line.startswith(b"# "))
    lines = list(filter(bytes.strip, re.sub(rb'"[^"]*"', b"q", text).splitlines()))[-64:]
    # The later lines with digits are the likeliest to be rows, and not titles or notes.
    likely = [line for line in lines if re.search(rb"\d", line)] or lines
    likely = likely[len(likely) // 2 :]
    common = (x for x in _SEPARATORS if 3 * sum(ord(x) in line for line in likely) >= len(likely))
    runs = {sep: _longest_run([line.count(ord(sep)) for line in lines]) for sep in common}
    sep = max(runs, key=runs.__getitem__, default=None)
    if sep and runs[sep] >= (2 if len(lines) > 1 else 1):
        # Columns aligned with spaces may have a tab between some of them.
        aligned = sep == "\t" and all(re.search(rb"[\d.]  +[-\d]", line) for line in lines[-5:])
        return " " if aligned else sep
    # What is left is one column, or numbers with spaces between them.
    number = re.compile(rb"(^|\s)[-+]?\.?\d[-+.\deE]*(\s|$)")
    spaced = sum(len(line.split()) > 1 and bool(number.search(line)) for line in lines)
    return " " if 2 * spaced >= len(lines) else ","


def _longest_run(counts: list[int]) -> int:
    return max((len(list(run)) for count, run in groupby(counts) if count), default=0)


def _first_table(texts: Iterable[bytes], sep: str) -> Iterator[_Row]:
    """The filled rows before the first gap that has rows of values above it and words below."""
    above: list[_Row] = []
    for position, text in enumerate(texts):
        row = _Row(text, cells_of(text, sep), position)
        if not any(row.cells):
            continue
        after_gap = len(above) == 2 and position > above[-1].position + 1
        if after_gap and not any(map(is_value, row.cells)) and all(map(_has_values, above)):
            return
        yield row
        above = [*above[-1:], row]


def _has_values(row: _Row) -> bool:
    return sum(map(is_value, row.cells)) > 1 and not row.is_comment


def _top_row(rows: list[_Row], width: int, sep: str, options: FileOptions) -> tuple[int, bool]:
    """The position of the table's first row, and whether it holds the names.

    The header is the row with most words over columns of values. A wrong choice can't pass
    unnoticed, since the names that the caller asks for are then absent.
    """

    def all_words(cells: list[str]) -> bool:
        return len(cells) == width and not any(is_value(x) or x in options.missing for x in cells)

    table = {i: row.cells for i, row in enumerate(rows) if not row.is_comment} or {0: rows[0].cells}
    first = min(table)
    if all_words(table[first]) and options.header is not False:  # No row can score higher.
        return first, True
    full = [i for i, cells in table.items() if len(cells) == width] or [*table]
    values: Counter[int] = Counter()
    words: dict[int, list[int]] = {i: [] for i in table}
    for i, cells in table.items():
        for column, cell in enumerate(cells):
            if is_value(cell):
                values[column] += 1
            elif cell not in options.missing:
                words[i].append(column)
    worded = Counter(column for i in full[1:] for column in words[i])
    valued = {column for column in values if values[column] >= worded[column]}

    def score(i: int) -> tuple[int, bool, bool]:
        return len(valued.intersection(words[i])), len(table[i]) == width, all(table[i])

    best = max(table, key=score)
    if options.header is not False:
        if score(best)[0] > (0 if best == full[0] else len(valued) // 2):
            return best, True
        above = full[0] - 1  # R's header lacks a name for the names of the rows.
        if (
            above in table
            and len(table[above]) == width - 1
            and (score(above)[0] or rows[above].text.startswith(b'"'))
        ):
            return above, True
        if first and all_words(_names(rows[first - 1], sep)):  # As NumPy's savetxt writes it.
            return first - 1, True
        if options.header or not valued or names_years(table[full[0]]):
            return full[0], True
    # A short row of values is a ragged row, not a title.
    return next(i for i in table if i == full[0] or any(map(is_value, table[i]))), False


def names_years(cells: list[str]) -> bool:
    years = [cell for cell in cells if is_value(cell)]
    return len(set(years)) == len(years) > 1 and all(
        re.fullmatch(r"(19|20)\d\d", cell) for cell in years
    )


def _names(row: _Row, sep: str) -> list[str]:
    """The header's cells, less the mark of a comment. In `# of rooms` it is part of the name."""
    return cells_of(re.sub(rb"^# +(?!of )", b"", row.text), sep)


def _header(row: _Row, data: list[_Row], width: int, sep: str) -> list[str]:
    names = _names(row, sep)
    while len(names) > width and not names[-1]:
        names.pop()
    if not any(any(row.cells[len(names) :]) for row in data):
        return names + [""] * (width - len(names))  # Rows may end in a separator.
    # R writes a name before each row, and none above them.
    labelled = sep in " \t" or all(row.text.startswith(b'"') for row in data)
    if len(names) == width - 1 and labelled and len({row.cells[0] for row in data}) == len(data):
        return ["", *names]
    return names
