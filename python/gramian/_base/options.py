"""Checks of the keywords that many calls share. Each returns what the core takes."""

import operator
import os
from collections.abc import Collection, Sequence
from typing import Any, TypedDict, cast

from gramian._base.errors import listing

MAX_DEGREE = 50  # Of a polynomial or a spline.
# For the keywords of statsmodels, pyfixest and pandas.
_OUR_NAMES = {
    "cov_type": "cov=",
    "vcov": "cov=, with cluster= for clusters",
    "cov_kwds": "cluster= or lags=",
    "min_periods": "min_rows=",
    "min_nobs": "min_rows=",
}


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}")


def check_integer(name: str, value: Any, least: int, most: int = 2**62) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, not {number}")
    return number


def check_threads(threads: int | None) -> int:
    return 0 if threads is None else min(check_integer("threads", threads, 1), 1024)


def check_ridge(ridge: float, name: str = "ridge") -> float:
    try:
        if 0 <= ridge <= 1e280:
            return float(ridge)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be one number, not {ridge!r}") from None
    raise ValueError(f"{name} must be from 0 to 1e280, not {ridge!r}")


def check_flag(name: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    if getattr(value, "ndim", 0) != 0 or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_alpha(alpha: float) -> float:
    try:
        if 0 < alpha < 1:
            return float(alpha)
    except (TypeError, ValueError):
        raise TypeError(f"alpha must be one number, not {alpha!r}") from None
    raise ValueError(f"alpha must be between 0 and 1, not {alpha!r}")


def is_frequency(weight_kind: str) -> bool:
    if weight_kind == "precision":
        return False
    check_choice("weight_kind", weight_kind, ("precision", "frequency"))
    return True


def drops_missing(missing: str) -> bool:
    if missing == "raise":
        return False
    check_choice("missing", missing, ("raise", "drop"))
    return True


class FileKeywords(TypedDict, total=False):
    """Which rows of a formula's data to take, and how to read files. FileOptions explains those."""

    where: str | None
    sep: str | None
    decimal: str | None
    encoding: str | None
    na: str | float | Sequence[str | float] | None
    header: bool | int | None
    dayfirst: bool | None
    nrows: int | None
    sheet: str | int | None


def without_where(keywords: FileKeywords) -> FileKeywords:
    return cast(FileKeywords, {name: x for name, x in keywords.items() if name != "where"})


def kept_keywords(keywords: FileKeywords, paths: Sequence[str]) -> FileKeywords:
    """For a model's later passes. `nrows` must not cut short another file that it predicts for."""
    keywords = without_where(keywords)
    if keywords.get("nrows") is None:
        return keywords
    return cast(FileKeywords, {**keywords, "nrows_of": list(map(os.path.realpath, paths))})


def refuse_keywords(unknown: Collection[str]) -> None:
    if unknown:
        hints = (f"; here {x}= is called {_OUR_NAMES[x]}" for x in unknown if x in _OUR_NAMES)
        raise TypeError(f"unexpected keyword argument {listing(unknown)}{''.join(hints)}")


def refuse_covariance(unknown: Collection[str]) -> None:
    """For the fit of an accumulator, which takes no other keywords."""
    if given := [x for x in unknown if x in ("cov", "cluster", "cov_type", "cov_kwds", "vcov")]:
        raise TypeError(
            f"an accumulator's fit takes no {given[0]}=, as robust errors need a second pass over "
            "the rows: pass the data to gramian.fit, with cov= or cluster="
        )
    refuse_keywords(unknown)


def check_file_keywords(keywords: FileKeywords, for_files: bool) -> None:
    refuse_keywords([name for name in keywords if name not in FileKeywords.__annotations__])
    given = [name for name, x in keywords.items() if x is not None and name != "where"]
    if given and not for_files:
        raise TypeError(f"only a formula with the path of a file takes {listing(given)}")


def refuse_file_keywords(keywords: FileKeywords) -> None:
    """For a call with X and y."""
    check_file_keywords(keywords, for_files=False)
    if keywords.get("where") is not None:
        raise TypeError("where goes with a formula; for X and y, pass the rows that you want")


def second_argument(X: Any, y: Any, data: Any, file_keywords: FileKeywords) -> Any:
    """The y that goes with X, or the data that goes with a formula."""
    if isinstance(X, str):
        if (y is None) == (data is None):
            raise TypeError(f"the formula {X!r} needs its data, as the next argument or as data=")
        return y if data is None else data
    if y is None or data is not None:
        raise TypeError("pass either X and y, or a formula such as 'y ~ x' and its data")
    if file_keywords:
        refuse_file_keywords(file_keywords)
    return y
