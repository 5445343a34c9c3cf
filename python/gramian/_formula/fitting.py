"""From a formula and its data to a fit, or to the sample that other kinds of fit take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gramian._covariance import sandwich
from gramian._fit import Fit, solve
from gramian._fit_options import FitOptions
from gramian._formula.coding import Layout
from gramian._formula.compiling import compile_formula
from gramian._formula.expansion import Expansion
from gramian._formula.learning import learn
from gramian._formula.model import MISSING_HINT, Reader
from gramian._formula.schema import FormulaSchema, attach
from gramian._formula.scope import Context, callers
from gramian._formula.tally import Tally, merge, tally_frame
from gramian._formula.white import by_codes
from gramian._input import Sample
from gramian._input.series import is_instance
from gramian._input.times import TIME_UNITS
from gramian._options import (
    FileKeywords,
    check_choice,
    check_file_keywords,
    check_flag,
    drops_missing,
)
from gramian._sources import Frame, OneFrame, Table, is_file, open_table
from gramian._sources.memory import MemoryTable


@dataclass(slots=True)
class Problem:
    """A formula and its data, before any row is summed."""

    table: Table
    reader: Reader

    @staticmethod
    def pose(
        formula: str,
        data: Any,
        weights: Any,
        keys: Any,
        intercept: bool,
        missing: str | None,
        time_unit: str,
        progress: bool,
        file_keywords: FileKeywords,
        context: Context | None = None,
        grouped: bool = False,
    ) -> "Problem":
        """`keys` are those of groups, or else clusters. By default `context` is the caller's."""
        check_choice("time_unit", time_unit, TIME_UNITS)
        if file_keywords:
            check_file_keywords(file_keywords, is_file(data))
        drop = missing is None or drops_missing(missing)
        table = open_table(data, file_keywords, check_flag("progress", progress))
        joint = tuple(keys) if grouped and _names_columns(keys, table) else ()
        reserved: tuple[str, ...] = ()
        if weights is not None or keys is not None:
            reserved = tuple(
                table.require(x) for x in (weights, keys, *joint) if isinstance(x, str)
            )
        compiled = compile_formula(formula, table, reserved, intercept, context or callers())
        table, weights, keys = attach(table, weights, None if joint else keys)
        return Problem(
            table, Reader(compiled, time_unit, drop, file_keywords, weights, keys, joint)
        )

    def learned(self, threads: int) -> "Problem":
        """Once its transforms have seen the data."""
        formula = self.reader.formula
        if not formula.learning:
            return self
        table = self.reader.suit(self.table)
        learn([formula.factors[f] for f in formula.learning], table, threads)
        # Rows in memory are cut into frames again, once only row-wise code is left.
        again = isinstance(self.table, MemoryTable) and all(f.row_wise for f in formula.factors)
        return Problem(self.table if again else table, self.reader)

    def tally(self, threads: int) -> Tally:
        task = partial(tally_frame, self.reader, threads)
        join: Callable[[Tally, Tally], Tally] = partial(merge, self.reader.formula)
        return self.table.reduce(self.reader.wanted, task, join)

    def nonempty_tally(self, threads: int) -> Tally:
        tally = self.tally(threads)
        if tally.moments.rows:
            return tally
        cause = "it is empty, or its weights are all 0"
        if dropped := tally.moments.dropped:
            cause = f"all {dropped:,} have a missing value"
            try:
                if self.table.rereadable:
                    Problem(self.table, replace(self.reader, drop=False)).tally(threads)
            except ValueError as first:
                cause += f" ({str(first).removesuffix(f'; {MISSING_HINT}')})"
        raise ValueError(f"the data has no rows to fit: {cause}")

    def fit(self, options: FitOptions) -> tuple[Fit, Tally, Table]:
        """Also gives the table that a further pass should read."""
        problem = self.learned(options.threads)
        if options.cov is not None and not problem.table.rereadable:
            raise ValueError(
                f"the {options.cov.kind} covariance takes a second pass, but a stream can be read "
                "only once: save the data to a file, and give its path"
            )
        tally = problem.nonempty_tally(options.threads)
        fit = solve_tally(self.reader, tally, options.ridge, options.frequency, options.threads)
        if options.cov is not None:
            schema, solution = fit._schema, fit._solution
            assert isinstance(schema, FormulaSchema)
            named = self.reader.weights, self.reader.keys
            rows = schema.rows(problem.table, *named, threads=options.threads)
            robust = sandwich(solution, schema, rows, options.cov, options.threads, by_codes(rows))
            fit = Fit(solution, schema, robust)
        return fit, tally, problem.table

    def gathered(self, purpose: str) -> "Problem":
        """With the columns that it uses in memory, which `purpose` needs."""
        return Problem(OneFrame(self.table.gather(self.reader.wanted, purpose)), self.reader)

    def whole(self, threads: int) -> tuple[FormulaSchema, Sample, Any]:
        """The gathered rows as one sample, and their keys."""
        table = self.table
        assert isinstance(table, OneFrame)
        frame, reader = table.frame, replace(self.reader, keys=None, joint_keys=())
        problem = Problem(table, reader).learned(threads)
        # The sums show which levels count; without categories, a row shows all that is needed.
        start = Problem(OneFrame(frame.part(0, min(frame.rows, 1))), replace(reader, drop=True))
        simple = all(f.is_column and not f.marked for f in reader.formula.factors)
        tally = start.tally(threads) if simple and _all_typed(frame.columns, reader) else None
        if tally is None or tally.levels or frame.rows == 0:
            tally = problem.nonempty_tally(threads)
        schema = _schema(reader, tally)
        unfitted = any(levels.unfitted for levels in schema.layout.levels.values())
        reader = replace(schema.reader, drop=reader.drop or unfitted)
        sample = Expansion(reader, schema.layout, threads=threads).whole(frame)
        if joint := self.reader.joint_keys:
            return schema, sample, {name: _keys(frame, name) for name in joint}
        return schema, sample, self.reader.keys and _keys(frame, self.reader.keys)


def solve_tally(reader: Reader, tally: Tally, ridge: float, frequency: bool, threads: int) -> Fit:
    schema = _schema(reader, tally)
    moments = schema.layout.moments(tally)
    return solve(moments, schema, reader.formula.intercept, ridge, frequency, threads=threads)


def _schema(reader: Reader, tally: Tally) -> FormulaSchema:
    layout = Layout.choose(reader.formula, tally)
    return FormulaSchema.of(reader.knowing(tally.shapes), layout)


def _all_typed(columns: Mapping[str, Any], reader: Reader) -> bool:
    """Whether the dtypes alone tell numbers from text."""
    dtypes = (getattr(columns[name], "dtype", None) for name in reader.wanted.columns)
    return not any(isinstance(dtype, np.dtype) and dtype.kind in "OUST" for dtype in dtypes)


def _names_columns(keys: Any, table: Table) -> bool:
    """Whether this is a list of columns' names, and not of a key for each row."""
    is_short = isinstance(keys, list | tuple) and 0 < len(keys) <= len(table.columns)
    return is_short and all(isinstance(key, str) and key in table.columns for key in keys)


def _keys(frame: Frame, name: str) -> Any:
    """A file's labels become numbers, if those are spelled just as the labels are."""
    labels = frame.columns[name]
    if not is_instance(labels, "polars", "Series") or labels.name:
        return labels
    for dtype in (int, float) if frame.spelled.get(name) == "number" else ():
        numbers = labels.cast(dtype, strict=False)
        if numbers.cast(str).str.strip_suffix(".0").equals(labels):
            return numbers.alias(name)
    return labels.alias(name)
