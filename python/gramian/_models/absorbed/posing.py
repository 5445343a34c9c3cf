"""The first pass of a fit with effects: from its arguments to the effects on every column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from gramian._data import Frame, OneFrame, Roles, Sample, Schema, Source
from gramian._data.arrays import is_dask
from gramian._data.keys import Keys, ways_of
from gramian._data.memory_table import MemoryTable
from gramian._data.table import read_once
from gramian._formulas.cell_sums import CellSums
from gramian._formulas.design import FormulaSample, parts
from gramian._formulas.effect_terms import EffectTerm
from gramian._formulas.expansion import Expansion
from gramian._formulas.model import FactorReader
from gramian._models.absorbed import named_sums
from gramian._models.absorbed import sums as level_sums
from gramian._models.absorbed.columns import named_keys
from gramian._models.absorbed.keyed import Cells, EffectReader, refuse_sparse
from gramian._models.absorbed.named_sums import FullColumns, are_model_columns, in_model_columns
from gramian._models.absorbed.projection import Design, Projection, project
from gramian._models.absorbed.sums import LevelSums
from gramian._models.formula_problem import FormulaProblem, no_rows
from gramian._models.posing import ArrayProblem
from gramian._models.problem import Problem, ReadOptions

_LEAST_LEFT = 1e-4  # Of a variable's sum of squares, once the singletons are subtracted.


@dataclass(frozen=True, slots=True)
class FirstPass:
    """What it finds, and what later passes need."""

    schema: Schema
    source: Source
    reader: EffectReader
    ways: Mapping[str, int]  # The effects' columns that are ways of clustering too.
    cells: Cells | None  # Of the rows, if the source is one sample.
    projection: Projection
    design: Design


def first_pass(problem: Problem, frequency: bool) -> FirstPass:
    """Singletons are subtracted from the sums. If that leaves little, the rest is summed anew."""
    if isinstance(problem, FormulaProblem):
        first = _of_formula(problem, frequency)
    else:
        assert isinstance(problem, ArrayProblem)
        first = _of_arrays(problem.given, problem.options, frequency)
    design = first.design
    if not design.singletons or np.all(design.squares >= _LEAST_LEFT * design.summed_squares):
        return first
    levels = zip(first.projection.levels, design.weights, strict=True)
    reader = replace(first.reader, excluded=[x.take(weights == 0) for x, weights in levels])
    sums, cells = _sum_source(first.source, reader, first.ways)
    projection, again = project(sums, frequency, reader.threads)
    again = replace(
        again, singletons=design.singletons, dropped=design.dropped, uneven=design.uneven
    )
    return replace(first, cells=cells, projection=projection, design=again)


def effect_reader(problem: FormulaProblem) -> EffectReader:
    reader = problem.reader
    return EffectReader(reader.formula.effect_terms, reader.time_unit, problem.threads)


def _of_arrays(given: Roles, options: ReadOptions, frequency: bool) -> FirstPass:
    refuse_sparse(given.terms)
    source: Source
    if any(map(is_dask, given)):
        missing = "raise" if options.missing is None else options.missing
        reading = missing, options.time_unit, options.progress
        schema, source = Schema.read_distributed(given, *reading)
        keys, ways = named_keys(_empty_block(given).absorb), {}
    else:
        schema, sample, *_ = ArrayProblem(given, options).gathered("")
        source, sample.absorb, keys = sample, given.absorb, named_keys(given.absorb)
        clusters = () if given.error_keys is None else ways_of(given.error_keys).values()
        ways = {x: w for x in keys for w, column in enumerate(clusters) if column is keys[x]}
    reader = EffectReader(tuple(EffectTerm((x,)) for x in keys), options.time_unit, options.threads)
    sums, cells = _sum_source(source, reader, ways)
    if sums.is_empty:
        raise no_rows(sums.dropped)
    return FirstPass(schema, source, reader, ways, cells, *project(sums, frequency, reader.threads))


def _empty_block(given: Roles) -> Roles:
    from gramian._data.dask_arrays import as_blocks, roles_of

    return roles_of(as_blocks(given).empty())


def _of_formula(problem: FormulaProblem, frequency: bool) -> FirstPass:
    factors, reader, threads = problem.reader, effect_reader(problem), problem.threads
    ways = {name: way for way, name in enumerate(factors.key_names)}
    table, cells = factors.suit(problem.table), None
    if in_memory := isinstance(table, MemoryTable | OneFrame):
        frame = table.gather(factors.wanted, "")
        replace(problem, table=OneFrame(frame)).learned()
        batch = factors.read(frame, threads)
        columns = FullColumns.of(factors.formula, batch)
        source: Source = FormulaSample(factors, batch, columns.products)
        ways = {name: way for name, way in ways.items() if name not in frame.spelled}
        sums, cells = _sum_source(source, reader, ways)
        names = columns.names(sums)
    elif table.rereadable:
        problem.learned()
        join: Callable[[Any, Any], Any] = partial(named_sums.merge, factors.formula, threads)
        names, sums = table.reduce(factors.wanted, partial(_sum_frame, factors, reader), join)
    else:
        raise read_once("absorbing effects, unless in an Accumulator,")
    if sums.is_empty:
        raise no_rows(sums.dropped, factors.where)
    schema, projection, design = in_model_columns(
        factors, names, problem.every_level, *project(sums, frequency, threads)
    )
    if not in_memory:
        source = schema.rows(table, factors.weights, factors.keys, threads=threads)
    elif not are_model_columns(names, schema):
        del source, batch  # Their dummies are as large as those to be made.
        lenient = replace(schema.reader, drop=True)
        source = Expansion(lenient, schema.layout, None, threads).whole(frame)
    return FirstPass(schema, source, reader, ways, cells, projection, design)


def _sum_source(
    source: Source, reader: EffectReader, ways: Mapping[str, int]
) -> tuple[LevelSums, Cells | None]:
    """With the rows' cells, if they are one sample."""
    if not isinstance(source, Sample):
        join: Callable[[Any, Any], LevelSums] = partial(level_sums.merge, reader.threads)
        return source.reduce(partial(_sum_chunk, reader), join), None
    known: dict[str, Keys] = {name: source.clusters[way] for name, way in ways.items()}
    keyed = reader.read(source, source.drop, known)
    task = partial(level_sums.sum_levels, keyed=keyed, terms=reader.terms, threads=reader.threads)
    sums = source.collect(task)
    return level_sums.condensed(sums) if level_sums.repeats_cells(sums) else sums, keyed.cells


def _sum_chunk(reader: EffectReader, sample: Sample) -> LevelSums:
    keyed = reader.read(sample, sample.drop)
    return level_sums.condensed(level_sums.sum_levels(sample, keyed, reader.terms, reader.threads))


def _sum_frame(
    factors: FactorReader, reader: EffectReader, frame: Frame
) -> tuple[CellSums, LevelSums]:
    batch = factors.read(frame, reader.threads)
    columns = FullColumns.of(factors.formula, batch)
    each = (
        FormulaSample(factors, part, columns.products).collect(partial(_sum_chunk, reader))
        for part in parts(batch, columns.products, len(columns.cells))
    )
    sums = reduce(partial(level_sums.merge, reader.threads), each)
    return columns.names(sums), sums
