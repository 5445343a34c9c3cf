"""Code in a formula, such as `np.log(x)`: what its names stand for, and how it is run."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from gramian._formula import dates, scope, transforms
from gramian._formula.operands import as_array, detached
from gramian._formula.splines import SPLINES
from gramian._formula.vocabulary import Vocabulary

# A string, or else a name in backticks.
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
# With one of these, the code itself says what becomes of a missing value.
_MINDS_MISSING = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"}
_MINDS_MISSING |= {"ffill", "bfill", "interpolate", "lag", "shift"}
# These give NaN for NaN.
_KEEP_NAN = {"I", "abs", "sqrt", "square", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"}
_KEEP_NAN |= {"sin", "cos", "tan", "tanh", "_field", *transforms.STREAMED, *SPLINES}


class Learner(NamedTuple):
    """A call of a transform that keeps a state."""

    name: str | None  # None for a function of the caller's.
    arguments: str  # Code that gives the call's (arguments, keywords).
    self_contained: bool  # Whether its arguments give all that it would learn.
    state: transforms.State

    @property
    def streams(self) -> bool:
        """Whether it can learn a chunk at a time."""
        return self.name in transforms.STREAMED


@dataclass(slots=True)
class Expression:
    """Columns are named _0, _1, ... in the code, and a learner's state is _states[its place]."""

    code: str = ""
    settings: str | None = None  # If the whole is C(...): code for the arguments after the first.
    columns: list[str] = field(default_factory=list)
    held: dict[str, Any] = field(default_factory=dict)  # The caller's values.
    learners: list[Learner] = field(default_factory=list)  # Inner calls first.
    row_wise: bool = False
    portable: bool = False  # Whether a saved model may hold it.
    minds_missing: bool = False

    def unlearned(self) -> "Expression":
        """A copy whose transforms have seen no data."""
        learners = [Learner(name, given, whole, {}) for name, given, whole, _ in self.learners]
        flags = self.row_wise, self.portable, self.minds_missing
        return Expression(self.code, self.settings, self.columns, self.held, learners, *flags)

    def arrays(self, columns: Mapping[str, Any]) -> list[Any] | None:
        """Its operands, if they need not be Series."""
        if not self.takes_arrays:
            return None
        dated, arrays = _compiled(self.code).dated, []
        for j, name in enumerate(self.columns):
            convert = dates.as_dates if dated and f"_{j}" in dated else as_array
            if (array := convert(columns[name])) is None:
                return None
            arrays.append(array)
        return arrays

    @property
    def takes_arrays(self) -> bool:
        """Whether, on numbers and dates, it would do with arrays just what it does with Series."""
        plain = self.row_wise and _compiled(self.code).needs_no_series
        return plain and (not self.held or all(map(np.isscalar, self.held.values())))

    @property
    def needs_mask(self) -> bool:
        """Whether it may give a value, as `x > 0` does, for a row that should stay missing."""
        return not (self.minds_missing or (_compiled(self.code).keeps_nan and self.takes_arrays))

    @np.errstate(divide="ignore", over="ignore")  # Infinity is reported with its row.
    def run(self, code: str, operands: Sequence[Any]) -> Any:
        """`operands` are the values of its columns."""
        compiled = _compiled(code)
        names = compiled.language.copy()
        # Operands are views of the data, and some of NumPy ignores the read-only flag. Of the
        # row-wise vocabulary only nan_to_num can write, but a module may have it by any name.
        only_reads = self.row_wise and "nan_to_num" not in code
        for name, value in self.held.items():
            names[name] = scope.release(value)
            only_reads &= value is not np.nan_to_num and not isinstance(value, scope.Module)
        for j, operand in enumerate(operands):
            names[f"_{j}"] = operand if only_reads else detached(operand)
        names["_states"] = [learner.state for learner in self.learners] if self.learners else ()
        return eval(compiled.code, names)


class _Compiled(NamedTuple):
    code: CodeType
    language: dict[str, Any]  # The language's values that it uses.
    needs_no_series: bool
    keeps_nan: bool
    dated: frozenset[str]  # The names of which it uses only the fields of dates.


@lru_cache(maxsize=256)
def _compiled(code: str) -> _Compiled:
    tree = (fields := dates.FieldCalls()).visit(ast.parse(code, mode="eval"))
    nodes = list(ast.walk(tree))
    others = {node.id for node in nodes if isinstance(node, ast.Name) and node not in fields.owners}
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    owners = {getattr(node.value, "id", None) for node in nodes if isinstance(node, ast.Attribute)}
    plain = owners <= {"np"} and not names & {"round", *scope.FORMULAIC}
    language = {name: scope.language(name) for name in names & scope.LANGUAGE}
    language["_given"] = lambda *arguments, **keywords: (arguments, keywords)
    language["_field"] = dates.field
    plain &= all(isinstance(owner, ast.Name) and owner.id not in others for owner in fields.owners)
    compiled = compile(ast.unparse(tree), "<formula>", "eval")
    return _Compiled(compiled, language, plain, _keeps_nan(tree.body), frozenset(names - others))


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
    return isinstance(node, ast.Name | ast.Constant)


class Compiler(ast.NodeTransformer):
    def __init__(
        self,
        columns: Callable[[str], bool],
        require_column: Callable[[str], str],
        context: scope.Context,
    ) -> None:
        """A name is a column if `columns` says so; else the caller's; else the language's."""
        self._is_column, self._require, self._context = columns, require_column, context
        self._values: dict[str, Any] = {}
        self._own: set[str] = set()
        self._bound: set[str] = set()
        self._result = Expression()

    def compile(self, text: str) -> Expression:
        """Evaluates nothing."""
        result = self._result
        source = QUOTED.sub(lambda m: m[1] or f"Q({m[2]!r})", text)
        tree = ast.parse(source.strip(), mode="eval").body
        for node in ast.walk(tree):
            if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store):
                self._bound.add(getattr(node, "arg", None) or getattr(node, "id", ""))
            used = getattr(node, "attr", None) or getattr(getattr(node, "func", None), "id", None)
            result.minds_missing |= used in _MINDS_MISSING
        tree, settings = self.visit(tree), []
        match tree:
            case ast.Call(ast.Name("C"), [tree, *others], keywords) if "C" in self._own:
                result.settings = _call("_given", others, keywords)
                settings = [*others, *(keyword.value for keyword in keywords)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in self._own & {"C", "hashed"}:
                raise ValueError(
                    f"{text}: a category must be written C(...), with nothing around it"
                )
        columns = [f"_{j}" for j in range(len(result.columns))]
        vocabulary = Vocabulary(columns, self._values, self._own)
        result.row_wise = vocabulary.row_wise(tree)
        fixed = result.row_wise and all(map(vocabulary.constant, settings))
        result.portable = fixed and not result.held
        self._add_learners(tree)
        result.code = ast.unparse(tree)
        return result

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return self._column(name)
        if isinstance(node.func, ast.Name):
            self._look_up(node.func.id, called=True)
        else:
            node.func = self.visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # As in Sepal.Length.
        return self._column(dotted) if self._is_column(dotted) else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = node.id
        if name in self._bound or (not self._is_column(name) and self._look_up(name, called=False)):
            return node
        return self._column(name)

    def _column(self, name: str) -> ast.Name:
        columns, found = self._result.columns, self._require(name)
        if found not in columns:
            columns.append(found)
        return ast.Name(f"_{columns.index(found)}")

    def _look_up(self, name: str, called: bool) -> bool:
        value = self._context(name)
        theirs = value is not scope.ABSENT and (not called or callable(value))
        if theirs and not scope.stands_for_own(name, value):
            self._values[name] = value
            self._result.held[name] = scope.hold(name, value)
        elif name in scope.LANGUAGE and (called or name in ("np", "contr") or name.istitle()):
            self._values[name] = scope.language(name)
            self._own.add(name)
        elif (value := scope.builtin(name, called)) is not None:
            self._values[name] = value
        elif called and name not in self._bound:
            raise ValueError(f"the formula calls {name!r}, but there is no such function")
        else:
            return False
        return True

    def _add_learners(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self._add_learners(child)
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return
        name, learners = node.func.id, self._result.learners
        own = name in self._own and (name in transforms.STREAMED or name in SPLINES)
        if not own and not hasattr(self._values.get(name), "__is_stateful_transform__"):
            return
        given = {keyword.arg for keyword in node.keywords}
        bounded = {"lower_bound", "upper_bound"} <= given <= {*given} - {"df", "constraints"}
        complete = own and name in SPLINES and bounded and len(node.args) == 1
        arguments = _call("_given", node.args, node.keywords)
        node.keywords.append(ast.keyword("_state", ast.Name(f"_states[{len(learners)}]")))
        learners.append(Learner(name if own else None, arguments, complete, {}))


def _call(function: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    return ast.unparse(ast.Call(ast.Name(function), arguments, keywords))
