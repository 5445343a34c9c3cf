"""What a caller can say about a text file, where detection isn't enough."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gramian._base.caching import cached_property
from gramian._base.options import check_flag, check_integer

MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "?", ".")


@dataclass(frozen=True)
class FileOptions:
    """How to read text files. None asks for detection, or for the default.

    sep: the field separator; " " stands for any run of spaces and tabs.
    decimal: "." or ",". Stating it also makes the other mark a thousands separator.
    encoding: a Python codec; UTF-8 by default.
    na: more cells that mean "missing". If "" is among them, they replace the usual ones.
    header: whether there is a row of names, or its line, counted from 1.
    dayfirst: whether 01/02/2024 is the first of February.
    nrows: how many rows to read of each file.
    sheet: a workbook's sheet, by name or by position from 0; by default the first.
    nrows_of: the only files that `nrows` holds for, as real paths; by default, any.
    """

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: str | float | Sequence[str | float] | None = None
    header: bool | int | None = None
    dayfirst: bool | None = None
    nrows: int | None = None
    sheet: str | int | None = None
    nrows_of: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.sep in (r"\t", r"\s+"):  # as typed in a shell, or for pandas
            object.__setattr__(self, "sep", "\t" if self.sep == r"\t" else " ")
        sep = self.sep
        if sep is not None and (
            not isinstance(sep, str) or len(sep.encode()) != 1 or sep in '"\r\n'
        ):
            raise ValueError(f"sep must be one ASCII character, such as ';', not {sep!r}")
        if self.dayfirst is not None:
            check_flag("dayfirst", self.dayfirst)
        if self.nrows is not None:
            object.__setattr__(self, "nrows", check_integer("nrows", self.nrows, 1))
        if not isinstance(self.sheet, str | None):
            object.__setattr__(self, "sheet", check_integer("sheet", self.sheet, 0))
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if not isinstance(self.header, bool | None) and not (
            isinstance(self.header, int) and self.header > 0
        ):
            raise ValueError(
                f"header must be True, False or a line number counted from 1, not {self.header!r}"
            )
        try:
            "".encode(self.codec)
        except (LookupError, TypeError):
            raise ValueError(f"unknown encoding {self.encoding!r}") from None

    @property
    def codec(self) -> str:
        return codecs.lookup(self.encoding or "utf-8").name

    @cached_property
    def stated_missing(self) -> list[str]:
        stated = [self.na] if isinstance(self.na, str | int | float) else self.na or []
        return [str(cell).strip() for cell in stated]

    @cached_property
    def missing_numbers(self) -> list[float]:
        numbers = []
        for cell in self.stated_missing:
            with suppress(ValueError):
                numbers.append(float(cell.replace(",", ".")))
        return numbers

    @cached_property
    def missing(self) -> list[str]:
        """Every cell that means "missing", the empty one included."""
        stated = self.stated_missing
        return stated if "" in stated else ["", *MISSING, *stated]
