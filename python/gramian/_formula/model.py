"""A formula with its factors compiled, and how the rows of a table are read for it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian._formula.factor import Factor
from gramian._formula.parsing import Coded, Spelled, Term, code, parse
from gramian._formula.values import Categories, Numbers, Shape, read_numbers
from gramian._options import FileKeywords
from gramian._sources import Frame, OneFrame, RowFault, Table, Wanted
from gramian._sources.frame import cut

# What cannot be streamed is computed in memory, for files of up to so many rows.
MAX_GATHERED_ROWS = 1_000_000
MISSING_HINT = 'pass missing="drop" to leave such rows out'


@dataclass(frozen=True, slots=True)
class Formula:
    text: str
    factors: tuple[Factor, ...]
    targets: tuple[Term, ...]
    terms: tuple[Term, ...]
    intercept: bool

    @staticmethod
    def compile(
        text: str, table: Table, reserved: list[str], intercept: bool, context: Mapping[str, Any]
    ) -> "Formula":
        """A dot stands for every column but the responses and those in `reserved`."""
        is_column = set(table.columns).__contains__

        def compiled(factor: Spelled) -> Factor:
            return Factor.compile(*factor, is_column, table.require, context)

        parsed = parse(text, ())
        if re.search(r"(?<![\w)])\.(?!\w)", text):  # A response may be named in Q(), or loosely.
            responses = (compiled(parsed.factors[f]) for term in parsed.targets for f in term)
            left_out = {*reserved, *(name for factor in responses for name in factor.columns)}
            parsed = parse(text, tuple(name for name in table.columns if name not in left_out))
        factors = tuple(map(compiled, parsed.factors))
        intercept &= parsed.intercept
        if not parsed.terms and not intercept:
            raise ValueError(f"the formula {text!r} has nothing to fit")
        return Formula(text, factors, parsed.targets, parsed.terms, intercept)

    def coded(self, shapes: Mapping[int, Shape]) -> tuple[Coded, ...]:
        categories = frozenset(f for f, shape in shapes.items() if shape.kind == "category")
        return code(self.terms, categories, self.intercept)


@dataclass(frozen=True, slots=True)
class Reader:
    """`weights` and `keys` name columns. The keys are those of clusters or groups."""

    formula: Formula
    time_unit: str
    drop: bool
    file_keywords: FileKeywords
    weights: str | None = None
    keys: str | None = None
    joint_keys: tuple[str, ...] = ()  # Columns whose values together make a group's key.
    with_targets: bool = True
    shapes: Mapping[int, Shape] | None = None  # Known after the first pass.

    @property
    def factors(self) -> dict[int, Factor]:
        terms = self.formula.targets * self.with_targets + self.formula.terms
        return {f: self.formula.factors[f] for term in terms for f in term}

    @property
    def wanted(self) -> Wanted:
        columns: dict[str, bool] = {}  # Whether each is used only for its labels.
        uses: list[tuple[str | None, bool]] = []
        copied, factors = False, self.factors
        for f, factor in factors.items():
            known = self.shapes is not None and self.shapes[f].kind == "category"
            label = factor.is_column and (factor.marked or known)
            uses += [(name, label) for name in factor.columns]
            copied |= label or not factor.is_column
        uses += [(self.weights, False), *((name, True) for name in (self.keys, *self.joint_keys))]
        for name, label in uses:
            if name is not None:
                columns[name] = columns.get(name, True) and label
        # After the fit, a result for each row must line up with the file. But code that looks at
        # other rows must see the ones that the fit saw.
        row_wise = all(x.expression is None or x.expression.row_wise for x in factors.values())
        every_row = self.shapes is not None and row_wise
        return Wanted(tuple(columns), frozenset(filter(columns.get, columns)), copied, every_row)

    def suit(self, table: Table) -> Table:
        """The table, or its rows in memory if a factor needs them all at once."""
        for factor in self.factors.values():
            learners = factor.expression.learners if factor.expression else []
            rereads = any(learner.name and not learner.state for learner in learners)
            if factor.needs_all_rows or (rereads and not table.rereadable):
                return OneFrame(table.gather(self.wanted, factor.text, MAX_GATHERED_ROWS))
        return table

    def read(self, frame: Frame) -> "Batch":
        values, responses = {}, {f for target in self.formula.targets for f in target}
        for f, factor in self.factors.items():
            shape = self.shapes[f] if self.shapes else None
            if shape is None and f in responses:
                if factor.marked:
                    raise TypeError(f"the response must be numbers, but is {factor.text}")
                shape = Shape("number")
            values[f] = found = factor.read(frame, self.time_unit, shape)
            if self.shapes and isinstance(found, Numbers) and not found.agrees(self.shapes[f]):
                raise unlike(factor, found.shape, self.shapes[f])
            if not self.drop and isinstance(found, Categories) and (found.codes < 0).any():
                row = int(np.argmax(found.codes < 0))
                raise RowFault(row, f"{factor.text!r} is missing; {MISSING_HINT}")
        weights = None
        if self.weights is not None:
            weights = read_numbers(frame.columns[self.weights], self.weights, self.time_unit)
        keys = None if self.keys is None else frame.columns[self.keys]
        return Batch(values, weights, keys, frame, 0, frame.rows)


def unlike(factor: Factor, found: Shape, expected: Shape) -> Exception:
    if found.kind == expected.kind:
        return ValueError(f"{factor.text} gives other columns for some rows than for others")
    kinds = [kind.replace("category", "label") + "s" for kind, _ in (found, expected)]
    return TypeError(f"{factor.text!r} holds {kinds[0]}, but held {kinds[1]} in earlier data")


@dataclass(frozen=True, slots=True)
class Batch:
    """The factors' values in some rows of a frame."""

    values: Mapping[int, Numbers | Categories]
    weights: Numbers | None
    keys: Any
    frame: Frame
    start: int
    rows: int

    def place(self, row: int) -> str:
        return self.frame.place(self.start + row)

    def parts(self, most_rows: int) -> Iterator["Batch"]:
        """At least one, and of nearly equal lengths."""
        count = -(-self.rows // most_rows)
        if count <= 1:
            yield self
            return
        for k in range(count):
            begin, end = self.rows * k // count, self.rows * (k + 1) // count
            yield replace(
                self,
                values={f: values.part(begin, end) for f, values in self.values.items()},
                weights=self.weights and self.weights.part(begin, end),
                keys=None if self.keys is None else cut(self.keys, begin, end),
                start=self.start + begin,
                rows=end - begin,
            )
