"""From the values of factors to the columns that the kernels read.

A plain number is a view of the caller's memory. Dummies and products are made for a few megabytes
of rows at a time. Within a product, the first factor's columns vary fastest.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._core import formula as core
from gramian._data import Columns, Labels, Sample
from gramian._data.arrays import plain_labels
from gramian._data.sample import T
from gramian._formulas.model import MISSING_HINT, FactorBatch, FactorReader
from gramian._formulas.values import Categories, Numbers

# For a category, the codes that get a dummy, or a matrix with a row for each code. For numbers,
# None if all their columns are taken, or the matrix that takes all but the first.
Coding: TypeAlias = NDArray[Any] | None
Product: TypeAlias = Sequence[tuple[int, Coding]]

# From so many levels on, taking a category by level is quicker than making its dummies.
MANY_LEVELS = 32
MANY_LEVELS_TO_PREDICT = 8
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

    factors: Sequence[int]
    first: int  # Among the model's terms.
    count: int
    which: NDArray[np.int16]  # For each of their `joint_codes`, and last for -1, its dummy or -1.

    def of(self, batch: FactorBatch) -> tuple[int, int, NDArray[np.int16]]:
        """As the core takes them, with each row's dummy."""
        return self.first, self.count, self.which.take(joint_codes(batch, self.factors))


def joint_codes(batch: FactorBatch, factors: Sequence[int]) -> NDArray[np.int16]:
    """For each combination of levels, the first category's varying fastest; -1 without one."""
    values = batch.values[factors[0]]
    assert isinstance(values, Categories)
    codes = values.codes.astype(np.int16, copy=False)
    if len(factors) == 1:
        return codes
    slower = joint_codes(batch, factors[1:])
    return np.where((codes | slower) < 0, np.int16(-1), codes + slower * len(values.levels))


def width_of(products: Sequence[Product], sizes: Mapping[int, int]) -> int:
    return sum(_width(product, sizes) for product in products)


def _width(product: Product, sizes: Mapping[int, int]) -> int:
    return math.prod(sizes[f] if coding is None else coding.shape[-1] for f, coding in product)


def _are_distinct_dummies(coding: Coding) -> bool:
    return coding is not None and coding.ndim == 1 and 0 < len(coding) == len(set(coding.tolist()))


def omit_dummies(
    products: Sequence[Product], sizes: Mapping[int, int], least: int, keeps_one: bool
) -> tuple[Sequence[Product], Omission | None]:
    """Those of the largest category or product of categories, if it has `least` or more.

    With `keeps_one`, the first dummy stays, to mark the rows that lack a level.
    """
    codings = {
        k: [(f, coding) for f, coding in product if coding is not None]
        for k, product in enumerate(products)
        if _width(product, sizes) >= least and all(_are_distinct_dummies(c) for _, c in product)
    }
    if not codings:
        return products, None
    k = max(codings, key=lambda k: _width(products[k], sizes))
    codes, combinations = np.zeros(1, np.intp), 1
    for f, coding in codings[k]:
        codes = np.add.outer(coding * combinations, codes).ravel()
        combinations *= sizes[f]
    kept = [[(f, coding[:1]) for f, coding in codings[k]]] if keeps_one else []
    codes, first = codes[len(kept) :], width_of(products[:k], sizes) + len(kept)
    which = np.full(combinations + 1, -1, np.int16)
    which[codes] = np.arange(len(codes))
    omission = Omission([f for f, _ in codings[k]], first, len(codes), which)
    return [*products[:k], *kept, *products[k + 1 :]], omission


def parts(
    batch: FactorBatch, products: Sequence[Product], most_columns: int
) -> Iterable[FactorBatch]:
    """The batch in parts whose columns are small enough to make."""
    if 10 * most_columns * batch.rows <= _PART_BYTES:
        return [batch]
    row_bytes, columns, sizes = 0, 0, batch.sizes
    for product in products:
        count = _width(product, sizes)
        dummies = all(_is_dummies(batch.values[f], coding) for f, coding in product)
        columns += count
        if dummies or len(product) > 1 or product[0][1] is not None:
            row_bytes += count * (1 if dummies else 8) + 2
    if row_bytes == 0:
        return [batch]
    return batch.parts(max(_PART_BYTES // row_bytes, 2 * columns))


class FormulaSample(Sample):
    """Its faults name a factor, and a place in the whole table."""

    __slots__ = ("_batch", "_omission", "_products", "_reader")

    def __init__(
        self,
        reader: FactorReader,
        batch: FactorBatch,
        products: Sequence[Product],
        omission: Omission | None = None,
    ) -> None:
        self._reader, self._batch = reader, batch
        self._products, self._omission = products, omission
        x = self._views(products)
        y = self._views(self._targets) if reader.with_targets else []
        self._mark_missing(x, y)
        weights = None
        if numbers := batch.weights:
            kinds = None if numbers.shape.kind == "number" else (numbers.shape.kind,)
            weights = Columns(numbers.views[0], batch.rows, Labels(1, True, None, kinds))
        targets = _joined(y, batch.rows) if reader.with_targets else None
        super().__init__(_joined(x, batch.rows), targets, weights, True)
        if batch.keys:
            self.set_clusters(batch.keys, batch.threads)
        for name, way in zip(reader.key_names, self.clusters, strict=True):
            if not reader.drop and (row := way.first_missing) >= 0:
                raise ValueError(f"{batch.place(row)}: {name!r} {_FAULTS['missing']}")
        self.drop = reader.drop
        if reader.formula.effect_terms:
            frame, end = batch.frame, batch.start + batch.rows
            self.absorb = frame if batch.rows == frame.rows else frame.part(batch.start, end)

    @property
    def _targets(self) -> list[Product]:
        return [[(f, None) for f in term] for term in self._reader.formula.targets]

    @property
    def data(self) -> _core.Data:
        data = super().data
        if omission := self._omission:
            data.omit(*omission.of(self._batch))
        return data

    def collect(self, task: Callable[[Sample], T]) -> T:
        try:
            return task(self)
        except _core.BadValue as fault:
            kind, role, column, row = fault.args
            raise self._explain(kind, self._name(role, column), row) from None

    def dummy_levels(self) -> list[tuple[NDArray[Any], list[int], list[bool]]]:
        """For each category, three things.

        Each row's level; the level whose dummy each column of X holds, or -1; and whether that
        column is measured from the first level, which has no dummy there.
        """
        sizes, found = self._batch.sizes, []
        for f, values in self._batch.values.items():
            if not isinstance(values, Categories):
                continue
            levels, relative = [], []
            for product in self._products:
                width, coding = _width(product, sizes), dict(product).get(f)
                if coding is None or coding.ndim == 2:
                    levels += [-1] * width
                    relative += [False] * width
                    continue
                faster = _width(product[: list(dict(product)).index(f)], sizes)
                levels += np.resize(np.repeat(coding, faster), width).tolist()
                relative += [0 not in coding] * width
            found.append((values.codes, levels, relative))
        return found

    def _name(self, role: str, column: int) -> str:
        if role == "weights":
            return self._reader.weights or ""
        factors, sizes = self._reader.formula.factors, self._batch.sizes
        for product in self._products if role == "X" else self._targets:
            column -= _width(product, sizes)
            if column < 0:
                break
        return ":".join(factors[f].text for f, _ in product)

    def _explain(self, kind: str, name: str, row: int) -> ValueError:
        place = f"{self._batch.place(row)}: " if row >= 0 else ""
        return ValueError(f"{place}{name!r} {_FAULTS[kind]}")

    def _views(self, products: Sequence[Product]) -> list[Any]:
        views, values = [], self._batch.values
        for product in products:
            f, coding = product[0]
            if len(product) == 1 and isinstance(numbers := values[f], Numbers):
                views += numbers.views if coding is None else numbers.views[1:]
            elif len(made := self._made(product)):
                views.append(made.T)
        return views

    @np.errstate(over="ignore", invalid="ignore")  # The kernel reports infinity.
    def _made(self, product: Product) -> Any:
        total: Any = None
        for f, coding in product:
            matrix = self._matrix(f, coding)
            if total is not None:
                # Dummies round nothing. Else float32 is widened, which makes its product exact.
                dtype = None if "b" in (matrix.dtype.kind, total.dtype.kind) else np.float64
                matrix = np.multiply(matrix[:, None], total, dtype=dtype)
                matrix = matrix.reshape(len(matrix) * len(total), self._batch.rows)
            total = matrix
        return total

    def _matrix(self, f: int, coding: Coding) -> NDArray[Any]:
        """A factor's columns, as the rows of a matrix."""
        values = self._batch.values[f]
        if isinstance(values, Numbers):
            name = self._reader.formula.factors[f].text
            columns = [self._floats(view, name) for view in values.views]
            columns = columns if coding is None else columns[1:]
            return columns[0][None] if len(columns) == 1 else np.array(columns)
        assert coding is not None
        if coding.ndim == 1:
            return np.asarray(values.codes == coding.astype(values.codes.dtype)[:, None])
        return np.ascontiguousarray(coding.T).take(values.codes, axis=1)

    def _floats(self, view: Any, name: str) -> NDArray[Any]:
        """Infinity is refused here: a product could make it NaN, which would count as missing."""
        try:
            values = core.floats(view)
        except _core.BadValue as fault:
            raise self._explain(fault.args[0], name, fault.args[3]) from None
        if np.count_nonzero(infinite := np.isinf(values)):
            raise self._explain("infinite", name, int(np.argmax(infinite)))
        return values

    def _mark_missing(self, x: list[Any], y: list[Any]) -> None:
        """Mask, in one of the columns, the rows that lack a level."""
        if (gaps := self._batch.without_level()) is None:
            return
        for j, view in enumerate(x):
            if getattr(view, "ndim", 1) == 2:
                x[j] = _core.View.join([_core.View(view[:, 0], gaps), view[:, 1:]])
                return
        # No category has a column: each has but one level.
        views = y or x
        for j, view in enumerate(views):
            views[j] = _core.View(self._floats(view, self._name("y" if y else "X", j)), gaps)


def _is_dummies(values: Numbers | Categories, coding: Coding) -> bool:
    return isinstance(values, Categories) and (coding is None or coding.ndim == 1)


def _joined(views: list[Any], rows: int) -> Columns:
    view = _core.View.join(views or [np.empty((rows, 0))])
    return Columns(view, rows, plain_labels((view.width,)))
