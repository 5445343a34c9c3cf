"""Warnings, and the pieces that messages are made of."""

import os
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Any

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class RankWarning(UserWarning):
    """Some columns are collinear, so their coefficients cannot be told apart."""


class ConditionWarning(UserWarning):
    """The columns are so nearly collinear that the coefficients may have lost digits."""


class ConvergenceWarning(UserWarning):
    """An iterative fit stopped before it met its tolerance."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line of the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(names: Iterable[object], most: int = 10) -> str:
    """The names quoted and joined, cut short if they are many."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(map(repr, every[:most])) + rest


def require(module: str, extra: str) -> Any:
    """Import a module that comes with an extra, or say how to install that."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {error.name}, which comes with gramian's {extra!r} extra: "
            f'run `pip install ".[{extra}]"` in a checkout of gramian'
        ) from error
