"""Arrays, or a formula and its data, for the fits that need all their rows in memory at once."""

from typing import Any

from gramian._input import Roles
from gramian._options import FileKeywords
from gramian._posing import pose
from gramian._problem import Gathered, ReadOptions


def read_whole(
    purpose: str,
    given: tuple[Any, Any, Any],
    weights: Any,
    keys: Any,
    intercept: bool,
    missing: str | None,
    time_unit: str,
    threads: int,
    progress: bool,
    file_keywords: FileKeywords,
) -> Gathered:
    """`given` is the call's X, y and data, and `purpose` names the call in messages."""
    X, y, data = given
    options = ReadOptions(
        intercept=intercept,
        missing=missing,
        time_unit=time_unit,
        threads=threads,
        progress=progress,
        file_keywords=file_keywords,
    )
    return pose(Roles(X, y, weights, groups=keys), data, options).gathered(purpose)
