"""Operations on columns, by a formula's rules: a boolean is 0 or 1, and no integer overflows.

Columns of integers are held as floats that are wide enough for them. Where it would show, a whole
number is given as an integer, whatever its column's type: that type depends on the container, and
in pandas on whether a value is missing.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._formulas.gaps import is_vector

# These give integers for integers.
_CLOSED = operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg
_ARITHMETIC = (*_CLOSED, operator.truediv, operator.pow, operator.pos)
_BITWISE = operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift
_BITWISE_UFUNCS = np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.left_shift, np.right_shift
_ON_INTEGERS = set(map(id, (*_BITWISE, *_BITWISE_UFUNCS, np.gcd, np.lcm)))
# On Windows and on Apple's Arm, a long double is a double.
_LONG_FLOATS = np.finfo(np.longdouble).nmant >= 63


def kind_of(data: Any) -> str:
    """NumPy's letter for a vector's dtype; "-" for anything else."""
    return str(data.dtype.kind) if is_vector(data) else "-"


def _float_type(numbers: Any) -> type[np.floating[Any]]:
    if type(numbers) is not np.ndarray:
        numbers = np.asarray(numbers.dropna())
    whole = numbers.dtype.kind != "f"
    long = whole and (numbers.max(initial=0) > 2**53 or numbers.min(initial=0) < -(2**53))
    if long and not _LONG_FLOATS:
        _refuse_rounding(numbers)
    return np.longdouble if long or numbers.dtype == np.longdouble else np.float64


def _refuse_rounding(integers: NDArray[Any]) -> None:
    with np.errstate(invalid="ignore"):
        rounded = integers.astype(np.float64).astype(integers.dtype) != integers
    if rounded.any():
        raise ValueError(
            f"the integer {integers[rounded][0]} would be rounded, as NumPy has no wider float "
            "than float64 on this platform: subtract an offset from the column, or make it a float"
        )


def as_floats(data: Any, kinds: str = "biu") -> Any:
    """A vector of one of these kinds as floats; anything else as it is."""
    if kind_of(data) not in kinds:
        return data
    if isinstance(data, np.ndarray):
        return data.astype(_float_type(data), copy=False)
    return type(data)(data.to_numpy(_float_type(data), na_value=np.nan), data.index, copy=False)


def as_integers(data: Any) -> Any:
    """A vector of whole floats as integers, with 0 for NaN; anything else as it is."""
    if kind_of(data) != "f":
        return data
    values = np.nan_to_num(np.asarray(data))
    if not _are_whole(values).all():
        return data
    integers = values.astype(np.int64)
    return integers if isinstance(data, np.ndarray) else type(data)(integers, data.index)


def as_cells(floats: Any) -> NDArray[np.object_]:
    """Python's numbers, of which the whole ones are integers."""
    values = np.asarray(floats)
    cells, whole = values.astype(object), _are_whole(values)
    cells[whole] = values[whole].astype(np.int64)
    return cells


def _are_whole(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((values == np.trunc(values)) & (np.abs(values) < 2.0**63))


def needs_integers(function: Any) -> bool:
    return id(function) in _ON_INTEGERS


def is_arithmetic(function: Any) -> bool:
    if isinstance(function, np.ufunc):
        return f"{'d' * function.nin}->d" in function.types
    return function in _ARITHMETIC


def calculate(function: Callable[..., Any], operands: list[Any], booleans: bool) -> Any:
    """`function` is arithmetic. Unless `booleans`, NumPy's rules hold for those."""
    kinds = set(map(kind_of, operands)) - {"-"}
    if function is operator.mul and kinds == {"b"} and all(map(is_vector, operands)):
        return function(*operands)  # The product of 0s and 1s, and still fit to be a condition.
    result = function(*(as_floats(x, "biu" if booleans else "iu") for x in operands))
    scalars = (x for x in operands if not is_vector(x))
    integers = "i" in kinds and kinds <= {"i", "b"} and all(type(x) is int for x in scalars)
    if integers and function in _CLOSED and np.all(np.abs(np.asarray(result)) < 2**53):
        return result.astype(np.int64)
    return result


def call_vectorized(function: np.vectorize, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Left to itself, `np.vectorize` casts every value to the type of the first."""
    arguments = [as_cells(x) if kind_of(x) == "f" else x for x in arguments]
    if function.otypes is not None or function.signature is not None:
        return function(*arguments, **keywords)
    of_objects = np.vectorize(function.pyfunc, [object], excluded=function.excluded)
    cells = of_objects(*arguments, **keywords)
    if cells.ndim != 1:
        return cells
    return require("pandas", "tables").Series(cells, dtype=object).infer_objects().to_numpy()
