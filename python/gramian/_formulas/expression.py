"""Code in a formula, such as `np.log(x)`, and its values for the rows of a frame."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gramian._data import Frame
from gramian._formulas import dates, scope, transforms
from gramian._formulas.comparisons import Comparison, comparisons_in
from gramian._formulas.dependence import depends_on_others
from gramian._formulas.evaluation import CLOCK, Evaluator
from gramian._formulas.gaps import Evaluated, NullFinder, is_blank, union
from gramian._formulas.operands import (
    Parts,
    as_array,
    as_formula_series,
    as_parts,
    as_series,
    detached,
    masked,
)
from gramian._formulas.splines import SPLINES

# These give NaN for NaN.
_KEEP_NAN = {"I", "abs", "sqrt", "square", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"}
_KEEP_NAN |= {"sin", "cos", "tan", "tanh", "_given", *transforms.STREAMED, *SPLINES}


class StatefulCall(NamedTuple):
    """A call of a transform that keeps what it learns from the data."""

    name: str | None  # None for a function of the caller's.
    arguments: str  # Code that gives the call's (arguments, keywords).
    self_contained: bool  # Whether its arguments give all that it would learn.
    state: transforms.Learned

    @property
    def streams(self) -> bool:
        """Whether it can learn a chunk at a time."""
        return self.name in transforms.STREAMED


class _Syntax:
    """A piece of code, parsed, and what its tree shows."""

    def __init__(self, code: str) -> None:
        self._code = code
        self.tree = ast.parse(code, mode="eval").body
        nodes = list(ast.walk(self.tree))
        owners = {owner for node in nodes if (owner := _owner_of_field(node))}
        names = [node for node in nodes if isinstance(node, ast.Name)]
        used = {name.id for name in names}
        self.language = {name: scope.language(name) for name in used & scope.LANGUAGE}
        # The names of which it uses only the fields of dates.
        self.dated = used - {name.id for name in names if name not in owners}
        members = [node for node in nodes if isinstance(node, ast.Attribute)]
        self.needs_series = bool(used & {"round", *scope.FORMULAIC}) or not all(
            getattr(_owner_of_field(node) or node.value, "id", None) in ("np", *self.dated)
            for node in members
        )
        self.comparisons = comparisons_in(nodes)
        self.keeps_nan = _keeps_nan(self.tree)
        self.compiled = compile(code, "<formula>", "eval")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Syntax, (self._code,)  # For Dask's workers: compiled code does not pickle.


@dataclass(slots=True)
class Expression:
    """Columns are named _0, _1, ... in the code, and a learner's state is _states[its place]."""

    code: str = ""
    settings: str | None = None  # If the whole is C(...): code for the arguments after the first.
    columns: list[str] = field(default_factory=list)
    held: dict[str, Any] = field(default_factory=dict)  # The caller's values.
    learners: list[StatefulCall] = field(default_factory=list)  # Inner calls first.
    row_wise: bool = False
    portable: bool = False  # Whether a saved model may hold it.
    minds_missing: bool = False
    # 0.3.0 fitted its models to code as NumPy runs it, where True + True is True, and took
    # the fields of dates with offsets in UTC.
    numpy_rules: bool = False
    _parsed: dict[str, _Syntax] = field(default_factory=dict)  # Copies share it.

    def unlearned(self) -> "Expression":
        """A copy whose transforms have seen no data."""
        return replace(self, learners=[call._replace(state={}) for call in self.learners])

    @property
    def is_b_spline(self) -> bool:
        outermost = self.code.replace("I(", "").startswith("bs(")
        return outermost and isinstance(self._syntax(self.code).tree, ast.Call)

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """By the names of the columns. Code of 0.3.0 compares them as they come."""
        found = {} if self.numpy_rules else self._syntax(self.code).comparisons
        return {name: found[f"_{j}"] for j, name in enumerate(self.columns) if f"_{j}" in found}

    @property
    def same_by_either_rules(self) -> bool:
        """Whether its syntax shows that `numpy_rules` makes no difference to its values."""
        tree = self._syntax(self.code).tree
        if any(map(_owner_of_field, ast.walk(tree))):
            return False
        match tree:
            case ast.Call(ast.Name("I"), [ast.Compare() as test]) | (ast.Compare() as test):
                sides = [test.left, *test.comparators]
                has_date = any(re.match(r"'\d{4}", ast.unparse(side)) for side in sides)
                return not has_date and all(map(_is_plain_operand, sides))
        sums = (x for x in ast.walk(tree) if isinstance(x, ast.BinOp) and type(x.op) is ast.Add)
        adds_booleans = any(_may_be_boolean(x.left) and _may_be_boolean(x.right) for x in sums)
        return _keeps_nan(tree) and not adds_booleans

    def operands(self, frame: Frame) -> dict[str, Any]:
        """Its columns, by their names in the code: arrays if it could not tell, or else Series."""
        columns = {f"_{j}": frame.columns[name] for j, name in enumerate(self.columns)}
        written = {} if self.numpy_rules else frame.clocks
        clocks = {f"_{j}": written[name] for j, name in enumerate(self.columns) if name in written}
        if self._takes_arrays:
            dated = self._syntax(self.code).dated
            arrays = {
                name: dates.as_dates(clocks.get(name, column))
                if name in dated
                else as_array(column)
                for name, column in columns.items()
            }
            if all(array is not None for array in arrays.values()):
                return arrays
        columns |= {name + CLOCK: clock for name, clock in clocks.items()}
        convert = as_series if self.numpy_rules else as_formula_series
        return {name: convert(column) for name, column in columns.items()}

    @property
    def _takes_arrays(self) -> bool:
        plain = self.row_wise and not self._syntax(self.code).needs_series
        return plain and all(map(np.isscalar, self.held.values()))

    def values(self, operands: Mapping[str, Any], rows: int) -> Parts:
        """Unless the code says what becomes of them, rows that lack an operand are missing."""
        find_nulls = NullFinder(operands.values())
        try:
            data, gaps = self._run(self.code, operands, rows, find_nulls)
        except (AttributeError, TypeError):
            # A column without a value does not show its type, so it lacks `.str`, for instance.
            if self.minds_missing or not any(map(is_blank, operands.values())):
                raise
            return {None: np.full(rows, np.nan)}
        shows_gaps = self._syntax(self.code).keeps_nan and self._takes_arrays
        if not (self.minds_missing or shows_gaps):
            gaps = union([gaps, *map(find_nulls, operands.values())])
        return masked(as_parts(data, rows), gaps)

    def arguments(self, code: str, operands: Mapping[str, Any], rows: int) -> Any:
        """The arguments and the keywords that `settings`, or a learner's code, stands for."""
        return self._run(code, operands, rows, NullFinder(operands.values())).data

    def depends_on_others(self, or_neighbours: bool = False) -> bool:
        columns = [f"_{j}" for j in range(len(self.columns))]
        return depends_on_others(self.code, self._names(self.code), columns, or_neighbours)

    @np.errstate(divide="ignore", over="ignore")  # Infinity is reported with its row.
    def _run(
        self, code: str, operands: Mapping[str, Any], rows: int, find_nulls: NullFinder
    ) -> Evaluated:
        names, may_write = self._names(code), self._may_write(code)
        for name, operand in operands.items():
            names[name] = detached(operand) if may_write else operand
        syntax = self._syntax(code)
        if syntax.keeps_nan and not syntax.dated and all(map(_is_floats, operands.values())):
            return Evaluated(eval(syntax.compiled, names))  # No boolean, integer or gap can arise.
        evaluator = Evaluator(names, rows, find_nulls, self.minds_missing, self.numpy_rules)
        return evaluator.evaluate(syntax.tree)

    def _names(self, code: str) -> dict[str, Any]:
        held = {name: scope.release(value) for name, value in self.held.items()}
        own = {"_given": _given, "_states": [call.state for call in self.learners]}
        return self._syntax(code).language | held | own

    def _may_write(self, code: str) -> bool:
        """Operands are views of the data, and some of NumPy ignores the read-only flag.

        Of the row-wise vocabulary only nan_to_num can write, but a module may have it by any name.
        """
        if not self.row_wise or "nan_to_num" in code:
            return True
        return any(x is np.nan_to_num or isinstance(x, scope.Module) for x in self.held.values())

    def _syntax(self, code: str) -> _Syntax:
        if code not in self._parsed:
            self._parsed[code] = _Syntax(code)
        return self._parsed[code]


def _is_floats(operand: Any) -> bool:
    return isinstance(operand.dtype, np.dtype) and operand.dtype.kind == "f"


def _given(*arguments: Any, **keywords: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    return arguments, keywords


def _owner_of_field(node: ast.AST) -> ast.expr | None:
    """The x of `x.dt.month`."""
    match node:
        case ast.Attribute(ast.Attribute(owner, "dt"), name) if name in dates.FIELDS:
            return owner
    return None


def _keeps_nan(node: ast.expr) -> bool:
    """For row-wise code, where a transform's further arguments are constants."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            return _keeps_nan(left) and _keeps_nan(right)
        case ast.BinOp(left, ast.Pow(), ast.Constant(power)):
            return power != 0 and _keeps_nan(left)
        case ast.UnaryOp(ast.USub(), operand):
            return _keeps_nan(operand)
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [first, *_]):
            return name in _KEEP_NAN and _keeps_nan(first)
        case ast.Call(ast.Attribute(ast.Name(), "fillna"), [ast.Constant(int() | float())], []):
            return True  # It leaves no gap.
    return _is_plain_operand(node)


def _is_plain_operand(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        node = node.operand
    return isinstance(_owner_of_field(node) or node, ast.Name | ast.Constant)


def _may_be_boolean(node: ast.expr) -> bool:
    """For code that keeps NaN, and so has no comparison."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):
            return _may_be_boolean(left) and _may_be_boolean(right)
        case ast.Call(ast.Name("I" | "abs") | ast.Attribute(_, "abs"), [first]):
            return _may_be_boolean(first)
        case ast.Call(ast.Attribute(column, "fillna")):
            return _may_be_boolean(column)
    return isinstance(node, ast.Name)
