"""A formula with its factors compiled, and how the rows of a table are read for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gramian._base.options import FileKeywords
from gramian._data import Frame, OneFrame, RowFault, Table, Wanted
from gramian._data.table import cut
from gramian._formulas.effect_terms import EffectTerm, effects_in
from gramian._formulas.factor import Factor
from gramian._formulas.gaps import Gaps, union
from gramian._formulas.terms import CodedTerm, Term, code_stages, code_terms
from gramian._formulas.values import NUMBER, Categories, Numbers, Shape, read_numbers

# What cannot be streamed is computed in memory, for files of up to so many rows.
MAX_GATHERED_ROWS = 1_000_000
MISSING_HINT = 'pass missing="drop" to leave such rows out'
# One column of keys, or one for each way of clustering.
KeyNames: TypeAlias = str | tuple[str, ...] | None


class Formula:
    """A term is a product of factors, which it names by their places."""

    def __init__(
        self,
        text: str,
        factors: tuple[Factor, ...],
        targets: tuple[Term, ...],
        terms: tuple[Term, ...],
        intercept: bool,
        stages: tuple[int, int] | None = None,
    ) -> None:
        """`stages` counts the last terms: the endogenous ones, and after them the instruments."""
        self.stages = stages
        self.text, self.factors, self.intercept = text, factors, intercept
        self.targets, self.terms = targets, terms
        self.responses = tuple({f: None for term in targets for f in term})
        self.predictors = tuple({f: None for term in terms for f in term})
        # The factors in which a fit may keep what it learns.
        self.learning = [f for f, factor in enumerate(factors) if factor.learns]
        self._codings: dict[frozenset[int], tuple[CodedTerm, ...]] = {}

    @property
    def effect_terms(self) -> tuple[EffectTerm, ...]:
        return effects_in(self.text)

    def coded_stages(self, shapes: Mapping[int, Shape]) -> tuple[tuple[CodedTerm, ...], ...]:
        assert self.stages is not None
        spanning = frozenset(f for f in self.predictors if self.factors[f].spans_one(shapes[f]))
        return code_stages(self.terms, self.stages, spanning, self.intercept)

    def without_instruments(self) -> "Formula":
        assert self.stages is not None
        terms = self.terms[: len(self.terms) - self.stages[1]]
        return Formula(self.text, self.factors, self.targets, terms, self.intercept)

    def unlearned(self) -> "Formula":
        """For a fit to use and keep. It shares with this one only what no fit changes."""
        if not self.learning:
            return self
        factors = tuple(x.unlearned() if x.learns else x for x in self.factors)
        formula = Formula(self.text, factors, self.targets, self.terms, self.intercept, self.stages)
        formula._codings = self._codings
        return formula

    def coded(self, shapes: Mapping[int, Shape]) -> tuple[CodedTerm, ...]:
        """The products that span the terms with no column to spare."""
        spanning = frozenset(f for f in self.predictors if self.factors[f].spans_one(shapes[f]))
        if self.stages:
            return sum(self.coded_stages(shapes), ())
        if spanning not in self._codings:
            self._codings[spanning] = code_terms(self.terms, spanning, self.intercept)
        return self._codings[spanning]


@dataclass(frozen=True, slots=True)
class FactorReader:
    """`weights` and `keys` name columns. The keys are those of clusters or groups."""

    formula: Formula
    time_unit: str
    drop: bool
    file_keywords: FileKeywords
    weights: str | None = None
    keys: KeyNames = None
    joint_keys: tuple[str, ...] = ()  # Columns whose values together make a group's key.
    with_targets: bool = True
    shapes: Mapping[int, Shape] | None = None  # Known after the first pass.
    where: Factor | None = None  # It chose the rows that were fitted.

    @property
    def factors(self) -> dict[int, Factor]:
        """Those that are read, by their places."""
        formula = self.formula
        places = formula.responses + formula.predictors if self.with_targets else formula.predictors
        return {f: formula.factors[f] for f in places}

    @property
    def key_names(self) -> tuple[str, ...]:
        return (self.keys,) if isinstance(self.keys, str) else self.keys or ()

    @property
    def wanted(self) -> Wanted:
        columns: list[str] = []
        labels: set[str] = set()
        numbers, computes, row_wise = {self.weights}, False, True
        for f, factor in self.factors.items():
            columns += factor.columns
            if not factor.is_column:
                computes, row_wise = True, row_wise and factor.row_wise
                labels.update(texts := factor.texts)
                numbers.update(set(factor.columns) - texts)
            elif factor.marked or (self.shapes and self.shapes[f].kind == "category"):
                labels.update(factor.columns)
            else:
                numbers.update(factor.columns)
        keys = [*self.key_names, *self.joint_keys]
        for effect in self.formula.effect_terms:
            keys += effect.keys
            columns += effect.slopes
            numbers.update(effect.slopes)
        columns += keys if self.weights is None else [self.weights, *keys]
        has_products = any(len(term) > 1 for term in self.formula.terms)
        return Wanted(
            tuple(dict.fromkeys(columns)),
            labels=frozenset(labels.union(keys) - numbers),
            copied=computes or has_products or bool(labels),
            # After the fit, a result for each row must line up with the file. But code that looks
            # at other rows must see the ones that the fit saw.
            every_row=self.shapes is not None and row_wise,
            keys=frozenset(keys),
        )

    def later(self, weights: str | None, keys: KeyNames, with_targets: bool) -> "FactorReader":
        """For a pass after the fit. It drops rows, also those whose level has no estimate."""
        return replace(self, drop=True, weights=weights, keys=keys, with_targets=with_targets)

    def knowing(self, shapes: Mapping[int, Shape]) -> "FactorReader":
        return replace(self, shapes=shapes)

    def suit(self, table: Table) -> Table:
        """The table, or its rows in memory if a factor needs them all at once."""
        for f in self.formula.learning:
            factor = self.formula.factors[f]
            assert factor.expression is not None
            needs_a_pass = any(x.streams and not x.state for x in factor.expression.learners)
            needs_memory = factor.needs_all_rows or (needs_a_pass and not table.rereadable)
            if needs_memory and f in self.factors:
                return OneFrame(table.gather(self.wanted, factor.text, MAX_GATHERED_ROWS))
        return table

    def read(self, frame: Frame, threads: int) -> "FactorBatch":
        try:
            values = self._values(frame, threads)
            weights = None
            if self.weights is not None:
                weights = read_numbers(frame.columns[self.weights], self.weights, self.time_unit)
        except RowFault as fault:
            raise fault.within(frame) from None
        keys = [frame.columns[name] for name in self.key_names]
        return FactorBatch(values, weights, keys, frame, 0, frame.rows, threads)

    def _values(self, frame: Frame, threads: int) -> dict[int, Numbers | Categories]:
        values, shapes = {}, self.shapes
        for f, factor in self.factors.items():
            shape = shapes[f] if shapes else None
            if shape is None and f in self.formula.responses:
                if factor.marked:
                    raise TypeError(f"the response must be numbers, but is {factor.text}")
                shape = NUMBER
            values[f] = found = factor.read(frame, self.time_unit, shape, threads)
            if isinstance(found, Numbers):
                if shapes and not found.agrees(shapes[f]):
                    raise unlike(factor, found.shape, shapes[f])
            elif not self.drop and (found.codes < 0).any():
                row = int(np.argmax(found.codes < 0))
                raise RowFault(row, f"{factor.text!r} is missing; {MISSING_HINT}")
        return values


def unlike(factor: Factor, found: Shape, expected: Shape) -> Exception:
    if found.orders != expected.orders:
        return ValueError(
            f"{factor.text} ranks a category whose order is not the same in all the data: give it "
            "one ordered type throughout, or name the levels with isin"
        )
    if found.kind == expected.kind:
        return ValueError(f"{factor.text} gives other columns for some rows than for others")
    kinds = [x.kind.replace("category", "label") + "s" for x in (found, expected)]
    return TypeError(f"{factor.text!r} holds {kinds[0]}, but held {kinds[1]} in earlier data")


@dataclass(slots=True)
class FactorBatch:
    """The factors' values in some rows of a frame."""

    values: dict[int, Numbers | Categories]
    weights: Numbers | None
    keys: list[Any]  # A column for each of the reader's.
    frame: Frame
    start: int
    rows: int
    threads: int  # The most that may number its keys.

    @property
    def sizes(self) -> dict[int, int]:
        """Each factor's columns or levels."""
        items = self.values.items()
        return {f: len(x.views if isinstance(x, Numbers) else x.levels) for f, x in items}

    def without_level(self) -> Gaps:
        """The rows that lack the level of some category."""
        codes = [x.codes for x in self.values.values() if isinstance(x, Categories)]
        return union(x < 0 for x in codes if x.min(initial=0) < 0)

    def place(self, row: int) -> str:
        return self.frame.place(self.start + row)

    def parts(self, most_rows: int) -> Iterator["FactorBatch"]:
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
                keys=[cut(column, begin, end) for column in self.keys],
                start=self.start + begin,
                rows=end - begin,
            )
