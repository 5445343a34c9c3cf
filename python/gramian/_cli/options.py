"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import click

from gramian._base.options import FileKeywords

Command: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Command], Command]

_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def valued(name: str, metavar: str, description: str, *argument: str, **more: Any) -> Decorator:
    """Unless it is `multiple`, the option is refused a second time. Click would keep the last."""
    if "multiple" not in more:
        more |= {"multiple": True, "callback": _only_value}
    return click.option(f"--{name}", *argument, metavar=metavar, help=description, **more)


def _only_value(context: click.Context, option: click.Parameter, values: Sequence[Any]) -> Any:
    if len(values) > 1:
        raise click.UsageError(f"{option.opts[0]} can be given only once.")
    return values[0] if values else None


def flag(name: str, description: str) -> Decorator:
    return click.option(f"--{name}", is_flag=True, help=description)


DATA = "DATA is files (CSV, Parquet, Feather, Excel, Stata), folders, globs, or - for stdin."
json = flag("json", "Print JSON, not the summary.")
save = valued("save", "FILE", "Save the sums, to merge or predict from.", type=Path)
threads = valued("threads", "N", "The most threads to compute on.", type=int)
_OF_PENALTY = (
    valued("ridge", "ALPHA", "Add ALPHA * |coef|^2 to the squares.", type=float),
    valued("lasso", "ALPHA", "Add ALPHA * sum |coef| to the squares.", type=float),
    flag("positive", "Keep the coefficients at 0 or above."),
    click.option("--standardize/--raw", default=None, help="Penalise in standard deviations."),
)
_OF_FILES = (
    valued("where", "CONDITION", "Take only the rows that meet it."),
    valued("sep", "CHAR", "The separator of fields."),
    valued("decimal", "CHAR", "The decimal mark."),
    valued("encoding", "CODEC", "The encoding, if it is not UTF-8."),
    valued("na", "TEXT", "A cell that means missing; repeatable.", multiple=True),
    valued("header", "yes|no|LINE", "Whether, or where, the names are."),
    valued("dayfirst", "yes|no", "Whether 01/02 is in February."),
    valued("nrows", "N", "Read only so many rows of each file.", type=int),
    valued("sheet", "NAME", "The sheet of a workbook."),
)


def of_penalty(command: Command) -> Command:
    for option in reversed(_OF_PENALTY):
        command = option(command)
    return command


def of_files(command: Command) -> Command:
    """Adds the options that `file_keywords` takes."""
    for option in reversed(_OF_FILES):
        command = option(command)
    return command


def source(data: Sequence[str]) -> str | Sequence[str]:
    """What DATA stands for."""
    if "-" in data and len(data) > 1:
        raise click.UsageError("- stands for standard input, which does not go with files.")
    return data[0] if len(data) == 1 else data


def file_keywords(
    where: str | None,
    sep: str | None,
    decimal: str | None,
    encoding: str | None,
    na: Sequence[str],
    header: str | None,
    dayfirst: str | None,
    nrows: int | None,
    sheet: str | None,
) -> FileKeywords:
    line = int(header) if header and header.isdecimal() else _truth("header", header)
    order = _truth("dayfirst", dayfirst)
    return FileKeywords(
        where=where,
        sep=sep,
        decimal=decimal,
        encoding=encoding,
        na=list(na) or None,
        header=line,
        dayfirst=order,
        nrows=nrows,
        sheet=sheet,
    )


def _truth(option: str, text: str | None) -> bool | None:
    if text is not None and text.lower() not in _TRUTH:
        raise ValueError(f"--{option} takes yes or no, not {text!r}")
    return None if text is None else _TRUTH[text.lower()]
