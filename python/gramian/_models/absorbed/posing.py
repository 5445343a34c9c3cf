"""From the arguments of a fit with effects to its rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gramian._data import Frame, OneFrame, Roles, Sample, Schema, Source
from gramian._data.arrays import is_dask
from gramian._data.keys import Keys, ways_of
from gramian._data.memory_table import MemoryTable
from gramian._data.table import read_once
from gramian._formulas.cell_sums import sum_frame
from gramian._formulas.effect_terms import EffectTerm
from gramian._formulas.expansion import Expansion, Rows
from gramian._formulas.model import FactorReader
from gramian._formulas.schema import FormulaSchema
from gramian._models.absorbed import sums as level_sums
from gramian._models.absorbed.columns import named_keys
from gramian._models.absorbed.keyed import (
    Cells,
    EffectReader,
    refuse_sparse,
)
from gramian._models.absorbed.levels import Levels
from gramian._models.absorbed.sums import LevelSums
from gramian._models.formula_problem import FormulaProblem, all_typed, schema_of
from gramian._models.posing import ArrayProblem
from gramian._models.problem import Problem, ReadOptions


@dataclass(frozen=True, slots=True)
class FirstPass:
    """The levels' sums, and what later passes need."""

    schema: Schema
    source: Source
    reader: EffectReader
    sums: LevelSums
    ways: Mapping[str, int]  # The effects' columns that are ways of clustering too.
    cells: Cells | None = None  # Of the rows, if the source is one sample.

    def without(self, excluded: list[Levels]) -> "FirstPass":
        """Once more, with the rows of these levels left out."""
        reader = replace(self.reader, excluded=excluded)
        if isinstance(self.source, Sample):
            again = _of_sample(self.schema, self.source, reader, self.ways)
        else:
            again = replace(self, sums=_sum_source(self.source, reader))
        return replace(
            again, reader=self.reader, sums=replace(again.sums, dropped=self.sums.dropped)
        )


def first_pass(problem: Problem) -> FirstPass:
    if isinstance(problem, FormulaProblem):
        return _of_formula(problem)
    assert isinstance(problem, ArrayProblem)
    return _of_arrays(problem.given, problem.options)


def effect_reader(problem: FormulaProblem) -> EffectReader:
    reader = problem.reader
    return EffectReader(reader.formula.effect_terms, reader.time_unit, problem.threads)


def _of_arrays(given: Roles, options: ReadOptions) -> FirstPass:
    refuse_sparse(given.terms)
    if any(map(is_dask, given)):
        missing = "raise" if options.missing is None else options.missing
        schema, rows = Schema.read_distributed(given, missing, options.time_unit, options.progress)
        keys = named_keys(_no_rows(given).absorb)
    else:
        schema, sample, *_ = ArrayProblem(given, options).gathered("")
        sample.absorb, keys = given.absorb, named_keys(given.absorb)
    reader = EffectReader(tuple(EffectTerm((x,)) for x in keys), options.time_unit, options.threads)
    if any(map(is_dask, given)):
        return FirstPass(schema, rows, reader, _sum_source(rows, reader), {})
    clusters = () if given.error_keys is None else ways_of(given.error_keys).values()
    ways = {x: w for x in keys for w, column in enumerate(clusters) if column is keys[x]}
    return _of_sample(schema, sample, reader, ways)


def _no_rows(given: Roles) -> Roles:
    from gramian._data.dask_arrays import as_blocks, roles_of

    return roles_of(as_blocks(given).empty())


def _of_sample(
    schema: Schema, sample: Sample, reader: EffectReader, ways: Mapping[str, int]
) -> FirstPass:
    known: dict[str, Keys] = {name: sample.clusters[way] for name, way in ways.items()}
    keyed = reader.read(sample, schema.drop, known)
    task = partial(level_sums.sum_levels, keyed=keyed, terms=reader.terms, threads=reader.threads)
    sums = sample.collect(task)
    if level_sums.repeats_cells(sums):
        sums = level_sums.condensed(sums)
    return FirstPass(schema, sample, reader, sums, ways, keyed.cells)


def _sum_source(source: Source, reader: EffectReader) -> LevelSums:
    join: Callable[[LevelSums, LevelSums], LevelSums] = partial(level_sums.merge, reader.threads)
    return source.reduce(partial(_sum_chunk, reader), join)


def _sum_chunk(reader: EffectReader, sample: Sample) -> LevelSums:
    keyed = reader.read(sample, sample.drop)
    return level_sums.condensed(level_sums.sum_levels(sample, keyed, reader.terms, reader.threads))


def _of_formula(problem: FormulaProblem) -> FirstPass:
    reader, wanted = effect_reader(problem), problem.reader.wanted
    ways = {name: way for way, name in enumerate(problem.reader.key_names)}
    table = problem.reader.suit(problem.table)
    if isinstance(table, MemoryTable | OneFrame):
        frame = table.gather(wanted, "")
        problem = replace(problem, table=OneFrame(frame)).learned()
        schema = _without_levels(problem.reader, frame) or _with_levels(problem)
        sample = _first_expansion(schema, reader.threads).whole(frame)
        shared = {name: way for name, way in ways.items() if name not in frame.spelled}
        return _of_sample(schema, sample, reader, shared)
    if not table.rereadable:
        raise read_once("absorbing effects, unless in an Accumulator,")
    problem = problem.learned()
    try:
        join: Callable[[Any, Any], Any] = partial(_merge_with_schemas, reader.threads)
        schema, sums = table.reduce(wanted, partial(_sum_with_schema, problem.reader, reader), join)
    except _NeedsLevels:
        schema = _with_levels(problem)
        sums = _sum_source(Rows(table, _first_expansion(schema, reader.threads)), reader)
    rows = schema.rows(table, problem.reader.weights, problem.reader.keys, threads=reader.threads)
    return FirstPass(schema, Rows(table, rows.expansion), reader, sums, ways)


def _without_levels(factors: FactorReader, frame: Frame) -> FormulaSchema | None:
    """The schema that a frame's first rows show, if that is all there is to know."""
    row_wise = all(factor.row_wise for factor in factors.formula.factors)
    if not row_wise or not all_typed(frame.columns, factors):
        return None
    sums = sum_frame(replace(factors, drop=True, keys=None), 1, frame.part(0, min(frame.rows, 1)))
    return None if sums.levels else schema_of(factors, sums, every_level=False)


def _with_levels(problem: FormulaProblem) -> FormulaSchema:
    return schema_of(problem.reader, problem.nonempty_sums(), problem.every_level)


def _first_expansion(schema: FormulaSchema, threads: int) -> Expansion:
    """A level that was seen only in rows that did not count is read as missing."""
    unfitted = any(levels.unfitted for levels in schema.layout.levels.values())
    return Expansion(
        replace(schema.reader, drop=schema.drop or unfitted), schema.layout, None, threads
    )


class _NeedsLevels(Exception):
    """The terms have a category, so their columns are known only after a pass of their own."""


def _sum_with_schema(
    factors: FactorReader, reader: EffectReader, frame: Frame
) -> tuple[FormulaSchema, LevelSums]:
    if (schema := _without_levels(factors, frame)) is None:
        raise _NeedsLevels
    sample = _first_expansion(schema, reader.threads).whole(frame)
    return schema, sample.collect(partial(_sum_chunk, reader))


def _merge_with_schemas(
    threads: int, first: tuple[FormulaSchema, LevelSums], second: tuple[FormulaSchema, LevelSums]
) -> tuple[FormulaSchema, LevelSums]:
    (schema, sums), (later_schema, later_sums) = first, second
    if schema.reader.shapes != later_schema.reader.shapes:
        raise _NeedsLevels  # That pass tells a column without values from one of another kind.
    return schema, level_sums.merge(threads, sums, later_sums)
