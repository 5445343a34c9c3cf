"""The one variable of a formula such as `y ~ x + I(x**2)`, against which its curve is drawn."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._data import Frame, Labels, Sample, Source, Wanted
from gramian._data.times import TIME_UNITS
from gramian._formulas.coding import ModelColumns
from gramian._formulas.expansion import Expansion, Rows
from gramian._formulas.factor import Factor
from gramian._formulas.model import Formula
from gramian._formulas.schema import FormulaSchema
from gramian._formulas.values import CATEGORY, Shape, read_either


@dataclass(frozen=True, slots=True)
class Variable:
    schema: FormulaSchema
    labels: Labels
    rows: Rows  # With the variable itself as their one term.

    @staticmethod
    def of(schema: object, source: Source) -> "Variable | None":
        """None unless every term is computed from one column of numbers or times, row by row."""
        if not isinstance(schema, FormulaSchema) or not isinstance(source, Rows):
            return None
        reader, names = source.expansion.reader, schema.input_names
        formula = reader.formula
        factors = [formula.factors[f] for f in formula.predictors]
        if len(names) != 1 or schema.layout.levels or all(x.is_column for x in factors):
            return None
        if not all(factor.row_wise for factor in factors):
            return None
        read_kind = partial(_shape, names[0], schema.time_unit)
        if (shape := source.table.reduce(Wanted(names), read_kind, min)) == CATEGORY:
            return None
        f, kinds = len(formula.factors), None if shape.kind == "number" else (shape.kind,)
        factors = [*formula.factors, Factor(names[0], names)]
        alone = Formula(formula.text, tuple(factors), formula.targets, ((f,),), True)
        reader = replace(reader, formula=alone, shapes={**(reader.shapes or {}), f: shape})
        layout = ModelColumns({}, [[(f, None)]], Labels(1, True, names, kinds), schema.y)
        return Variable(schema, layout.x, Rows(source.table, Expansion(reader, layout)))

    def line(self, threads: int) -> _core.Predictor:
        """The straight one through the rows. Points are measured from its centre."""
        moments = self.rows.reduce(partial(_moments, threads), operator.add)
        if moments.rows == 0:
            raise ValueError(
                "no rows to plot: there are none that are complete and of positive weight"
            )
        return _core.Solution(moments, True, 0, False, None).predictor

    def whole(self) -> Sample:
        expansion = self.rows.expansion
        return expansion.whole(self.rows.table.gather(expansion.reader.wanted, "this plot"))

    def model_at(self, values: Floats) -> Sample:
        """The model's columns at these values of the variable."""
        column = values
        if (kind := self.labels.kind(0)) != "number":
            ticks = values * (TIME_UNITS[self.schema.time_unit] / TIME_UNITS["microsecond"])
            column = ticks.round().astype("M8[us]" if kind == "datetime" else "m8[us]")
        rows = self.schema.predictors({self.labels.shown("X")[0]: column})
        return rows.expansion.whole(rows.table.gather(rows.expansion.reader.wanted, "a curve"))

    def within_domain(self, values: Floats) -> Floats:
        """With NaN where a term is infinite or refused, as 1 / x is at 0: the curve has a gap."""
        try:
            self.model_at(values).collect(partial(_moments, 1))
        except ValueError:
            if len(values) == 1:
                return values * np.nan
            return np.concatenate([self.within_domain(x) for x in np.array_split(values, 2)])
        return values


def _shape(name: str, time_unit: str, frame: Frame) -> Shape:
    return read_either(frame.columns[name], name, time_unit, 1).shape


def _moments(threads: int, sample: Sample) -> _core.Moments:
    return _core.Moments(sample.data, threads)
