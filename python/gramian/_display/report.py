"""A report of tables and notes, laid out for an 80-column terminal and as HTML.

Everything given is plain text, and is escaped here.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import repeat, zip_longest
from typing import TypeAlias

from gramian._base.text import number, printable
from gramian._base.types import Floats
from gramian._storage.state import State, fields_of
from gramian._storage.stored import Stored

WIDTH = 80
BETWEEN_TERMS = " (?=[-+] )"
_FIGURE = 'style="text-align:right;white-space:nowrap;padding:0.2em 0.8em"'


@dataclass(frozen=True, slots=True)
class Lines:
    """Paragraphs, wrapped with a hanging indent."""

    paragraphs: Sequence[str]
    breaks: str = " "  # A pattern for the spaces at which a line may end.

    def text(self) -> list[str]:
        return [line for text in self.paragraphs for line in wrap(printable(text), self.breaks)]

    def html(self) -> str:
        return "".join(f"<p>{_markup(paragraph)}</p>" for paragraph in self.paragraphs)


@dataclass(frozen=True, slots=True)
class Pairs:
    """Two columns of short (label, value) pairs, side by side."""

    left: Sequence[tuple[str, str]]
    right: Sequence[tuple[str, str]]

    def text(self) -> list[str]:
        def half(label: str, value: str) -> str:
            return pad(label, WIDTH // 2 - 3 - text_width(value)) + " " + value

        return [f"{half(*a)}    {half(*b)}".rstrip() for a, b in self._rows()]

    def html(self) -> str:
        return _table("".join(f"<tr>{_cells(a)}{_cells(b)}</tr>" for a, b in self._rows()))

    def _rows(self) -> list[tuple[tuple[str, str], tuple[str, str]]]:
        return list(zip_longest(self.left, self.right, fillvalue=("", "")))


@dataclass(frozen=True, slots=True)
class TermTable:
    """Rows of a name and some figures, with a heading and significant digits for each figure."""

    header: Sequence[str]
    digits: Sequence[int]
    names: Sequence[str]
    values: Floats

    def text(self) -> list[str]:
        """Figures give up some room to long names. If that is not enough, those get a line each."""
        names = ["", *map(printable, self.names)]
        for room, gap in ((11, 2), (11, 1), (10, 1), (9, 1), (11, 2)):
            rows = [self.header, *self._figures(room)]
            widths = [gap + max(map(len, column)) for column in zip(*rows, strict=True)]
            if (spare := WIDTH - sum(widths) - max(map(text_width, names))) >= 0:
                widths = [width + min(spare // len(widths), 3) for width in widths]
                break
        room = WIDTH - sum(widths)
        lines = []
        for name, row in zip(names, rows, strict=True):
            if text_width(name) > room:
                lines += wrap(name)
                name = ""
            lines.append(pad(name, room) + "".join(map(str.rjust, row, widths)))
        return lines

    def html(self) -> str:
        header = "".join(f"<th {_FIGURE}>{_markup(label)}</th>" for label in ("", *self.header))
        rows = zip(self.names, self._figures(WIDTH), strict=True)
        body = "".join(f"<tr>{_cells((name, *row))}</tr>" for name, row in rows)
        return _table(f"<thead><tr>{header}</tr></thead><tbody>{body}</tbody>")

    def _figures(self, room: int) -> list[list[str]]:
        return [list(map(number, row, self.digits, repeat(room))) for row in self.values.tolist()]


Passage: TypeAlias = Lines | Pairs | TermTable
_PASSAGES = {"lines": Lines, "pairs": Pairs, "table": TermTable}  # By their stored names.


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    blocks: Sequence[Passage]


@dataclass(frozen=True, repr=False)
class Report(Stored):
    """Print it, or leave it as the value of a notebook's cell."""

    __module__ = "gramian"
    _KIND = "report"

    sections: Sequence[Section]

    def _state(self) -> State:
        kinds = {passage: kind for kind, passage in _PASSAGES.items()}
        sections = []
        for section in self.sections:
            blocks = [{"kind": kinds[type(x)]} | fields_of(x) for x in section.blocks]
            sections.append({"title": section.title, "blocks": blocks})
        return {"sections": sections}

    def _restore(self, state: State) -> None:
        sections = []
        for section in state["sections"]:
            blocks = [_PASSAGES[x.pop("kind")](**x) for x in section["blocks"]]
            sections.append(Section(section["title"], blocks))
        Report.__init__(self, sections)

    def __repr__(self) -> str:
        lines: list[str] = []
        for section in self.sections:
            lines += [""] * bool(lines) + wrap(printable(section.title))
            for k, block in enumerate(section.blocks):
                lines += [("-" if k else "=") * WIDTH, *block.text()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        body = "".join(
            f"<p><strong>{_markup(section.title)}</strong></p>"
            + "".join(block.html() for block in section.blocks)
            for section in self.sections
        )
        # The classes keep MathJax from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def text_width(text: str) -> int:
    """The terminal cells that text takes: two for a wide character, none for a combining one."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(c) in "WF")
        for c in unicodedata.normalize("NFC", text)
        if unicodedata.category(c) not in ("Mn", "Me")
    )


def pad(text: str, width: int) -> str:
    return text + " " * (width - text_width(text))


def wrap(text: str, breaks: str = " ", width: int = WIDTH) -> list[str]:
    """Broken at spaces where there are any. Unlike textwrap, this counts terminal cells."""
    lines = [""]
    for word in re.split(breaks, text):
        if lines[-1].strip():
            if text_width(f"{lines[-1]} {word}") > width and text_width(word) <= width - 2:
                lines.append("  ")
            else:
                lines[-1] += " "
        for piece in [word] if text_width(lines[-1] + word) <= width else word:
            if text_width(lines[-1] + piece) > width:
                lines.append("  ")
            lines[-1] += piece
    return [line.rstrip() for line in lines]


def _markup(text: str) -> str:
    return escape(printable(text))


def _cells(row: Sequence[str]) -> str:
    figures = "".join(f"<td {_FIGURE}>{_markup(cell)}</td>" for cell in row[1:])
    return f'<th style="text-align:left">{_markup(row[0])}</th>{figures}'


def _table(rows: str) -> str:
    return f'<table style="margin:0.5em 0;font-variant-numeric:tabular-nums">{rows}</table>'
