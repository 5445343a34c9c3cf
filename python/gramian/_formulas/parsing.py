"""From a formula's text to its terms.

formulaic parses the text and applies each operator. Arithmetic that was meant for I(), such as
`a**2` or `a - b`, is also valid as an operation on terms, but one that changes nothing. So every
operation is checked before it is applied.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NoReturn

from gramian._base.errors import require
from gramian._formulas.compiler import QUOTED
from gramian._formulas.factor import Factor
from gramian._formulas.model import Formula
from gramian._formulas.parts import split_formula
from gramian._formulas.terms import Term, check_columns

_WRAP = "write arithmetic, and code of more than one call, inside I(), as in I(a**2)"


class Parser:
    """A set of terms is formulaic's OrderedSet. Its factors are named by their keys here."""

    def __init__(
        self,
        text: str,
        compile_factor: Callable[[str, bool], Factor],
        columns: Sequence[str],
        reserved: Collection[str],
    ) -> None:
        """`compile_factor` takes a text, and whether that is code and not a name.

        A dot stands for `columns`, but for the responses and those in `reserved`.
        """
        self._text, self._compile, self._columns = text, compile_factor, columns
        self._beside_dot = set(reserved)
        self._has_dot = False
        self._formulaic = require("formulaic", "tables")
        self._types = require("formulaic.parser.types", "tables")
        self._factors: dict[str, Factor] = {}
        self._quoted: dict[str, str] = {}  # Strings and quoted names, by their stand-ins.

    def formula(self, intercept: bool) -> Formula:
        parts = split_formula(self._text)
        try:
            left, right = self._sides(parts.main)
            targets = self._responses(left)
            stages = self._first_stage(parts.first_stage) if parts.first_stage else []
            terms = self._sum(right, outermost=True)
        except (self._formulaic.errors.FormulaicError, SyntaxError, RecursionError) as error:
            cause = self._restored(str(error).partition("\n")[0]).rstrip(".")
            self._refuse(f"cannot be read: {cause}; {_WRAP}")
        varying = _varying(terms)
        intercept &= len(varying) < len(terms)
        if stages:
            varying = self._with_stages(varying, *stages)
        self._check_terms(targets, varying)
        if not varying and not intercept:
            self._refuse("has nothing to fit")
        places: dict[str, int] = {}
        numbered = _numbered(targets, places), _numbered(varying, places)
        factors = tuple(self._factors[key] for key in places)
        counts = (len(stages[0]), len(stages[1])) if stages else None
        return Formula(self._text, factors, *numbered, intercept, counts)

    def _sides(self, part: str) -> tuple[Any, Any]:
        # formulaic's tokens end at a bracket within a string, and fail on names like `area (m²)`.
        found = dict.fromkeys(match[0] for match in QUOTED.finditer(self._text))
        stand_ins = {quoted: f"_quoted{k}_" for k, quoted in enumerate(found)}
        self._quoted = {stand_in: quoted for quoted, stand_in in stand_ins.items()}
        plain = QUOTED.sub(lambda match: stand_ins[match[0]], part)
        tree = require("formulaic.parser", "tables").DefaultFormulaParser().get_ast(plain)
        if _symbol(tree) != "~" or len(tree.args) != 2:
            self._refuse("has no response: write it as in 'y ~ a + b'")
        return tree.args[0], tree.args[1]

    def _first_stage(self, part: str) -> list[list[Any]]:
        """The endogenous terms and the instruments. A dot in the main part leaves both out."""
        sides = [_varying(self._sum(side, outermost=False)) for side in self._sides(part)]
        if not all(sides) or self._has_dot:
            self._refuse("must name its endogenous terms and instruments, as in '| price ~ cost'")
        for factor in self._factors.values():
            self._beside_dot.update(factor.columns)
        return sides

    def _with_stages(self, terms: list[Any], endog: list[Any], instruments: list[Any]) -> list[Any]:
        if twice := [term for term in endog if term in terms + instruments]:
            self._refuse(
                f"has {self._shown(twice)} both as endogenous and as exogenous: an endogenous "
                "term stands only before the second ~"
            )
        return terms + endog + instruments

    def _responses(self, node: Any) -> Any:
        pending = [node]
        while pending:
            part = pending.pop()
            if _symbol(part) in ("+", ":"):
                pending += part.args
            elif _symbol(part):
                written = self._text.partition("~")[0].strip().replace("^", "**")
                self._refuse(
                    f"has {_symbol(part)!r} in its response: for arithmetic, write I({written})"
                )
        targets = self._terms(node)
        for term in targets:
            self._check_no_constant(term)
            for factor in term.factors:
                self._beside_dot.update(self._factors[factor.expr].columns)
        return targets

    def _terms(self, node: Any) -> Any:
        symbol = _symbol(node)
        if symbol == "|":
            self._refuse(f"has a | within a part; {_WRAP}")
        if symbol is None:
            return self._of_token(node)
        if symbol in ("+", "-"):
            return self._sum(node, outermost=False)
        if symbol == ".":
            self._has_dot = True
            names = (name for name in self._columns if name not in self._beside_dot)
            return self._types.OrderedSet(self._term(Factor(name, (name,))) for name in names)
        left, right = map(self._terms, node.args)
        if not left or not right:
            self._refuse(f"has no terms on one side of {symbol!r}; {_WRAP}")
        terms = node.operator.to_terms(left, right)
        check_columns(len(terms))
        if symbol in ("**", "^"):
            exponent = self._shown(right)
            if terms == left and exponent != "1" and _symbol(node.args[0]) != ".":
                base = self._shown(left).replace(":", " * ")
                base = f"({base})" if " " in base else base
                self._refuse(
                    f"crosses {base} with itself, which adds no term: for a power, write "
                    f"I({base}**{exponent})"
                )
        elif len(left) == 1 and left == right:
            self._refuse(
                f"crosses {self._shown(left)} with itself, which adds no term: for its square, "
                f"write I({self._shown(left)}**2)"
            )
        return terms

    def _sum(self, node: Any, outermost: bool) -> Any:
        """A loop takes the chain of + and -, which may be too long for recursion."""
        summands = []
        while _symbol(node) in ("+", "-") and len(node.args) == 2:
            summands.append((_symbol(node), node.args[1]))
            node = node.args[0]
        summands.append(
            (_symbol(node), node.args[0]) if _symbol(node) in ("+", "-") else ("+", node)
        )
        total: dict[Any, None] = {}
        for sign, summand in reversed(summands):
            for term in self._terms(summand):
                if sign == "+":
                    total[term] = None
                elif term in total:
                    del total[term]
                elif not (outermost if _is_one(term) else self._is_beside_dot(term)):
                    shown = self._shown([term])
                    self._refuse(
                        f"removes {shown}, which is not among the terms before it: to subtract, "
                        f"write I(... - {shown})"
                    )
        return self._types.OrderedSet(total)

    def _is_beside_dot(self, term: Any) -> bool:
        """Whether it is a column that a dot leaves out anyway, as in `. - weight`."""
        factor = self._factors.get(term.factors[0].expr)
        if len(term.factors) > 1 or factor is None or not self._has_dot:
            return False
        return factor.is_column and factor.columns[0] in self._beside_dot

    def _of_token(self, token: Any) -> Any:
        if token.kind is token.Kind.VALUE:
            return token.to_terms()
        if token.kind is token.Kind.PYTHON:
            # Strings take their standard spelling, as the rest of the code has.
            code = ast.unparse(ast.parse(self._restored(token.token, names=False), mode="eval"))
            factor = self._compile(self._restored(code), True)
        else:
            factor = self._compile(self._restored(token.token).strip("`"), False)
        return self._types.OrderedSet([self._term(factor)])

    def _term(self, factor: Factor) -> Any:
        """A column is one factor, however it is spelled."""
        plain = factor.is_column and not factor.marked
        key = f"column {factor.columns[0]}" if plain else f"code {factor.text}"
        self._factors.setdefault(key, factor)
        return self._types.Term([self._types.Factor(key, eval_method="lookup")])

    def _check_terms(self, targets: Iterable[Any], terms: Sequence[Any]) -> None:
        for term in terms:
            self._check_no_constant(term)
            if term in targets:
                self._refuse(
                    f"has its response, {self._shown([term])}, among the terms: leave it out, "
                    "or write lag() for its value in the row before"
                )

    def _check_no_constant(self, term: Any) -> None:
        if term.degree < len(term.factors):
            self._refuse(
                f"has a constant in the term {self._shown([term])}; write arithmetic as I(2 * x)"
            )

    def _restored(self, text: str, names: bool = True) -> str:
        """With the strings in place of their stand-ins, and the quoted `names` too."""

        def written(stand_in: re.Match[str]) -> str:
            quoted = self._quoted.get(stand_in[0], stand_in[0])
            return quoted if names or not quoted.startswith("`") else stand_in[0]

        return re.sub(r"_quoted\d+_", written, text)

    def _shown(self, terms: Iterable[Any]) -> str:
        def shown(key: str) -> str:
            return self._factors[key].text if key in self._factors else key

        return " + ".join(":".join(shown(f.expr) for f in term.factors) for term in terms)

    def _refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"the formula {self._text[:200]!r} {reason}") from None


def _symbol(node: Any) -> str | None:
    """That of a node's operator; None for a token."""
    return node.operator.symbol if hasattr(node, "operator") else None


def _is_one(term: Any) -> bool:
    return [factor.expr for factor in term.factors] == ["1"]


def _varying(terms: Iterable[Any]) -> list[Any]:
    return sorted((term for term in terms if not _is_one(term)), key=lambda term: term.degree)


def _numbered(terms: Iterable[Any], places: dict[str, int]) -> tuple[Term, ...]:
    """Factors that are not yet in `places` get the next ones."""
    return tuple(
        tuple(places.setdefault(factor.expr, len(places)) for factor in term.factors)
        for term in terms
    )
