"""From the text of code in a formula to an Expression: what each of its names stands for."""

import ast
import re
from collections.abc import Callable
from typing import Any

from gramian._formulas import scope, transforms
from gramian._formulas.expression import Expression, StatefulCall
from gramian._formulas.gaps import minds_missing
from gramian._formulas.splines import SPLINES
from gramian._formulas.vocabulary import Vocabulary

# A string, or else a name in backticks.
QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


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
            match node:
                case ast.arg(name) | ast.Name(name, ast.Store()):
                    self._bound.add(name)
        result.minds_missing = minds_missing(tree)
        settings = []
        match tree:
            case ast.Call(ast.Name("C"), [values, *others], keywords):  # Never the caller's C.
                tree = self.visit(values)
                others, keywords = list(map(self.visit, others)), list(map(self.visit, keywords))
                result.settings = _call("_given", others, keywords)
                settings = [*others, *(keyword.value for keyword in keywords)]
            case _:
                tree = self.visit(tree)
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
        complete = own and name in SPLINES and _states_its_basis(node)
        arguments = _call("_given", node.args, node.keywords)
        node.keywords.append(ast.keyword("_state", ast.Name(f"_states[{len(learners)}]")))
        learners.append(StatefulCall(name if own else None, arguments, complete, {}))


def _states_its_basis(spline: ast.Call) -> bool:
    """Whether a spline's arguments leave it nothing to learn from the data."""
    given = {keyword.arg for keyword in spline.keywords}
    has_bounds = "lower_bound" in given and "upper_bound" in given
    # `df`, which may also come by position, puts knots at quantiles; constraints may centre.
    needs_data = "df" in given or "constraints" in given or len(spline.args) > 1
    return has_bounds and not needs_data


def _call(function: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> str:
    return ast.unparse(ast.Call(ast.Name(function), arguments, keywords))
