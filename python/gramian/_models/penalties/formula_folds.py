"""The moments of each fold of a formula's data. A fold's rows are summed as any batch is."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import penalties as core
from gramian._data import Frame
from gramian._data.keys import code_column, one_column
from gramian._formulas.cell_sums import CellSums, merge, sum_batch
from gramian._formulas.model import MISSING_HINT, FactorBatch, FactorReader
from gramian._formulas.values import NUMBER, Categories, Numbers
from gramian._models.formula_problem import FormulaProblem, no_rows, schema_of
from gramian._models.penalties.folds import (
    Assignment,
    ByFold,
    Dealing,
    Folded,
    Position,
    check_model,
    check_room,
    merge_by_fold,
)

_VALUES_AT_ONCE = 1 << 21  # Of one fold.


def fold_formula(
    problem: FormulaProblem, dealing: Dealing | None, distributed: bool
) -> tuple[Folded, CellSums]:
    """Without a `dealing`, the reader's keys give the folds."""
    problem = problem.learned()
    table, reader = problem.table, problem.reader
    if reader.joint_keys:
        raise TypeError("folds must be one column")
    starts = None
    if dealing and distributed:
        starts = [0, *accumulate(table.reduce(reader.wanted, _length, operator.add))]
    summer = _FoldSummer(reader, dealing, problem.threads, starts, Position())
    by_fold = table.reduce(reader.wanted, summer.of_frame, summer.join)
    sums = reduce(partial(merge, reader.formula), by_fold.values())
    if not sums.moments.rows:
        raise no_rows(sums.moments.dropped, reader.where)
    schema = schema_of(replace(reader, keys=None), sums, every_level=True)
    check_model(schema)
    folds = [schema.layout.moments(part) for part in by_fold.values() if part.moments.rows]
    return Folded(schema, reader.formula.intercept, schema.layout.moments(sums), folds), sums


def _length(frame: Frame) -> list[int]:
    return [frame.rows]


@dataclass(frozen=True, slots=True)
class _FoldSummer:
    reader: FactorReader
    dealing: Dealing | None
    threads: int
    starts: list[int] | None  # The first row of each partition, if frames come out of order.
    position: Position  # And otherwise.

    def of_frame(self, frame: Frame) -> ByFold[CellSums]:
        batch = self.reader.read(frame, self.threads)
        keys, codes = self._assign(batch)
        columns = len(batch.values)
        parts = batch.parts(len(keys) * max(_VALUES_AT_ONCE // columns, 16 * columns))
        sums = (self._of_part(x, Assignment(keys, codes[x.start :][: x.rows])) for x in parts)
        return reduce(self.join, sums)

    def join(self, first: ByFold[CellSums], second: ByFold[CellSums]) -> ByFold[CellSums]:
        joined = merge_by_fold(partial(merge, self.reader.formula), first, second)
        check_room(len(joined.keys() - {None}), max(len(x.cells) for x in joined.values()))
        return joined

    def _assign(self, batch: FactorBatch) -> Assignment:
        frame = batch.frame
        if self.dealing:
            first = (
                self.starts[frame.partition] if self.starts else self.position.advance(frame.rows)
            )
            return Assignment.dealt(self.dealing, first, frame.rows)
        keys = code_column(one_column(batch.keys[0], "folds"), None, "folds", self.threads)
        if keys.first_missing >= 0 and not self.reader.drop:
            raise ValueError(f"{batch.place(keys.first_missing)}: no fold is given; {MISSING_HINT}")
        return Assignment.of_keys(keys)

    def _of_part(self, batch: FactorBatch, assignment: Assignment) -> ByFold[CellSums]:
        sums: ByFold[CellSums] = {}
        for key, rows in zip([None, *assignment.keys], assignment.rows(), strict=True):
            if not len(rows) and (batch.rows or sums):
                continue
            part = _take(batch, rows)
            if key is None:  # A missing weight has such rows counted as dropped.
                part.weights = Numbers([np.full(len(rows), np.nan)], NUMBER)
            sums[key] = sum_batch(replace(self.reader, keys=None), self.threads, part)
            check_room(len(assignment.keys), len(sums[key].cells))
        return sums


def _take(batch: FactorBatch, rows: NDArray[np.intp]) -> FactorBatch:
    def of(values: Any) -> Any:
        if isinstance(values, Categories):
            return replace(values, codes=values.codes[rows])
        return values and replace(values, views=[core.take(view, rows) for view in values.views])

    frame = Frame({}, len(rows), lambda row: batch.place(int(rows[row])))
    values = {f: of(values) for f, values in batch.values.items()}
    return replace(
        batch,
        values=values,
        weights=of(batch.weights),
        keys=[],
        frame=frame,
        start=0,
        rows=len(rows),
    )
