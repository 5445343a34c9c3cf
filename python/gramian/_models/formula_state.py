"""A formula's sums in a file, to be merged with others or to predict from.

Such a file may come from anyone. Names and levels in it are only ever compared. Code in it is held
to the row-wise vocabulary, with none of the caller's names, before any of it runs.
"""

import json
import math
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian._base.options import check_choice, check_flag, check_integer, check_ridge
from gramian._data.times import TIME_UNITS
from gramian._formulas.cell_sums import CellSums, merge
from gramian._formulas.factor import Factor
from gramian._formulas.levels import Level
from gramian._formulas.model import Formula, Reader
from gramian._formulas.scope import nobodys
from gramian._formulas.values import Shape
from gramian._models.fit import Fit
from gramian._models.formula_problem import solve_sums
from gramian._storage.container import Container, interpreting
from gramian._storage.moments import restore_moments, store_moments

_KIND = "formula"
_ROUNDING = 1e-13


@dataclass(frozen=True, slots=True)
class State:
    reader: Reader
    sums: CellSums
    ridge: float
    frequency: bool

    def fit(self, threads: int = 0) -> Fit:
        return solve_sums(self.reader, self.sums, self.ridge, self.frequency, threads)

    def merged(self, other: "State") -> "State":
        mine, theirs = self.reader.formula, other.reader.formula
        if _terms(mine) != _terms(theirs):
            raise ValueError(f"its formula is {theirs.text!r}, not {mine.text!r}")
        if mine.coded(self.sums.shapes) != theirs.coded(self.sums.shapes):
            raise ValueError("another version of gramian gave its splines other columns")
        for a, b in zip(mine.factors, theirs.factors, strict=True):
            if not all(map(_alike, _learned(a), _learned(b))):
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
        check_portable(formula)
        moments, arrays = store_moments(sums.moments)
        factors = [
            {
                "text": factor.text,
                "code": factor.marked or factor.expression is not None,
                "numpy_rules": factor.expression is not None and factor.expression.numpy_rules,
                "columns": factor.columns,
                "learned": _learned(factor),
                "kind": sums.shapes[f].kind,
                "fields": sums.shapes[f].fields,
                "levels": list(sums.levels.get(f, {}).values()),
                "order": sums.orders.get(f),
            }
            for f, factor in enumerate(formula.factors)
        ]
        header = {
            "formula": formula.text,
            "factors": factors,
            "targets": formula.targets,
            "terms": formula.terms,
            "intercept": formula.intercept,
            "time_unit": self.reader.time_unit,
            "weights": self.reader.weights,
            "frequency": self.frequency,
            "ridge": self.ridge,
            "cells": sums.cells,
            "moments": moments,
        }
        return Container(_KIND, header, arrays).to_bytes()

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "State":
        container, what = Container.load(path), repr(os.fspath(path))
        if container.kind != _KIND:
            raise ValueError(f"{what} was not saved by `gramian fit --save`: it has no formula")
        header = container.header
        with interpreting(what):
            reader = _restore_reader(header)
            check_portable(reader.formula)
            sums = _restore_sums(header, container.arrays)
            return State(
                reader, sums, check_ridge(header["ridge"]), check_flag("", header["frequency"])
            )


def check_portable(formula: Formula) -> None:
    for factor in formula.factors:
        if factor.expression is not None and not factor.expression.portable:
            raise ValueError(
                f"a saved state cannot hold {factor.text}: only arithmetic, comparisons, NumPy's "
                "element-wise functions and the formula language's own are safe to run on loading"
            )


def _terms(formula: Formula) -> Any:
    return [f.text for f in formula.factors], formula.targets, formula.terms, formula.intercept


def _learned(factor: Factor) -> Any:
    states = [learner.state for learner in factor.expression.learners] if factor.expression else []
    return json.loads(json.dumps(states, default=lambda array: array.tolist()))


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


def _restore_reader(header: dict[str, Any]) -> Reader:
    factors = tuple(map(_restore_factor, header["factors"]))
    targets, terms = (
        tuple(tuple(check_integer("a factor", f, 0, len(factors) - 1) for f in t) for t in side)
        for side in (header["targets"], header["terms"])
    )
    intercept = check_flag("intercept", header["intercept"])
    formula = Formula(str(header["formula"]), factors, targets, terms, intercept)
    check_choice("time_unit", header["time_unit"], TIME_UNITS)
    return Reader(
        formula, header["time_unit"], True, {}, header["weights"] and str(header["weights"])
    )


def _restore_factor(entry: dict[str, Any]) -> Factor:
    factor = Factor.compile(
        str(entry["text"]), entry["code"], entry["columns"].__contains__, str, nobodys
    )
    if factor.expression is not None:
        factor.expression.numpy_rules = bool(entry.get("numpy_rules", True))
    learners = factor.expression.learners if factor.expression else []
    for learner, state in zip(learners, entry["learned"], strict=True):
        learner.state.update(state)
        if learner.state.get("constraints") is not None:
            learner.state["constraints"] = np.array(state["constraints"], np.float64)
    return factor


def _restore_sums(header: dict[str, Any], arrays: dict[str, Any]) -> CellSums:
    shapes, levels, orders = {}, {}, {}
    for f, entry in enumerate(header["factors"]):
        check_choice("a kind", entry["kind"], ("category", "number", "datetime", "duration"))
        shapes[f] = Shape(entry["kind"], _texts(entry["fields"]))
        if entry["kind"] == "category":
            levels[f] = {
                str(key): Level(str(key), str(name), None if value is None else float(value))
                for key, name, value in entry["levels"]
            }
            orders[f] = _texts(entry["order"])
    cells = [tuple((int(f), str(pick)) for f, pick in cell) for cell in header["cells"]]
    moments = restore_moments(header["moments"], arrays)
    singles = {((f, key),) for f, seen in levels.items() for key in seen}
    if len(cells) != moments.terms or not moments.rows or not singles <= set(cells):
        raise ValueError("the columns do not match the moments")
    return CellSums(shapes, levels, orders, cells, moments)


def _texts(values: list[Any] | None) -> tuple[str, ...] | None:
    return None if values is None else tuple(map(str, values))
