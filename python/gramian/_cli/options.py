"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from gramian._options import FileKeywords

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def valued(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, show_default=False)


Data: TypeAlias = Annotated[
    str, Argument(metavar="DATA", help="A CSV, TSV or Parquet file, a quoted glob, or - for stdin.")
]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print JSON, not the summary.")]
Save: TypeAlias = Annotated[Path | None, valued("FILE", "Save the sums, to merge or predict from.")]
Ridge: TypeAlias = Annotated[float | None, valued("ALPHA", "Add ALPHA * |coef|^2 to the squares.")]
Threads: TypeAlias = Annotated[int | None, valued("N", "The most threads to compute on.")]
Sep: TypeAlias = Annotated[str | None, valued("CHAR", "The separator of fields.")]
Decimal: TypeAlias = Annotated[str | None, valued("CHAR", "The decimal mark.")]
Encoding: TypeAlias = Annotated[str | None, valued("CODEC", "The encoding, if it is not UTF-8.")]
Na: TypeAlias = Annotated[
    list[str] | None, valued("TEXT", "A cell that means missing; repeatable.")
]
Header: TypeAlias = Annotated[
    str | None, valued("yes|no|LINE", "Whether, or where, the names are.")
]
Dayfirst: TypeAlias = Annotated[str | None, valued("yes|no", "Whether 01/02 is in February.")]


def file_keywords(
    sep: Sep, decimal: Decimal, encoding: Encoding, na: Na, header: Header, dayfirst: Dayfirst
) -> FileKeywords:
    line = int(header) if header and header.isdecimal() else _truth("header", header)
    order = _truth("dayfirst", dayfirst)
    return FileKeywords(
        sep=sep, decimal=decimal, encoding=encoding, na=na, header=line, dayfirst=order
    )


def _truth(option: str, text: str | None) -> bool | None:
    if text is not None and text.lower() not in _TRUTH:
        raise ValueError(f"--{option} takes yes or no, not {text!r}")
    return None if text is None else _TRUTH[text.lower()]
