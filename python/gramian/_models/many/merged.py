"""Fits by group of rows that are never all in memory: each group's moments merge across parts."""

import operator
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.errors import require
from gramian._base.types import Floats
from gramian._core import many
from gramian._data import Frame, OneFrame, Roles, Sample, Schema, as_columns
from gramian._data.frames import table_parts
from gramian._data.keys import Keys, one_column, read_keys
from gramian._data.libraries import is_instance
from gramian._data.memory_table import LocalTable, MemoryTable
from gramian._data.sample import SampleReader
from gramian._formulas.chosen_rows import ChosenRows
from gramian._formulas.expansion import Expansion
from gramian._formulas.model import MISSING_HINT
from gramian._formulas.schema import FormulaSchema
from gramian._models.formula_problem import FormulaProblem
from gramian._models.many.figures import Figures, ManyOptions, categories_of
from gramian._models.many.fits import Fits
from gramian._models.posing import ArrayProblem
from gramian._models.problem import Problem, ReadOptions

_NO_KEY = "(one group)"


class Piece(NamedTuple):
    """The records of some groups, as the core has them, and a table of their keys."""

    keys: Mapping[Any, Any]
    records: Floats


@dataclass(slots=True)
class GroupSums:
    """A group may be in several pieces."""

    pieces: list[Piece]
    terms: int
    categories: "many._Categories"  # Without the rows' codes.
    weighted: bool
    numeric: frozenset[str] = frozenset()  # The keys of a file that are text, and spell numbers.

    @staticmethod
    def of(sample: Sample, columns: Mapping[Any, Any], keys: Keys, threads: int) -> "GroupSums":
        categories = categories_of(sample)
        records = many.record(sample.data, keys.coder, categories, threads)
        return GroupSums(
            [Piece(_one_row_each(columns, keys), records)],
            sample.x.labels.width,
            [(codes[:0].copy(), levels, relative) for codes, levels, relative in categories],
            sample.weights is not None,
        )

    def __add__(self, other: "GroupSums") -> "GroupSums":
        """Pieces wait until they outnumber the first's groups, which keeps the time linear."""
        pieces = self.pieces + other.pieces
        if sum(len(piece.records) for piece in pieces) > 2 * len(pieces[0].records):
            pieces = [self._united(pieces, frozenset())[0]]
        return replace(self, pieces=pieces, numeric=self.numeric | other.numeric)

    def fits(self, schema: Schema, options: ManyOptions, threads: int) -> Fits:
        whole, keys = self._united(self.pieces, self.numeric)
        if keys.coder.count == 0:
            raise ValueError("no rows to fit: there are none, or none with a key in by")
        solving = self.terms, options, self.weighted, self.categories, threads
        try:
            figures = Figures.of(many.solve(whole.records, *solving), "group")
        except _core.BadValue as fault:
            raise schema.explain(fault) from None
        labels = () if whole.keys.keys() == {_NO_KEY} else (keys.distinct, keys.name)
        return Fits(figures, schema, options.intercept, "group", *labels)

    def _united(self, pieces: list[Piece], numeric: frozenset[str]) -> tuple[Piece, Keys]:
        pieces = [piece for piece in pieces if len(piece.records)] or pieces[:1]
        columns = {
            name: _joined([piece.keys[name] for piece in pieces], name in numeric)
            for name in pieces[0].keys
        }
        sizes = [len(piece.records) for piece in pieces]
        no_columns = as_columns(np.empty((sum(sizes), 0)), "X", "second")
        keys = read_keys(columns, "by", Sample(no_columns, None, None, False), 1)
        total = np.zeros((keys.coder.count, *pieces[0].records.shape[1:]))
        places = np.split(keys.coder.codes(), np.cumsum(sizes[:-1], dtype=np.intp))
        for piece, codes in zip(pieces, places, strict=True):
            many.merge(piece.records, codes, total, self.terms, len(self.categories))
        return Piece(_one_row_each(columns, keys), total), keys


def _one_group(rows: int) -> Mapping[Any, Any]:
    return {_NO_KEY: np.zeros(rows, np.int8)}


def _one_row_each(columns: Mapping[Any, Any], keys: Keys) -> Mapping[Any, Any]:
    rows = keys.coder.first_rows()
    return {
        name: x.gather(rows) if is_instance(x, "polars", "Series") else x.take(rows)
        for name, x in columns.items()
    }


def _joined(parts: list[Any], numeric: bool) -> Any:
    if all(is_instance(part, "pandas", "Series") for part in parts):
        return require("pandas", "tables").concat(parts, ignore_index=True)
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    from gramian._files.streamed import as_arrow, join_column, spelled_numbers

    column = join_column(list(map(as_arrow, parts)))
    return spelled_numbers(column) if numeric else column


def fit_in_parts(problem: Problem, options: ManyOptions) -> Fits | None:
    """Of Dask arrays, or a formula. None if its rows are in memory, or must be brought there."""
    if isinstance(problem, ArrayProblem):
        return _of_dask_arrays(problem.given, problem.options, options)
    assert isinstance(problem, FormulaProblem)
    table, formula = problem.table, problem.reader.formula
    whole = table.whole if isinstance(table, ChosenRows) else table
    if isinstance(whole, MemoryTable | OneFrame) or not table.rereadable:
        return None
    if formula.stages or any(formula.factors[f].needs_all_rows for f in formula.learning):
        return None
    return _of_table(problem, options._replace(intercept=formula.intercept))


def _of_table(problem: FormulaProblem, options: ManyOptions) -> Fits:
    problem = problem.learned()
    reader, threads = problem.reader, problem.threads
    schema = _find_schema(replace(problem, reader=replace(reader, keys=None, joint_keys=())))
    unfitted = any(levels.unfitted for levels in schema.layout.levels.values())
    expansion = Expansion(replace(schema.reader, drop=reader.drop or unfitted), schema.layout)
    names = reader.key_names or reader.joint_keys
    task = partial(_sum_frame, expansion, names, reader.drop, threads)
    sums: GroupSums = problem.table.reduce(reader.wanted, task, operator.add)
    return sums.fits(schema, options, threads)


def _find_schema(problem: FormulaProblem) -> FormulaSchema:
    """The levels of categories take a pass. Without any, a file's first rows show all."""
    if isinstance(problem.table, LocalTable):
        with closing(problem.table.frames(problem.reader.wanted)) as frames:  # type: ignore[type-var]
            start = replace(problem, table=OneFrame(next(frames)))
        if (sums := start.sums()).moments.rows and not sums.levels:
            return start.schema(sums)
    return problem.schema(problem.nonempty_sums())


def _sum_frame(
    expansion: Expansion, names: tuple[str, ...], drop: bool, threads: int, frame: Frame
) -> GroupSums:
    sample = expansion.whole(frame)
    columns = {name: frame.columns[name] for name in names} or _one_group(frame.rows)
    keys = read_keys(columns, "by", Sample(sample.x, None, None, True), threads)
    if keys.first_missing >= 0 and not drop:
        raise ValueError(f"{frame.place(keys.first_missing)}: its key is missing; {MISSING_HINT}")
    sums = sample.collect(lambda rows: GroupSums.of(rows, columns, keys, threads))
    return replace(sums, numeric=frozenset(n for n in names if frame.spelled.get(n) == "number"))


def _of_dask_arrays(given: Roles, reading: ReadOptions, options: ManyOptions) -> Fits:
    from gramian._data.dask_arrays import DaskArrays

    missing, threads = reading.missing or "raise", reading.threads
    schema, source = Schema.read_distributed(given, missing, reading.time_unit, reading.progress)
    assert isinstance(source, DaskArrays)
    sums: GroupSums = source.blocks.reduce(partial(_sum_block, source.read, threads), operator.add)
    return sums.fits(schema, options, threads)


def _sum_block(read: SampleReader, threads: int, block: Any) -> GroupSums:
    from gramian._data.dask_arrays import on_sample, roles_of

    def task(sample: Sample) -> GroupSums:
        by = roles_of(block).groups
        by = _one_group(sample.x.rows) if by is None else by
        names, column = table_parts(by) or ([getattr(by, "name", None)], lambda _: by)
        columns = {name: one_column(column(j), "by") for j, name in enumerate(names)}
        return GroupSums.of(sample, columns, read_keys(columns, "by", sample, threads), threads)

    return on_sample(read, task, block)
