"""Code in a formula, such as `np.log(x)`. It sees each column as a pandas Series."""

import ast
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gramian._errors import require
from gramian._formula import scope, transforms
from gramian._formula.parsing import QUOTED
from gramian._formula.vocabulary import SPLINES, Vocabulary
from gramian._input.series import is_instance

# With one of these, the code itself says what becomes of a missing value.
_MINDS_MISSING = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"}
_MINDS_MISSING |= {"ffill", "bfill", "interpolate", "lag", "shift"}


class Learner(NamedTuple):
    """A call of a transform that keeps a state."""

    name: str | None  # None unless it can learn a chunk at a time.
    arguments: str  # Code that gives the call's (arguments, keywords).
    self_contained: bool  # Whether its arguments give all that it would learn.
    state: transforms.State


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

    def run(self, code: str, columns: Mapping[str, Any]) -> Any:
        names = scope.language() | {name: scope.release(x) for name, x in self.held.items()}
        names |= {f"_{j}": columns[name] for j, name in enumerate(self.columns) if name in columns}
        names["_states"] = [learner.state for learner in self.learners]
        names["_given"] = lambda *arguments, **keywords: (arguments, keywords)
        with np.errstate(divide="ignore", over="ignore"):  # Infinity is reported with its row.
            return eval(code, names)


class Compiler(ast.NodeTransformer):
    def __init__(
        self,
        columns: Callable[[str], bool],
        require_column: Callable[[str], str],
        context: Mapping[str, Any],
    ) -> None:
        """A name is a column if `columns` says so; else the caller's; else the language's."""
        self._is_column, self._require, self._context = columns, require_column, context
        self._language = scope.language()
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
        theirs = name in self._context and (not called or callable(self._context[name]))
        if theirs and self._context[name] is not self._language.get(name, self):
            self._values[name] = self._context[name]
            self._result.held[name] = scope.hold(name, self._context[name])
        elif name in self._language and (called or name in ("np", "contr") or name.istitle()):
            self._values[name] = self._language[name]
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
        streamed = name in self._own and name in transforms.STREAMED
        if not streamed and not hasattr(self._values.get(name), "__is_stateful_transform__"):
            return
        given = {keyword.arg for keyword in node.keywords}
        bounded = {"lower_bound", "upper_bound"} <= given <= {*given} - {"df", "constraints"}
        complete = name in self._own and name in SPLINES and bounded and len(node.args) == 1
        arguments = _call("_given", node.args, node.keywords)
        node.keywords.append(ast.keyword("_state", ast.Name(f"_states[{len(learners)}]")))
        learners.append(Learner(name if streamed else None, arguments, complete, {}))


def _call(function: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    return ast.unparse(ast.Call(ast.Name(function), arguments, keywords))


def as_series(column: Any) -> Any:
    """Numbers become floats, wide enough to hold them, so that no product overflows."""
    pandas = sys.modules.get("pandas") or require("pandas", "tables")
    if is_instance(column, "pandas", "Series"):
        series = column.reset_index(drop=True)
    elif is_instance(column, "polars", "Series"):
        series = pandas.Series(column.to_numpy(), copy=False)
        if zone := getattr(column.dtype, "time_zone", None):
            series = series.dt.tz_localize("UTC").dt.tz_convert(zone)
    elif hasattr(column, "to_pandas"):
        series = column.to_pandas(date_as_object=False)
    else:
        series = pandas.Series(column, copy=False)
    if series.dtype == object:
        inferred = pandas.api.types.infer_dtype(series)
        if inferred in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
            series = pandas.to_numeric(series)
        elif inferred in ("date", "datetime"):
            series = pandas.to_datetime(series)
    if series.dtype.kind not in "iuf" or series.dtype == np.float64:
        return series
    long = series.dtype.kind != "f" and ((series > 2**53) | (series < -(2**53))).any()
    dtype = np.longdouble if long or series.dtype == np.longdouble else np.float64
    return pandas.Series(series.to_numpy(dtype, na_value=np.nan), copy=False)
