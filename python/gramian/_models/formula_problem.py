"""From a formula and its data to a fit, or to the sample that other kinds of fit take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gramian._base.options import (
    check_choice,
    check_file_keywords,
    check_flag,
    drops_missing,
    kept_keywords,
)
from gramian._base.penalty import Penalty
from gramian._data import Frame, OneFrame, Roles, Table
from gramian._data.memory_table import MemoryTable
from gramian._data.table import read_once
from gramian._data.times import TIME_UNITS
from gramian._formulas.cell_sums import CellSums, merge, sum_frame
from gramian._formulas.chosen_rows import choose_rows
from gramian._formulas.coding import ModelColumns
from gramian._formulas.condition import compile_condition
from gramian._formulas.effect_terms import EffectTerm, columns_of, effects_in
from gramian._formulas.expansion import Expansion
from gramian._formulas.factor import Factor
from gramian._formulas.learning import learn
from gramian._formulas.model import MISSING_HINT, FactorReader
from gramian._formulas.opening import is_file, open_table
from gramian._formulas.schema import PASSED_KEYS, FormulaSchema, attach, key_label, ways_in
from gramian._formulas.scope import callers
from gramian._formulas.templates import compile_formula
from gramian._inference.covariance import Cov
from gramian._models.fit import Fit, solve
from gramian._models.problem import Gathered, ReadOptions, Summed


@dataclass(slots=True, kw_only=True)
class FormulaSummed(Summed):
    sums: CellSums
    table: Table  # The one that a further pass should read.


@dataclass(slots=True)
class FormulaProblem:
    """A formula and its data, before any row is summed."""

    table: Table
    reader: FactorReader
    threads: int
    every_level: bool = False
    separate_targets: bool = False
    on: str | None = None  # The column of times.

    @staticmethod
    def pose(given: Roles, data: Any, options: ReadOptions) -> "FormulaProblem":
        """The formula is `given.terms`."""
        check_choice("time_unit", options.time_unit, TIME_UNITS)
        if options.file_keywords:
            check_file_keywords(options.file_keywords, is_file(data))
        intercept = check_flag("intercept", options.intercept)
        drop = options.missing is None or drops_missing(options.missing)
        table = open_table(data, options.file_keywords, check_flag("progress", options.progress))
        if options.second_pass and table.refuses_unread:
            raise read_once(options.second_pass)
        ways = ways_in(table, given.error_keys)
        keys = ways if given.groups is None else given.groups
        joint = tuple(given.groups) if _names_columns(given.groups, table) else ()
        beside = (given.weights, given.on, keys, *joint, *(ways or {}).values())
        effects = _effects(given, options)
        intercept |= bool(effects)  # They hold a constant, so categories need their baselines.
        named = (x for x in (*beside, *columns_of(effects)) if isinstance(x, str))
        reserved = tuple(map(table.require, named))
        context = options.context or callers()
        compiled = compile_formula(given.terms, table, reserved, intercept, context)
        where = compile_condition(options.file_keywords.get("where"), table, context)
        table, weights, keys = attach(
            choose_rows(table, where), given.weights, None if joint else keys
        )
        kept = kept_keywords(options.file_keywords, table.paths)
        reader = FactorReader(
            compiled, options.time_unit, drop, kept, weights, keys, joint, where=where
        )
        on = given.on
        if isinstance(on, str):
            on = table.require(on)
        elif on is not None:
            table, on = table.with_column("on=", on), "on="
        coding = options.every_level, options.separate_targets
        return FormulaProblem(table, reader, options.threads, *coding, on)

    @property
    def has_effects(self) -> bool:
        return bool(self.reader.formula.effect_terms)

    def learned(self) -> "FormulaProblem":
        """Once its transforms have seen the data."""
        formula = self.reader.formula
        if not formula.learning:
            return self
        table = self.reader.suit(self.table)
        learn([formula.factors[f] for f in formula.learning], table, self.threads)
        # Rows in memory are cut into frames again, once only row-wise code is left.
        again = isinstance(self.table, MemoryTable) and all(f.row_wise for f in formula.factors)
        return self if again else replace(self, table=table)

    def sums(self) -> CellSums:
        task = partial(sum_frame, self.reader, self.threads)
        join: Callable[[CellSums, CellSums], CellSums] = partial(merge, self.reader.formula)
        return self.table.reduce(self.reader.wanted, task, join)

    def nonempty_sums(self) -> CellSums:
        sums = self.sums()
        if self.separate_targets and sums.moments.uneven:  # A level counts whichever target has it.
            terms = replace(self, reader=replace(self.reader, with_targets=False)).sums()
            return replace(terms, shapes=sums.shapes)
        if sums.moments.rows:
            return sums
        example = ""
        if sums.moments.dropped and self.table.rereadable:
            try:
                replace(self, reader=replace(self.reader, drop=False)).sums()
            except ValueError as first:
                example = f" ({str(first).removesuffix(f'; {MISSING_HINT}')})"
        raise no_rows(sums.moments.dropped, self.reader.where, example)

    def summed(self, cov: Cov | None) -> FormulaSummed:
        problem, reader = self.learned(), self.reader
        table = problem.table
        if cov and not table.rereadable:
            raise read_once(f"the {cov.kind} covariance")
        sums = problem.nonempty_sums()
        schema = schema_of(reader, sums, self.every_level)
        moments, intercept = schema.layout.moments(sums), reader.formula.intercept
        rows = None
        if cov:
            rows = schema.rows(table, reader.weights, reader.keys, threads=self.threads)
        return FormulaSummed(schema, moments, intercept, rows, sums=sums, table=table)

    def schema(self, sums: CellSums) -> FormulaSchema:
        return schema_of(self.reader, sums, self.every_level)

    def in_memory(self, purpose: str) -> "FormulaProblem":
        """With the columns that it uses in memory, which `purpose` needs."""
        return replace(self, table=OneFrame(self.table.gather(self.reader.wanted, purpose)))

    def gathered(self, purpose: str) -> Gathered:
        if self.reader.formula.stages:
            raise ValueError(f"{purpose} takes no instruments: use fit")
        wanted = self.reader.wanted
        if self.on is not None and self.on not in wanted.columns:
            wanted = wanted._replace(columns=(*wanted.columns, self.on))
        frame, threads = self.table.gather(wanted, purpose), self.threads
        reader = replace(self.reader, keys=None, joint_keys=())
        problem = replace(self, table=OneFrame(frame), reader=reader).learned()
        # The sums show which levels count; without categories, a row shows all that is needed.
        first_row = OneFrame(frame.part(0, min(frame.rows, 1)))
        start = FormulaProblem(first_row, replace(reader, drop=True), threads)
        simple = all(f.is_column and not f.marked for f in reader.formula.factors)
        sums = start.sums() if simple and all_typed(frame.columns, reader) else None
        if sums is None or sums.levels or frame.rows == 0:
            sums = problem.nonempty_sums()
        schema = schema_of(reader, sums, self.every_level)
        unfitted = any(levels.unfitted for levels in schema.layout.levels.values())
        reader = replace(schema.reader, drop=reader.drop or unfitted)
        sample = Expansion(reader, schema.layout, threads=threads).whole(frame)
        times = None if self.on is None else frame.columns[self.on]
        return Gathered(
            schema, sample, _groups(frame, self.reader), reader.formula.intercept, times
        )


def no_rows(dropped: int, where: Factor | None = None, example: str = "") -> ValueError:
    cause = "it is empty, or its weights are all 0"
    if dropped:
        cause = f"all {dropped:,} have a missing value{example}"
    elif where:
        cause = f"none meets the condition {where.text}, or their weights are all 0"
    return ValueError(f"the data has no rows to fit: {cause}")


def solve_sums(
    reader: FactorReader,
    sums: CellSums,
    penalty: Penalty,
    every_level: bool,
    frequency: bool,
    threads: int,
) -> Fit:
    schema = schema_of(reader, sums, every_level)
    moments = schema.layout.moments(sums)
    return solve(moments, schema, reader.formula.intercept, penalty, frequency, threads=threads)


def _effects(given: Roles, options: ReadOptions) -> tuple[EffectTerm, ...]:
    if given.absorb is not None:
        raise TypeError("a formula lists its effects after a bar, as in 'y ~ x | firm + year'")
    effects = effects_in(given.terms)
    if effects and not options.absorbs:
        raise ValueError("this kind of fit takes no effects after a bar: write + C(group)")
    return effects


def schema_of(reader: FactorReader, sums: CellSums, every_level: bool) -> FormulaSchema:
    layout = ModelColumns.choose(reader.formula, sums, every_level)
    return FormulaSchema.of(reader.knowing(sums.shapes), layout)


def all_typed(columns: Mapping[str, Any], reader: FactorReader) -> bool:
    """Whether the dtypes alone tell numbers from text."""
    dtypes = (getattr(columns[name], "dtype", None) for name in reader.wanted.columns)
    return not any(isinstance(dtype, np.dtype) and dtype.kind in "OUST" for dtype in dtypes)


def _names_columns(keys: Any, table: Table) -> bool:
    """Whether this is a list of columns' names, and not of a key for each row."""
    is_short = isinstance(keys, list | tuple) and 0 < len(keys) <= len(table.columns)
    return is_short and all(isinstance(key, str) and key in table.columns for key in keys)


def _groups(frame: Frame, reader: FactorReader) -> Any:
    """The keys, as a table if they are columns of the data, so that they keep their names."""
    if reader.keys == PASSED_KEYS:
        return frame.columns[PASSED_KEYS]
    names = reader.key_names or reader.joint_keys
    return {key_label(name): frame.columns[name] for name in names} or None
