"""Runs a formula's code a node at a time, so that each operation can follow a formula's rules.

Those are the rules of `arithmetic`, and that a row which lacks an operand lacks the result too,
until the code fills it. A node of another kind, such as a lambda, is left to Python.
"""

import ast
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from gramian._base.errors import require
from gramian._formulas import arithmetic, dates, gaps
from gramian._formulas.arithmetic import as_floats, as_integers, kind_of
from gramian._formulas.gaps import Evaluated, Gaps, is_vector, nulls_of, union
from gramian._formulas.operands import as_formula_series
from gramian._formulas.splines import SPLINES
from gramian._formulas.transforms import STREAMED
from gramian._formulas.vocabulary import METHODS

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ANDS = operator.and_, np.logical_and, np.bitwise_and
_ORS = operator.or_, np.logical_or, np.bitwise_or
_ARITHMETIC_METHODS = {"add", "sub", "mul", "pow", "radd", "rsub", "rmul", "rpow", "diff", "dot"}
_ARITHMETIC_METHODS |= {"subtract", "multiply", "prod", "cumprod"}
# These must see which rows are missing, and take only numbers.
_SEE_NAN = {"isnan", "isfinite", "nan_to_num", "_given", *STREAMED, *SPLINES}
CLOCK = " clock"  # Ends the name of a column's times as they were written, without their offsets.


class Evaluator:
    def __init__(
        self,
        names: dict[str, Any],
        rows: int,
        find_nulls: Callable[[Any], Gaps],
        minds_missing: bool,
        numpy_rules: bool,
    ) -> None:
        """Unless the code `minds_missing`, the caller sees to the columns' own gaps.

        With `numpy_rules`, no gap is followed, and booleans are not taken for numbers.
        """
        self._names, self._rows, self._find_nulls = names, rows, find_nulls
        self._minds_missing, self._numpy_rules = minds_missing, numpy_rules

    def evaluate(self, node: ast.expr) -> Evaluated:
        match node:
            case (
                ast.Compare(ast.Name(name), _, [ast.Constant(str())])
                | ast.Compare(ast.Constant(str()), _, [ast.Name(name)])
                | ast.Call(ast.Attribute(ast.Name(name), "between"), [ast.Constant(str()), *_])
            ) if name + CLOCK in self._names:  # As in pandas, such a text is a local time.
                return self._as_written().evaluate(node)
            case ast.Constant(value):
                return Evaluated(value)
            case ast.Name(name) if name in self._names:
                data = self._names[name]
                return self._result(data, self._nulls(data) if self._minds_missing else None)
            case ast.Call(_, given, keywords) if _are_plain(given) and all(k.arg for k in keywords):
                return self._call(node)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                if function := _OPERATORS.get(type(op)):
                    return self._apply(function, [self.evaluate(left), self.evaluate(right)], {})
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return self._apply(_OPERATORS[type(op)], [self.evaluate(operand)], {})
            case ast.Attribute(ast.Attribute(column, "dt"), name) if name in dates.FIELDS:
                times = self._on_clock(column, name)
                return self._result(dates.field(times.data, name), times.gaps)
            case ast.Attribute(_, name):
                owner = self._owner(node)
                return self._result(getattr(owner.data, name), owner.gaps)
            case ast.Subscript(value, index):
                return self._subscript(self.evaluate(value), self.evaluate(index))
            case ast.List(items) | ast.Tuple(items) if _are_plain(items):
                results = list(map(self.evaluate, items))
                data = [result.data for result in results]
                carried = union(result.gaps for result in results)
                return Evaluated(data if isinstance(node, ast.List) else tuple(data), carried)
            case ast.Slice(lower, upper, step):
                return Evaluated(
                    slice(*(x and self.evaluate(x).data for x in (lower, upper, step)))
                )
        return Evaluated(eval(compile(ast.Expression(node), "<formula>", "eval"), self._names))

    def _owner(self, node: ast.Attribute) -> Evaluated:
        match node.value:
            case ast.Attribute(column, "dt"):
                times = self._on_clock(column, node.attr)
                return Evaluated(times.data.dt, times.gaps)
        return self.evaluate(node.value)

    def _on_clock(self, times: ast.expr, member: str) -> Evaluated:
        """The times of which `.dt.member` is taken: as they were written, if a file gave offsets.

        Durations, and code that converts between zones, need the instants.
        """
        instants = self.evaluate(times)
        has_clocks = any(name.endswith(CLOCK) for name in self._names)
        if not has_clocks or kind_of(instants.data) != "M" or "tz" in member + ast.unparse(times):
            return instants
        return self._as_written().evaluate(times)

    def _as_written(self) -> "Evaluator":
        """One whose columns of times are those of the clock."""
        names = {k: self._names.get(k + CLOCK, x) for k, x in self._names.items() if CLOCK not in k}
        rules = self._minds_missing, self._numpy_rules
        return Evaluator(names, self._rows, self._find_nulls, *rules)

    def _subscript(self, owner: Evaluated, index: Evaluated) -> Evaluated:
        is_lookup = isinstance(owner.data, np.ndarray)
        data = owner.data[as_integers(index.data) if is_lookup else index.data]
        return self._result(data, union([owner.gaps, index.gaps, self._nulls(index.data)]))

    def _call(self, node: ast.Call) -> Evaluated:
        owner, name = None, getattr(node.func, "id", "")
        if isinstance(node.func, ast.Attribute):
            owner, name = self._owner(node.func), node.func.attr
            if isinstance(owner.data, ModuleType):
                function, owner = getattr(owner.data, name), None
        else:
            function = self.evaluate(node.func).data
        arguments = list(map(self.evaluate, node.args))
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        if name in _SEE_NAN and arguments and arguments[0].gaps is not None:
            arguments[0] = Evaluated(
                Evaluated(as_floats(arguments[0].data), arguments[0].gaps).shown()
            )
        if gaps.decides_on_gaps(node) or name == "isfinite" or self._lambda_minds_missing(node):
            function = function if owner is None else getattr(owner.shown(), name)
            return self._mind_missing(function, arguments, keywords)
        if owner is not None:
            return self._method(owner, name, arguments, keywords)
        result = self._apply(function, arguments, keywords)
        if function is np.select:
            return self._select(node, result)
        return result

    def _lambda_minds_missing(self, call: ast.Call) -> bool:
        parts = [call.func, *call.args] if self._minds_missing else []
        if isinstance(call.func, ast.Call):  # As in np.vectorize(lambda v: ...)(x).
            parts += call.func.args
        return any(isinstance(part, ast.Lambda) and gaps.minds_missing(part) for part in parts)

    def _mind_missing(
        self, function: Any, arguments: list[Evaluated], keywords: dict[str, Evaluated]
    ) -> Evaluated:
        """The function sees the gaps, and leaves only those that its result shows."""
        shown = [Evaluated(argument.shown()) for argument in arguments]
        data = self._compute(
            function, shown, {k: Evaluated(x.shown()) for k, x in keywords.items()}
        )
        return self._result(data, self._nulls(data))

    def _method(
        self,
        owner: Evaluated,
        name: str,
        arguments: list[Evaluated],
        keywords: dict[str, Evaluated],
    ) -> Evaluated:
        target = owner.data
        if name in _ARITHMETIC_METHODS and not self._numpy_rules:
            target = as_floats(target)
        if name == "astype" and kind_of(target) == "f" and not self._numpy_rules:
            target = as_formula_series(target)
            if arguments and _is_integer_type(arguments[0].data):
                target = target.fillna(0)  # Those rows stay gaps.
        if name not in METHODS:  # It may look at other rows, and must pass over the gaps.
            target = Evaluated(target, owner.gaps).shown()
        data = self._compute(getattr(target, name), arguments, keywords)
        given = [*arguments, *keywords.values()]
        if name in ("where", "mask") and arguments and is_vector(given[0].data):
            other = given[1] if len(given) > 1 else Evaluated(None)
            branches = (owner, other) if name == "where" else (other, owner)
            carried = gaps.of_choice(given[0], *branches)
        else:
            carried = self._carried(data, [owner, *given])
        return self._result(data, union([carried, self._nulls(data)]))

    def _apply(
        self, function: Any, arguments: list[Evaluated], keywords: dict[str, Evaluated]
    ) -> Evaluated:
        """For a function or an operator."""
        data = self._compute(function, arguments, keywords)
        if function is np.where and len(arguments) == 3:
            return self._result(data, gaps.of_choice(*arguments))
        if function in _ANDS + _ORS and kind_of(data) == "b":
            return self._result(data, gaps.of_logic(arguments, decisive=function in _ORS))
        given = [*arguments, *keywords.values()]
        if arithmetic.needs_integers(function):
            given = [Evaluated(x.data, union([x.gaps, self._nulls(x.data)])) for x in given]
        return self._result(data, self._carried(data, given))

    def _select(self, node: ast.Call, result: Evaluated) -> Evaluated:
        """`np.select` is a chain of choices. Their parts are run again only if there are gaps."""
        match node.args:
            case [ast.List(conditions), ast.List(choices), *rest] if result.gaps is not None:
                default = [*rest, *(keyword.value for keyword in node.keywords), ast.Constant(0)]
                chain = self.evaluate(default[0])
                for pair in reversed(list(zip(conditions, choices, strict=True))):
                    condition, choice = map(self.evaluate, pair)
                    chain = Evaluated(None, gaps.of_choice(condition, choice, chain))
                return Evaluated(result.data, chain.gaps)
        return result

    def _compute(
        self, function: Any, arguments: list[Evaluated], keywords: dict[str, Evaluated]
    ) -> Any:
        given, named = [x.data for x in arguments], {k: x.data for k, x in keywords.items()}
        if isinstance(function, np.vectorize) and not self._numpy_rules:
            return arithmetic.call_vectorized(function, given, named)
        if function is operator.xor and set(map(kind_of, given)) != {"b"} and not self._numpy_rules:
            raise TypeError("^ is the exclusive or of two conditions; for a power, write **")
        if arithmetic.needs_integers(function):
            return function(*map(as_integers, given), **named)
        has_integers = not {"b", "i", "u"}.isdisjoint(map(kind_of, given))
        if has_integers and not named and arithmetic.is_arithmetic(function):
            return arithmetic.calculate(function, given, not self._numpy_rules)
        return function(*given, **named)

    def _carried(self, data: Any, operands: list[Evaluated]) -> Gaps:
        """The operands' gaps. A boolean or an integer that was made of NaN is one too."""
        found = [operand.gaps for operand in operands]
        if kind_of(data) in "biu":
            found += [self._nulls(operand.data) for operand in operands]
        return union(found)

    def _nulls(self, data: Any) -> Gaps:
        nulls = self._find_nulls(data) if is_vector(data) else None
        return nulls if nulls is not None and self._lines_up(data) else None

    def _lines_up(self, data: Any) -> bool:
        """Whether it has the frame's rows, in order. That is assumed of an accessor or a list."""
        if isinstance(data, np.ndarray):
            return bool(data.shape[:1] == (self._rows,))
        if is_vector(data):
            return bool(data.index.equals(require("pandas", "tables").RangeIndex(self._rows)))
        return not (np.isscalar(data) or hasattr(data, "isoformat"))

    def _result(self, data: Any, lacking: Gaps) -> Evaluated:
        """Booleans of which some are missing become plain ones, with gaps."""
        if self._numpy_rules or (lacking is None and type(data) is np.ndarray):
            return Evaluated(data)
        if _holds_loose_booleans(data) and self._lines_up(data):
            lacking = union([lacking, nulls_of(data)])
            data = data.mask(data.isna(), False).astype(bool)
        return Evaluated(data, lacking if lacking is not None and self._lines_up(data) else None)


def _are_plain(items: Sequence[ast.expr]) -> bool:
    return not any(isinstance(item, ast.Starred) for item in items)


def _is_integer_type(dtype: Any) -> bool:
    return bool(require("pandas", "tables").api.types.is_integer_dtype(dtype))


def _holds_loose_booleans(data: Any) -> bool:
    """Whether it is a Series of booleans that could be missing: masked ones, or objects."""
    if isinstance(data, np.ndarray) or kind_of(data) not in "bO" or data.dtype == bool:
        return False
    return bool(require("pandas", "tables").api.types.infer_dtype(data) == "boolean")
