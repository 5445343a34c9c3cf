"""The rows of a table that meet a condition, as a table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.types import Floats
from gramian._data import Frame, OneFrame, RowFault, Table, Wanted
from gramian._data.table import T
from gramian._formulas.factor import Factor
from gramian._formulas.learning import learn
from gramian._formulas.model import MAX_GATHERED_ROWS


def choose_rows(table: Table, condition: Factor | None) -> Table:
    return table if condition is None else ChosenRows(table, condition)


class ChosenRows(Table):
    """A row for which the condition is missing is not chosen. Messages give a row's own place."""

    def __init__(self, table: Table, condition: Factor) -> None:
        assert condition.expression is not None
        # In `a > 0 or b > 0`, a row that lacks `a` may still be chosen.
        expression = replace(condition.expression, minds_missing=True)
        self.whole, self._condition = table, replace(condition, expression=expression)
        self.columns, self.rereadable, self.paths = table.columns, table.rereadable, table.paths

    def find(self, name: str) -> str | None:
        return self.whole.find(name)

    def lacks(self, name: str) -> str:
        return self.whole.lacks(name)

    def with_column(self, name: str, values: Any) -> Table:
        return ChosenRows(self.whole.with_column(name, values), self._condition)

    def reduce(self, wanted: Wanted, task: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        if self._condition.learns:
            return task(self.gather(wanted, ""))
        on_chosen = partial(_on_chosen, self._condition, wanted, task)
        return self.whole.reduce(self._widened(wanted), on_chosen, merge)

    def collect(self, wanted: Wanted, task: Callable[[Frame], Floats]) -> Any:
        return np.concatenate(self.reduce(wanted, partial(_listed, task), list.__add__))

    def gather(self, wanted: Wanted, purpose: str, most_rows: int | None = None) -> Frame:
        condition, widened = self._condition, self._widened(wanted)
        if not condition.learns:
            choose = partial(_chosen, condition, wanted)
            return self.whole.gather_chosen(widened, choose, purpose, most_rows)
        whole = self.whole.gather(widened, f"the condition {condition.text}", MAX_GATHERED_ROWS)
        learn([condition := condition.unlearned()], OneFrame(whole), 1)
        return _chosen(condition, wanted, whole)

    def _widened(self, wanted: Wanted) -> Wanted:
        """With the condition's columns. A file gives one as labels unless some use needs values."""
        own, texts = self._condition.columns, self._condition.texts
        labels = wanted.labels.difference(own) | (texts - (set(wanted.columns) - wanted.labels))
        columns = tuple(dict.fromkeys(wanted.columns + own))
        return wanted._replace(columns=columns, labels=labels, copied=True)


def _listed(task: Callable[[Frame], Floats], frame: Frame) -> list[Floats]:
    return [task(frame)]


def _on_chosen(condition: Factor, wanted: Wanted, task: Callable[[Frame], T], frame: Frame) -> T:
    return task(_chosen(condition, wanted, frame))


def _chosen(condition: Factor, wanted: Wanted, frame: Frame) -> Frame:
    try:
        rows = np.flatnonzero(_truths(condition, frame)) if frame.rows else np.arange(0)
    except RowFault as fault:
        raise fault.within(frame) from None
    narrow = replace(frame, columns={name: frame.columns[name] for name in wanted.columns})
    return narrow if len(rows) == frame.rows else narrow.take(rows)


def _truths(condition: Factor, frame: Frame) -> NDArray[np.bool_]:
    values = condition.compute(frame).get(None, np.zeros(1))
    if type(values) is np.ndarray and values.dtype == bool:
        return values
    if values.dtype.kind == "b":
        return np.asarray(values.to_numpy(bool, na_value=False))
    numbers = np.asarray(values) if values.dtype.kind in "fiu" else np.array([-1])
    if not (np.isin(numbers, (0, 1)) | np.isnan(numbers)).all():
        raise TypeError(f"the condition {condition.text} must be true or false for each row")
    return np.asarray(numbers == 1)
