"""A formula's sums in a file, to be merged with others or to predict from."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gramian._base.options import check_choice, check_flag, check_ridge
from gramian._data.times import TIME_UNITS
from gramian._formulas import stored
from gramian._formulas.cell_sums import CellSums, merge
from gramian._formulas.model import FactorReader, Formula
from gramian._models.fit import Fit
from gramian._models.formula_problem import solve_sums
from gramian._storage.container import Container, first_version_for, interpreting
from gramian._storage.parts import restore_moments, texts
from gramian._storage.state import VERSION, State

_ROUNDING = 1e-13


@dataclass(frozen=True, slots=True)
class FormulaState:
    KIND: ClassVar[str] = "formula"

    reader: FactorReader
    sums: CellSums
    ridge: float
    frequency: bool

    def fit(self, threads: int = 0) -> Fit:
        return solve_sums(self.reader, self.sums, self.ridge, self.frequency, threads)

    def merged(self, other: "FormulaState") -> "FormulaState":
        mine, theirs = self.reader.formula, other.reader.formula
        if _terms(mine) != _terms(theirs):
            raise ValueError(f"its formula is {theirs.text!r}, not {mine.text!r}")
        learned = _learned(mine), _learned(theirs)
        for f, (a, b) in enumerate(zip(mine.factors, theirs.factors, strict=True)):
            if a.rules(self.sums.shapes[f]) != b.rules(self.sums.shapes[f]):
                raise ValueError(
                    f"gramian 0.3.0 computed {a.text} by other rules, and saved only one of the "
                    "two: fit that one's data again"
                )
            if not all(map(_alike, learned[0][f], learned[1][f])):
                raise ValueError(
                    f"{a.text} has learned other values there; state them in the formula, "
                    "as in I(x - 10) for center(x)"
                )
        for what, a_setting, b_setting in (
            ("time unit", self.reader.time_unit, other.reader.time_unit),
            ("column of weights", self.reader.weights, other.reader.weights),
            ("ridge", self.ridge, other.ridge),
        ):
            if a_setting != b_setting:
                raise ValueError(f"its {what} is {b_setting!r}, not {a_setting!r}")
        if self.frequency != other.frequency:
            raise ValueError("its weights are of the other kind")
        return replace(self, sums=merge(mine, self.sums, other.sums))

    def to_bytes(self) -> bytes:
        formula, sums = self.reader.formula, self.sums
        state: State = stored.store_formula(formula) | {
            "time_unit": self.reader.time_unit,
            "weights": self.reader.weights,
            "frequency": self.frequency,
            "ridge": self.ridge,
            "cells": sums.cells,
            "moments": sums.moments.state(),
        }
        for f, factor in enumerate(state["factors"]):
            factor["kind"], factor["fields"] = sums.shapes[f].kind, sums.shapes[f].fields
            factor["levels"] = stored.store_levels(sums.levels.get(f, {}).values())
            factor["order"] = sums.orders.get(f)
        # 0.3.0 must refuse what it would compute otherwise.
        is_new = any(x.rules(sums.shapes[f]) == "formula" for f, x in enumerate(formula.factors))
        version = VERSION if is_new else first_version_for(state["moments"])
        return Container(self.KIND, state, version).to_bytes()

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "FormulaState":
        return FormulaState.of(Container.load(path), repr(os.fspath(path)))

    @staticmethod
    def of(container: Container, what: str) -> "FormulaState":
        if container.kind != FormulaState.KIND:
            raise ValueError(f"{what} was not saved by `gramian fit --save`: it has no formula")
        state = container.state
        with interpreting(what):
            time_unit, weights = state["time_unit"], state["weights"] and str(state["weights"])
            check_choice("time_unit", time_unit, TIME_UNITS)
            reader = FactorReader(stored.restore_formula(state), time_unit, True, {}, weights)
            ridge, frequency = check_ridge(state["ridge"]), check_flag("", state["frequency"])
            return FormulaState(reader, _restore_sums(state), ridge, frequency)


def _terms(formula: Formula) -> Any:
    return [f.text for f in formula.factors], formula.targets, formula.terms, formula.intercept


def _learned(formula: Formula) -> list[Any]:
    return [factor["learned"] for factor in stored.store_formula(formula)["factors"]]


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
        shapes[f] = stored.restore_shape(factor["kind"], factor["fields"])
        if factor["kind"] == "category":
            levels[f] = {level.key: level for level in stored.restore_levels(factor["levels"])}
            orders[f] = texts(factor["order"])
    cells = [tuple((int(f), str(pick)) for f, pick in cell) for cell in state["cells"]]
    moments = restore_moments(state["moments"])
    singles = {((f, key),) for f, seen in levels.items() for key in seen}
    if len(cells) != moments.terms or not moments.rows or not singles <= set(cells):
        raise ValueError("the columns do not match the moments")
    return CellSums(shapes, levels, orders, cells, moments)
