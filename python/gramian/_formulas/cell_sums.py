"""Moments with a column for every level, which merge by name. The baselines are chosen later.

A full set of dummies is singular, and would send every chunk to the careful kernel. So a chunk is
summed without the dummy of each category's commonest level, which is then restored by a linear
map: it is 1 less the other dummies, and likewise within a product. Large categories and their
products need no dummies at all: the core sums the other columns by their levels.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.types import Floats
from gramian._core import formula as core
from gramian._data import Frame
from gramian._data.orders import common_order
from gramian._formulas import design
from gramian._formulas.design import FormulaSample, Product
from gramian._formulas.levels import Level
from gramian._formulas.model import FactorBatch, FactorReader, Formula, unlike
from gramian._formulas.terms import Term, check_columns
from gramian._formulas.values import Categories, Shape, check_levels

# A column: for each of its factors, in ascending order, a level's key or a number's field.
Cell: TypeAlias = tuple[tuple[int, str], ...]

# A restored column keeps its digits while its sum of squares is this much of its parts'.
_LEAST_REMAINDER = 1e-4
# Up to so many products of two values, the careful kernel is quicker than restoring.
_FEW_PRODUCTS = 200_000
_FEW_LEVELS = 16
_SAMPLE_ROWS = 4096  # Enough to find a common level.
_NO_CODE = np.array([-2])


@dataclass(slots=True)
class CellSums:
    shapes: Mapping[int, Shape]
    levels: Mapping[int, Mapping[str, Level]]  # All that were seen, in dropped rows too.
    orders: Mapping[int, tuple[str, ...] | None]
    cells: Sequence[Cell]
    moments: _core.Moments

    def select(self, cells: Sequence[Cell]) -> _core.Moments | None:
        """The moments of these columns, if it has them all."""
        if cells == self.cells:
            return self.moments
        places = {cell: j for j, cell in enumerate(self.cells)}
        if not all(cell in places for cell in cells):
            return None
        return self.moments.select([places[cell] for cell in cells])


def cells_of(term: Sequence[int], picks: Mapping[int, Sequence[str]]) -> list[Cell]:
    """The columns of a product, the first factor's varying fastest."""
    if len(term) == 1:
        return [((term[0], pick),) for pick in picks[term[0]]]
    choices = [[(f, pick) for pick in picks[f]] for f in reversed(term)]
    return [tuple(sorted(cell)) for cell in itertools.product(*choices)]


def kron(matrices: Sequence[Floats]) -> Floats:
    """The map of a product's columns, from the maps of its factors'."""
    return reduce(lambda total, matrix: np.asarray(np.kron(matrix, total), np.float64), matrices)


class _Plan(NamedTuple):
    """What to sum, for factors of given shapes and numbers of levels."""

    blocks: list[Term]  # Products with a column for every level.
    by_level: list[Term]  # Those to sum without their dummies, whose cells follow the blocks'.
    columns: int


def every_level(formula: Formula, shapes: Mapping[int, Shape]) -> list[Term]:
    """The products that are summed with a column for every level."""
    blocks = [tuple(sorted(dict(term))) for term in formula.coded(shapes)]
    return list(dict.fromkeys(blocks + [(f,) for f, x in shapes.items() if x.kind == "category"]))


def _plan(formula: Formula, shapes: Mapping[int, Shape], sizes: Mapping[int, int]) -> _Plan:
    blocks = every_level(formula, shapes)
    columns = sum(math.prod(map(sizes.__getitem__, block)) for block in blocks)
    check_columns(columns)
    by_level = [
        block
        for block in blocks
        if math.prod(sizes[f] for f in block if shapes[f].kind == "category") >= _FEW_LEVELS
    ]
    saved = sum(math.prod(map(sizes.__getitem__, block)) for block in by_level)
    if saved < max(design.MANY_LEVELS, columns // 2):
        by_level = []
    blocks = [block for block in blocks if block not in by_level]
    return _Plan(blocks, by_level, columns)


def sum_frame(reader: FactorReader, threads: int, frame: Frame) -> CellSums:
    return sum_batch(reader, threads, reader.read(frame, threads))


def sum_batch(reader: FactorReader, threads: int, batch: FactorBatch) -> CellSums:
    shapes = {f: values.shape for f, values in batch.values.items()}
    plan = _plan(reader.formula, shapes, batch.sizes)
    made: list[Product] = [[(f, None) for f in block] for block in plan.blocks]
    made += [slopes for block in plan.by_level if (slopes := _slopes(block, batch))]
    parts = design.parts(batch, made, plan.columns)
    sums = (_sum_part(reader, part, shapes, plan, threads) for part in parts)
    return reduce(partial(merge, reader.formula), sums)


def merge(formula: Formula, first: CellSums, second: CellSums) -> CellSums:
    if first.shapes != second.shapes:  # A column without a value does not show its kind.
        if first.moments.rows and second.moments.rows:
            f = next(f for f, shape in first.shapes.items() if shape != second.shapes[f])
            raise unlike(formula.factors[f], second.shapes[f], first.shapes[f])
        kept, empty = (first, second) if first.moments.rows else (second, first)
        moments = kept.moments + _widened(empty, kept.cells)
        return CellSums(kept.shapes, kept.levels, kept.orders, kept.cells, moments)
    levels = {f: {**second.levels[f], **seen} for f, seen in first.levels.items()}
    for f, seen in levels.items():
        check_levels(formula.factors[f].text, len(seen))
    orders = {f: _common_order(order, second.orders[f]) for f, order in first.orders.items()}
    cells = list(dict.fromkeys([*first.cells, *second.cells]))
    check_columns(len(cells))
    moments = _widened(first, cells) + _widened(second, cells)
    return CellSums(first.shapes, levels, orders, cells, moments)


def _common_order(
    first: tuple[str, ...] | None, second: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    return None if first is None or second is None else common_order([first, second])


def _widened(sums: CellSums, cells: Sequence[Cell]) -> _core.Moments:
    """The moments of these columns, of which those that it lacks are zero."""
    if (selected := sums.select(cells)) is not None:
        return selected
    places = {cell: 1 + j for j, cell in enumerate(sums.cells)}
    found = [(i, places[cell]) for i, cell in enumerate(cells) if cell in places]
    selection = np.zeros((len(cells), 1 + len(places)))
    selection[[i for i, _ in found], [j for _, j in found]] = 1
    return sums.moments.transform(selection)


def _sum_part(
    reader: FactorReader, batch: FactorBatch, shapes: Mapping[int, Shape], plan: _Plan, threads: int
) -> CellSums:
    blocks, by_level = plan.blocks, plan.by_level
    picks = {f: shape.fields or ("",) for f, shape in shapes.items()}
    levels, orders, present, bases = {}, {}, {}, {}
    restores = batch.rows * plan.columns**2 > _FEW_PRODUCTS
    for f, values in batch.values.items():
        if isinstance(values, Categories):
            used = list(range(len(values.levels)))
            if not by_level:
                present[f] = _present(values)
                used = present[f].tolist()
                if used and restores:
                    sample = values.codes[:: batch.rows // _SAMPLE_ROWS | 1]
                    bases[f] = int(_counts(sample, len(values.levels))[present[f]].argmax())
            levels[f] = {values.levels[c].key: values.levels[c] for c in used}
            picks[f], orders[f] = tuple(levels[f]), values.order

    def summed(products: list[Product]) -> _core.Moments:
        sample = FormulaSample(reader, batch, products)
        return sample.collect(lambda s: _core.Moments(s.data, threads))

    cells, moments = [cell for block in blocks for cell in cells_of(block, picks)], None
    if by_level:
        moments = _sum_by_level(reader, batch, plan, threads)
        for block in by_level:
            cells += cells_of(sorted(block, key=lambda f: f not in levels), picks)
    elif bases and len(bases) == len(present):
        pieces, restore = _restoration(blocks, {f: len(p) for f, p in picks.items()}, bases)
        kept = {f: np.delete(present[f], base) for f, base in bases.items()}
        reduced = summed([[(f, kept.get(f)) for f in piece] for piece in pieces])
        moments = reduced.transform(restore)
        parts = np.square(restore[:, 1:]) @ reduced.squares()[: reduced.terms]
        if np.any(moments.squares()[: moments.terms] < _LEAST_REMAINDER * parts):
            moments = None
    if moments is None:
        moments = summed([[(f, present.get(f)) for f in block] for block in blocks])
    return CellSums(shapes, levels, orders, cells, moments)


def _counts(codes: NDArray[Any], levels: int) -> NDArray[np.intp]:
    return np.bincount(codes + np.intp(1), minlength=levels + 1)[1:]


def _present(values: Categories) -> NDArray[np.intp]:
    """The codes to make dummies for. A few that are all 0 cost less than a search for them."""
    if (levels := len(values.levels)) < _FEW_LEVELS:
        return np.arange(levels)
    return _counts(values.codes, levels).nonzero()[0]


def _slopes(block: Term, batch: FactorBatch) -> Product:
    """The product of a block's numbers, which multiplies its dummies."""
    return [(f, None) for f in block if not isinstance(batch.values[f], Categories)]


def _sum_by_level(
    reader: FactorReader, batch: FactorBatch, plan: _Plan, threads: int
) -> _core.Moments:
    """Within a block that goes by level, the categories vary faster than the numbers."""
    sizes = batch.sizes
    dummies = {f: np.arange(sizes[f]) for f, x in batch.values.items() if isinstance(x, Categories)}
    # Columns for the core alone come first. A dummy that is never 1 carries the mask of the rows
    # that lack a level, and the others are the slopes.
    aids: list[Product] = []
    if batch.without_level() is not None:
        aids.append([(next(iter(dummies)), _NO_CODE)])
    categories = []
    for block in plan.by_level:
        factors, first = [f for f in block if f in dummies], design.width_of(aids, sizes)
        codes, count = design.joint_codes(batch, factors), math.prod(sizes[f] for f in factors)
        if slopes := _slopes(block, batch):
            aids.append(slopes)
            categories += [(codes, count, j) for j in range(first, design.width_of(aids, sizes))]
        else:
            categories.append((codes, count, -1))
    products = [[(f, dummies.get(f)) for f in block] for block in plan.blocks]
    sample = FormulaSample(reader, batch, [*aids, *products])
    moments = sample.collect(lambda s: core.with_levels(s.data, categories, threads))
    return moments.select(range(design.width_of(aids, sizes), moments.terms)) if aids else moments


def _restoration(
    blocks: list[Term], widths: Mapping[int, int], bases: Mapping[int, int]
) -> tuple[list[Term], Floats]:
    """Products without the base levels that span the blocks, and the map from them to those."""
    starts: dict[Term, int] = {(): 0}  # The constant comes first.
    entries, row, column = [], 0, 1
    for block in blocks:
        for kept in itertools.product(*([True, False] if f in bases else [True] for f in block)):
            maps = [
                _factor_map(widths[f], bases.get(f), keep)
                for f, keep in zip(block, kept, strict=True)
            ]
            piece = tuple(itertools.compress(block, kept))
            if piece not in starts:
                starts[piece] = column
                column += math.prod(matrix.shape[1] for matrix in maps)
            entries.append((row, starts[piece], kron(maps)))
        row += math.prod(widths[f] for f in block)
    restore = np.zeros((row, column))
    for top, left, matrix in entries:
        restore[top : top + matrix.shape[0], left : left + matrix.shape[1]] = matrix
    return list(starts)[1:], restore


def _factor_map(width: int, base: int | None, kept: bool) -> Floats:
    """The share of a factor's columns that comes from its kept ones, or else from the constant."""
    identity = np.eye(width)
    if base is None:
        return identity
    if not kept:
        return identity[:, [base]]
    identity[base] = -1
    return np.delete(identity, base, axis=1)
