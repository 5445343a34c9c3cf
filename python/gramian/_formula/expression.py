"""Code in a formula, such as `np.log(x)`: what its names stand for, and how it is run."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from gramian._formula import scope, transforms
from gramian._formula.parsing import QUOTED
from gramian._formula.vocabulary import SPLINES, Vocabulary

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

    @property
    def takes_arrays(self) -> bool:
        """Whether, on columns of numbers, it would do with arrays just what it does with Series."""
        plain = self.row_wise and _compiled(self.code).needs_no_series
        return plain and all(map(np.isscalar, self.held.values()))

    def run(self, code: str, columns: Mapping[str, Any]) -> Any:
        compiled = _compiled(code)
        names = {name: scope.language(name) for name in compiled.language - self.held.keys()}
        names |= {name: scope.release(x) for name, x in self.held.items()}
        names |= {f"_{j}": columns[name] for j, name in enumerate(self.columns) if name in columns}
        names["_states"] = [learner.state for learner in self.learners]
        names["_given"] = lambda *arguments, **keywords: (arguments, keywords)
        with np.errstate(divide="ignore", over="ignore"):  # Infinity is reported with its row.
            return eval(compiled.code, names)


class _Compiled(NamedTuple):
    code: CodeType
    language: set[str]  # The language's names that it uses.
    needs_no_series: bool


@lru_cache(maxsize=256)
def _compiled(code: str) -> _Compiled:
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    owners = {getattr(node.value, "id", None) for node in nodes if isinstance(node, ast.Attribute)}
    plain = owners <= {"np"} and not names & {"round", *scope.FORMULAIC}
    return _Compiled(compile(code, "<formula>", "eval"), names & scope.LANGUAGE, plain)


class Compiler(ast.NodeTransformer):
    def __init__(
        self,
        columns: Callable[[str], bool],
        require_column: Callable[[str], str],
        context: Mapping[str, Any],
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
        theirs = name in self._context and (not called or callable(self._context[name]))
        if theirs and not scope.stands_for_own(name, self._context[name]):
            self._values[name] = self._context[name]
            self._result.held[name] = scope.hold(name, self._context[name])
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
