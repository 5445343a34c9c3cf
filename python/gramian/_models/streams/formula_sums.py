"""The sums of a formula's rows, with what is needed to merge and to store them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian._base.options import FileKeywords, check_choice, without_where
from gramian._base.penalty import Penalty
from gramian._data.times import TIME_UNITS
from gramian._formulas import stored
from gramian._formulas.cell_sums import CellSums, merge
from gramian._formulas.factor import Factor
from gramian._formulas.model import FactorReader, Formula
from gramian._models.fit import Fit
from gramian._models.formula_problem import solve_sums
from gramian._storage.container import first_version_for
from gramian._storage.parts import restore_moments, texts
from gramian._storage.state import VERSION, State

_ROUNDING = 1e-13


@dataclass(frozen=True, slots=True)
class FormulaSums:
    reader: FactorReader
    sums: CellSums

    def merged(self, other: "FormulaSums") -> "FormulaSums":
        """Its errors speak of `other` as "it"."""
        mine, theirs = self.reader, other.reader
        if mine.formula is not theirs.formula:
            self._check_same_columns(theirs.formula)
        for what, own, others in (
            ("time unit", mine.time_unit, theirs.time_unit),
            ("column of weights", mine.weights, theirs.weights),
        ):
            if own != others:
                raise ValueError(f"its {what} is {others!r}, not {own!r}")
        for where in filter(None, (mine.where, theirs.where)):
            if where.expression and where.expression.learners:
                raise ValueError(f"{where.text} learns from all the rows: state its values")
        for factor in filter(None, (*mine.formula.factors, mine.where, theirs.where)):
            code = factor.expression
            if code and not code.row_wise and code.depends_on_others(or_neighbours=True):
                raise ValueError(
                    f"{factor.text} may depend on other rows, so it cannot be computed a piece "
                    "at a time: make it a column"
                )
        if mine.where and mine.where.text != (theirs.where and theirs.where.text):
            mine = replace(mine, where=None)
        return FormulaSums(mine, merge(mine.formula, self.sums, other.sums))

    def _check_same_columns(self, theirs: Formula) -> None:
        mine, shapes = self.reader.formula, self.sums.shapes
        if _terms(mine) != _terms(theirs):
            raise ValueError(f"its formula is {theirs.text!r}, not {mine.text!r}")
        for f, (a, b) in enumerate(zip(mine.factors, theirs.factors, strict=True)):
            if a.rules(shapes[f]) != b.rules(shapes[f]):
                raise ValueError(
                    f"gramian 0.3.0 computed {a.text} by other rules, and saved only one of the "
                    "two: fit that one's data again"
                )
            if _variables(a) != _variables(b):
                raise ValueError(f"the variables in {a.text} have other values there")
            if not all(map(_alike, _learned(a), _learned(b))):
                raise ValueError(
                    f"{a.text} has learned other values there; state them in the formula, "
                    "as in I(x - 10) for center(x)"
                )

    def count_rows(self, frequency: bool) -> float:
        return self.sums.moments.weight if frequency else self.sums.moments.rows

    def fit(self, penalty: Penalty, every_level: bool, frequency: bool, threads: int) -> Fit:
        return solve_sums(self.reader, self.sums, penalty, every_level, frequency, threads)

    def state(self) -> State:
        sums, where = self.sums, self.reader.where
        state: State = stored.store_formula(self.reader.formula) | {
            "time_unit": self.reader.time_unit,
            "weights": self.reader.weights,
            "where": where and stored.store_factor(where),
            "cells": sums.cells,
            "moments": sums.moments.state(),
        }
        for f, factor in enumerate(state["factors"]):
            factor["kind"], factor["fields"], factor["ranked"] = sums.shapes[f]
            factor["levels"] = stored.store_levels(sums.levels.get(f, {}).values())
            factor["order"] = sums.orders.get(f)
        return state

    def first_version(self) -> int:
        """The oldest format that holds them. 0.3.0 must refuse what it would compute otherwise."""
        factors, shapes = self.reader.formula.factors, self.sums.shapes
        is_new = any(x.rules(shapes[f]) == "formula" for f, x in enumerate(factors))
        return VERSION if is_new else first_version_for(self.sums.moments.state())

    @staticmethod
    def from_state(state: State, drop: bool, keywords: FileKeywords) -> "FormulaSums":
        time_unit, weights = state["time_unit"], state["weights"] and str(state["weights"])
        check_choice("time_unit", time_unit, TIME_UNITS)
        where = state.get("where") and stored.restore_factor(state["where"])
        formula, keywords = stored.restore_formula(state), without_where(keywords)
        reader = FactorReader(formula, time_unit, drop, keywords, weights, where=where)
        return FormulaSums(reader, _restore_sums(state))


def _terms(formula: Formula) -> Any:
    texts = [factor.text for factor in formula.factors]
    parts = formula.intercept, formula.stages, formula.effect_terms
    return texts, formula.targets, formula.terms, parts


def _variables(factor: Factor) -> dict[str, str]:
    """The caller's values in its code, but for functions, which have no value to compare."""
    held = factor.expression.held if factor.expression else {}
    return {name: repr(value) for name, value in held.items() if not callable(value)}


def _learned(factor: Factor) -> list[dict[str, Any]]:
    calls = factor.expression.learners if factor.expression else []
    return [{key: np.asarray(x).tolist() for key, x in call.state.items()} for call in calls]


def _alike(first: Any, second: Any) -> bool:
    """Whether a transform has learned the same, but for the rounding of sums over the same values.

    Centres are judged against the spread, so that no digit of a fit depends on which is kept.
    """
    norms, others = first.get("norms2", ()), second.get("norms2", ())
    if not (len(norms) == len(others) > 1 and min(norms) > 0):
        return bool(first == second)
    used, spread = len(norms) - 1, math.sqrt(norms[1] / norms[0])  # A last alpha is never used.
    return np.allclose(norms, others, _ROUNDING, 0) and np.allclose(
        first["alpha"][:used], second["alpha"][:used], 0, _ROUNDING * spread
    )


def _restore_sums(state: State) -> CellSums:
    shapes, levels, orders = {}, {}, {}
    for f, factor in enumerate(state["factors"]):
        shapes[f] = stored.restore_shape(factor["kind"], factor["fields"], factor.get("ranked", ()))
        if factor["kind"] == "category":
            levels[f] = {level.key: level for level in stored.restore_levels(factor["levels"])}
            orders[f] = texts(factor["order"])
    cells = [tuple((int(f), str(pick)) for f, pick in cell) for cell in state["cells"]]
    moments = restore_moments(state["moments"])
    singles = {((f, key),) for f, seen in levels.items() for key in seen}
    if len(cells) != moments.terms or not singles <= set(cells):
        raise ValueError("the columns do not match the moments")
    return CellSums(shapes, levels, orders, cells, moments)
