"""From the values of factors to the columns that the kernels read.

A plain number is a view of the caller's memory. Dummies and products are made for a few megabytes
of rows at a time. Within a product, the first factor's columns vary fastest.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import formula as core
from gramian._formula.model import MISSING_HINT, Batch, Reader
from gramian._formula.values import Categories, Numbers
from gramian._input import Columns, Labels, Sample
from gramian._input.sample import T
from gramian._sources import Frame, RowFault

# For a category, the codes that get a dummy, or a matrix with a row for each code. Else None.
Coding: TypeAlias = NDArray[Any] | None
Product: TypeAlias = Sequence[tuple[int, Coding]]

# From so many levels on, taking a category by level is quicker than making its dummies.
MANY_LEVELS = 32
_PART_BYTES = 1 << 24
_FAULTS = {
    "missing": f"is missing; {MISSING_HINT}",
    "infinite": "is infinite, which cannot be fitted",
    "negative": "is negative, but weights must be at least 0",
    "magnitude": "is too large or too small: rescale it to between 1e-100 and 1e100",
}


@dataclass(frozen=True, slots=True)
class Omission:
    """Dummies that the core takes by level."""

    factor: int
    first: int  # Among the model's terms.
    count: int
    which: NDArray[np.int16]  # For each code, and last for -1, its dummy; or else -1.


def width(values: Numbers | Categories, coding: Coding = None) -> int:
    if coding is not None:
        return int(coding.shape[-1])
    return len(values.columns) if isinstance(values, Numbers) else len(values.levels)


def omit_dummies(
    batch: Batch, products: Sequence[Product]
) -> tuple[Sequence[Product], Omission | None]:
    """Those of the largest category, but for one that stays to mark the rows that lack a level."""
    widths = [math.prod(width(batch.values[f], coding) for f, coding in p) for p in products]
    for k in sorted(range(len(products)), key=widths.__getitem__, reverse=True):
        if widths[k] < MANY_LEVELS:
            break
        (f, codes), *others = products[k]
        if others or codes is None or codes.ndim > 1 or len(np.unique(codes)) < len(codes):
            continue
        which = np.full(width(batch.values[f]) + 1, -1, np.int16)
        which[codes[1:]] = np.arange(len(codes) - 1)
        left = [*products[:k], [(f, codes[:1])], *products[k + 1 :]]
        return left, Omission(f, sum(widths[:k]) + 1, len(codes) - 1, which)
    return products, None


def parts(batch: Batch, products: Sequence[Product]) -> Iterator[Batch]:
    """The batch in parts whose columns are small enough to make."""
    row_bytes = columns = 0
    for product in products:
        count = math.prod(width(batch.values[f], coding) for f, coding in product)
        dummies = all(_is_dummies(batch.values[f], coding) for f, coding in product)
        columns += count
        if dummies or len(product) > 1 or product[0][1] is not None:
            row_bytes += count * (1 if dummies else 8) + 2
    if row_bytes == 0:
        return iter([batch])
    return batch.parts(max(_PART_BYTES // row_bytes, 2 * columns))


class FormulaSample(Sample):
    """Its faults name a factor, and a place in the whole table."""

    __slots__ = ("_batch", "_names", "_omission")

    def __init__(
        self,
        reader: Reader,
        batch: Batch,
        products: Sequence[Product],
        omission: Omission | None = None,
    ) -> None:
        self._batch, self._omission = batch, omission
        factors = reader.formula.factors
        targets = [[(f, None) for f in term] for term in reader.formula.targets]
        sides = {"X": products, "y": targets * reader.with_targets}
        self._names = {"weights": [reader.weights or ""]}
        views: dict[str, list[Any]] = {}
        for role, side in sides.items():
            views[role], self._names[role] = [], []
            for product in side:
                made = _views(batch, product, lambda f: factors[f].text)
                count = sum(v.shape[1] if getattr(v, "ndim", 1) == 2 else 1 for v in made)
                self._names[role] += [":".join(factors[f].text for f, _ in product)] * count
                views[role] += made if count else []
        _mark_missing(batch, views, self._names)
        x, y = (_joined(views[role], batch.rows, len(self._names[role])) for role in sides)
        weights = batch.weights and batch.weights.columns[0]
        super().__init__(x, y if reader.with_targets else None, weights, drop=True)
        if batch.keys is not None:
            self.set_clusters(batch.keys, 1)
            assert self.clusters is not None
            if not reader.drop and (row := self.clusters.first_missing) >= 0:
                raise ValueError(f"{batch.place(row)}: {reader.keys!r} {_FAULTS['missing']}")
        self.drop = reader.drop

    @property
    def data(self) -> _core.Data:
        data = super().data
        if omission := self._omission:
            values = self._batch.values[omission.factor]
            assert isinstance(values, Categories)
            data.omit(omission.first, omission.count, omission.which[values.codes])
        return data

    def collect(self, task: Callable[[Sample], T]) -> T:
        try:
            return task(self)
        except _core.BadValue as fault:
            kind, role, column, row = fault.args
            raise _explain(kind, self._names[role][column], self._batch, row) from None


@contextmanager
def locating(frame: Frame) -> Iterator[None]:
    try:
        yield
    except RowFault as fault:
        raise ValueError(f"{frame.place(fault.row)}: {fault.message}") from None


def _explain(kind: str, name: str, batch: Batch, row: int) -> ValueError:
    place = f"{batch.place(row)}: " if row >= 0 else ""
    return ValueError(f"{place}{name!r} {_FAULTS[kind]}")


def _is_dummies(values: Numbers | Categories, coding: Coding) -> bool:
    return isinstance(values, Categories) and (coding is None or coding.ndim == 1)


def _views(batch: Batch, product: Product, name_of: Callable[[int], str]) -> list[Any]:
    if len(product) == 1 and isinstance(values := batch.values[product[0][0]], Numbers):
        return [column.view for column in values.columns]
    total: Any = None
    several = sum(not _is_dummies(batch.values[f], coding) for f, coding in product) > 1
    for f, coding in product:
        matrix = _matrix(batch, f, coding, name_of(f))
        if several and matrix.dtype == np.float32:
            matrix = matrix.astype(np.float64)
        if total is not None:
            with np.errstate(over="ignore", invalid="ignore"):  # The kernel reports infinity.
                matrix = (matrix[:, None] * total).reshape(len(matrix) * len(total), batch.rows)
        total = matrix
    return [total.T]


def _matrix(batch: Batch, f: int, coding: Coding, name: str) -> NDArray[Any]:
    """A factor's columns, as the rows of a matrix."""
    values = batch.values[f]
    if isinstance(values, Numbers):
        columns = [_floats(column.view, name, batch) for column in values.columns]
        return columns[0][None] if len(columns) == 1 else np.array(columns)
    assert coding is not None
    if coding.ndim == 1:
        return np.asarray(values.codes == coding.astype(values.codes.dtype)[:, None])
    return np.ascontiguousarray(coding.T).take(values.codes, axis=1)


def _floats(view: Any, name: str, batch: Batch) -> NDArray[Any]:
    """Infinity is refused here, since a product could make it NaN, which would count as missing."""
    try:
        values = core.floats(view)
    except _core.BadValue as fault:
        raise _explain(fault.args[0], name, batch, fault.args[3]) from None
    if (infinite := np.isinf(values)).any():
        raise _explain("infinite", name, batch, int(np.argmax(infinite)))
    return values


def _mark_missing(
    batch: Batch, views: dict[str, list[Any]], names: Mapping[str, list[str]]
) -> None:
    """Mask, in one of the columns, the rows that lack a level."""
    codes = [values.codes for values in batch.values.values() if isinstance(values, Categories)]
    lacking = [column < 0 for column in codes if column.min(initial=0) < 0]
    if not lacking:
        return
    gaps = np.logical_or.reduce(lacking)
    for j, view in enumerate(views["X"]):
        if getattr(view, "ndim", 1) == 2:
            views["X"][j] = _core.View.join([_core.View(view[:, 0], gaps), view[:, 1:]])
            return
    role = "y" if views["y"] else "X"  # No category has a column: each has but one level.
    if views[role]:
        views[role][0] = _core.View(_floats(views[role][0], names[role][0], batch), gaps)


def _joined(views: list[Any], rows: int, count: int) -> Columns:
    view = _core.View.join(views) if views else _core.View(np.empty((rows, 0)))
    return Columns(view, rows, Labels(count, False))
