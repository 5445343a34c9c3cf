"""Arrays, or a formula and its data, for the fits that need all their rows in memory at once."""

from typing import Any, NamedTuple

from gramian._input import Sample, Schema
from gramian._options import FileKeywords, check_flag, second_argument


class Whole(NamedTuple):
    schema: Schema
    sample: Sample
    keys: Any  # Of the groups.
    intercept: bool  # False also if the formula says so.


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
) -> Whole:
    """`given` is the call's X, y and data, and `purpose` names the call in messages."""
    X, y = given[0], second_argument(*given, file_keywords)
    intercept = check_flag("intercept", intercept)
    if not isinstance(X, str):
        missing = "raise" if missing is None else missing
        return Whole(*Schema.read(X, y, weights, missing, time_unit), keys, intercept)
    from gramian._formula import Problem

    reading = intercept, missing, time_unit, progress, file_keywords
    problem = Problem.pose(X, y, weights, keys, *reading, grouped=True)
    return Whole(*problem.gathered(purpose).whole(threads), problem.reader.formula.intercept)
