"""What the names in a formula's code stand for."""

import builtins
import copy
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gramian._base.errors import PACKAGE_FOLDER, require
from gramian._formulas.splines import SPLINES
from gramian._formulas.transforms import STREAMED
from gramian._formulas.vocabulary import CONTRASTS

_TYPE_NAMES = ("int", "float", "bool", "str")
MAX_HELD = 10_000
# The names that every formula knows. C is read from the syntax, and never called.
_OWN = {"np": np, "I": lambda x: x, "C": None, **STREAMED, **SPLINES}
_OWN |= {f.__name__: f for f in (np.log, np.log2, np.log10, np.exp, np.exp2)}
FORMULAIC = {*CONTRASTS, "contr", "lag", "hashed"}  # Imported only when one is used.
LANGUAGE = {*_OWN, *FORMULAIC}

ABSENT = object()
# Gives the caller's variable of a name, or ABSENT.
Context: TypeAlias = Callable[[str], Any]


def callers() -> Context:
    """The variables of the first caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame = frame.f_back
    return lambda name: frame.f_locals.get(name, frame.f_globals.get(name, ABSENT))


def nobodys(name: str) -> Any:
    return ABSENT


def is_inert(value: Any) -> bool:
    """Whether a caller's value can neither change nor keep anything of theirs alive."""
    scalar = type(value) in (int, float, bool, str) or isinstance(value, np.number)
    name = value.__name__ if isinstance(value, np.ufunc) else ""
    return value is ABSENT or value is np or scalar or value is vars(np).get(name, ABSENT)


def language(name: str) -> Any:
    if name in FORMULAIC:
        return require("formulaic.transforms", "tables").TRANSFORMS[name]
    return _OWN[name]


def stands_for_own(name: str, value: Any) -> bool:
    """Whether a caller's variable is only an import of what the language has by that name."""
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    return name in LANGUAGE and (home in ("formulaic", "patsy") or value is _OWN.get(name, _OWN))


def builtin(name: str, called: bool) -> Any:
    """Only where it is called or names a type, so that a column `id` is missed if it is absent."""
    return vars(builtins).get(name) if called or name in _TYPE_NAMES else None


class Module(NamedTuple):
    """Stands for a module, which cannot be pickled."""

    name: str


def hold(name: str, value: Any) -> Any:
    """One of the caller's values, as a model keeps it: safe from later changes, and never data."""
    if isinstance(value, ModuleType):
        return Module(value.__name__)
    is_table = hasattr(value, "iloc") or hasattr(value, "__arrow_c_stream__")
    is_container = isinstance(value, list | tuple | set | dict | np.ndarray)
    size = getattr(value, "size", None) or len(value) if is_container else 0
    if (is_table and not isinstance(value, type)) or size > MAX_HELD:
        raise ValueError(
            f"{name!r} in the formula is not a column of the data, but a {type(value).__name__} "
            "from outside it: add it to the data as a column"
        )
    return copy.deepcopy(value) if is_container else value


def release(held: Any) -> Any:
    return import_module(held.name) if isinstance(held, Module) else held
