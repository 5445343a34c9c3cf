"""Finds the table in the first block of a text file: its separator, header and first data line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from .blocks import MAX_ROW_BYTES, RowError
from .cells import is_value
from .options import FileOptions

# In order of preference: commas also turn up in numbers.
_SEPARATORS = ["\t", ";", "|", ","]
_NO_SEPARATORS = bytes(set(range(256)) - set(map(ord, _SEPARATORS)))
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 1 << 17

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))

Row = tuple[int, list[str]]  # the line it starts on, counted from 0, and its cells


@dataclass(frozen=True)
class Layout:
    sep: str
    names: list[str]
    lines_above: int
    bytes_above: int
    sample: list[list[str]]  # the first data rows


def split_rows(lines: Iterable[str], sep: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows, without the padding of their cells. An empty line has one empty cell."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        padded_quote = re.compile(rf'" +(?=[{re.escape(sep)}\r\n]|$)')
        lines = (padded_quote.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for cells in reader:
            yield line, list(map(str.strip, cells)) or [""]
            line = reader.line_num
    except csv.Error as error:
        message = f"a quote is left open, so the file is truncated or damaged ({error})"
        raise RowError(line, message) from None


def find_layout(source: Iterator[str], options: FileOptions) -> Layout:
    header = options.header
    skip = 0 if isinstance(header, bool | None) else header - 1
    lines = [*islice(source, skip), *_sample_lines(source)]
    sep = options.sep or _sniff(lines[skip:])
    every = [(skip + line, cells) for line, cells in split_rows(lines[skip:], sep, strict=False)]
    rows = [row for row in every if any(row[1])]
    if not rows:
        is_empty = not "".join(lines).strip()
        raise RowError(skip, "the file is empty" if is_empty else "no table starts here")
    body = [row for row in rows if not row[1][0].startswith("#")] or rows
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]

    names: list[str] = []
    if isinstance(header, bool | None):
        top, is_header = _top_row(rows, width, sep, options)
    else:
        top, is_header = 0, True
    above = rows[top][0]
    if is_header:
        above = next((line for line, _ in every if line > above), len(lines))
        names = rows[top][1]
        names = names[1:] if names[0] == "#" and sep == " " else names
        names = [re.sub(r"^#\s+", "", names[0]), *names[1:]] if names else []
        while len(names) > width and not names[-1]:
            names.pop()
        top += 1
    # Rows may end in a separator that the header lacks.
    if len(names) < width and not (names and any(any(x[len(names) :]) for _, x in rows[top:])):
        names += [""] * (width - len(names))
    return Layout(
        sep=sep,
        names=[name or f"column{i + 1}" for i, name in enumerate(names)],
        lines_above=above,
        bytes_above=len("".join(lines[:above]).encode()),
        sample=[cells for _, cells in rows[top:] if len(cells) == len(names)],
    )


def _sample_lines(source: Iterable[str]) -> Iterator[str]:
    count = size = 0
    for line in source:
        yield line
        if not line.startswith("#") and line.strip():
            count, size = count + 1, size + len(line)
        if count == _SAMPLE_LINES or (count > 20 and size > _SAMPLE_CHARACTERS):
            return


def _sniff(lines: list[str]) -> str:
    """Asks csv.Sniffer, showing it ever less of what may be titles or ragged rows."""
    text = "".join(line for line in lines if not line.startswith("# "))
    text = re.sub(r'"[^"]*"', "q", text).replace("\r", "\n")
    lines = list(islice(filter(str.strip, text.split("\n")), 64))
    # The sniffer counts separators. Its search for quotes among the rest can take very long.
    marks = {line: line.encode().translate(None, _NO_SEPARATORS).decode() for line in lines}
    views = [lines[start:] for start in (0, 1, 2, 4, 8, 16, 32) if start < len(lines) - 1]
    for view in [*views, lines[:1]]:
        if not (sep := _separator([marks[line] for line in view])):
            continue
        # Columns aligned with spaces may have a tab between some of them.
        aligned = sep == "\t" and all(re.search(r"[\d.]  +[-\d]", line) for line in view[-5:])
        return " " if aligned else sep
    # What is left is one column, or numbers with spaces between them.
    spaced = sum(
        bool(re.search(r"(^|\s)[-+]?\.?\d[-+.\deE]*(\s|$)", x)) and len(x.split()) > 1
        for x in lines
    )
    return " " if 2 * spaced >= len(lines) else ","


def _separator(marks: list[str]) -> str | None:
    if len(set(marks)) == 1:  # The sniffer would take a third of a millisecond to agree.
        return next((sep for sep in _SEPARATORS if sep in marks[0]), None)
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    with suppress(csv.Error):
        return sniffer.sniff("\n".join(f"q{x}" for x in marks), "".join(_SEPARATORS)).delimiter
    return None


def _top_row(rows: list[Row], width: int, sep: str, options: FileOptions) -> tuple[int, bool]:
    """The position of the table's first row, and whether it holds the names.

    The header is the row with most words over columns of values. A wrong choice can't pass
    unnoticed, since the names that the caller asks for are then absent.
    """
    candidates = (
        (i, cells)
        for i, (_, cells) in enumerate(rows)
        if not sep.join(cells[:2]).startswith("# ") and cells != ["#"]
    )
    first, cells = next(candidates, (0, rows[0][1]))
    all_words = len(cells) == width and not any(is_value(x) or x in options.missing for x in cells)
    if all_words and options.header is not False:  # No row can score higher.
        return first, True
    table = {first: cells, **dict(candidates)}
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
        if options.header or not valued or _names_years(table[full[0]]):
            return full[0], True
    # A short row of values is a ragged row, not a title.
    return next(i for i in table if i == full[0] or any(map(is_value, table[i]))), False


def _names_years(cells: list[str]) -> bool:
    years = [cell for cell in cells if is_value(cell)]
    return len(set(years)) == len(years) > 1 and all(
        re.fullmatch(r"(19|20)\d\d", cell) for cell in years
    )
