"""Sums by level of a formula's columns, before its categories' levels and baselines are known.

Each level of a category has a column, so pieces merge by name. Effects are linear in the columns,
so those of the model's own columns follow from theirs, once the rows that count are known.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core import absorb as core
from gramian._formulas import cell_sums
from gramian._formulas.cell_sums import Cell, CellSums, cells_of
from gramian._formulas.design import Product
from gramian._formulas.model import FactorBatch, FactorReader, Formula
from gramian._formulas.schema import FormulaSchema
from gramian._formulas.terms import check_columns
from gramian._formulas.values import Categories
from gramian._models.absorbed import sums as level_sums
from gramian._models.absorbed.projection import Design, Projection
from gramian._models.absorbed.sums import LevelSums
from gramian._models.formula_problem import schema_of


@dataclass(frozen=True, slots=True)
class FullColumns:
    """Those of one batch."""

    products: list[Product]
    cells: list[Cell]
    with_moments: Callable[[_core.Moments], CellSums]

    @staticmethod
    def of(formula: Formula, batch: FactorBatch) -> "FullColumns":
        shapes = {f: values.shape for f, values in batch.values.items()}
        categories = {f: x for f, x in batch.values.items() if isinstance(x, Categories)}
        levels = {f: {level.key: level for level in x.levels} for f, x in categories.items()}
        orders = {f: values.order for f, values in categories.items()}
        picks = {f: tuple(levels.get(f, x.fields or ("",))) for f, x in shapes.items()}
        codings = {f: np.arange(len(found)) for f, found in levels.items()}
        blocks = cell_sums.every_level(formula, shapes)
        check_columns(sum(math.prod(len(picks[f]) for f in block) for block in blocks))
        products: list[Product] = [[(f, codings.get(f)) for f in block] for block in blocks]
        cells = [cell for block in blocks for cell in cells_of(block, picks)]
        return FullColumns(products, cells, partial(CellSums, shapes, levels, orders, cells))

    def names(self, sums: LevelSums) -> CellSums:
        """Its moments tell only whether there are any rows."""
        return self.with_moments(_one_row(sums.centre, len(self.cells), not sums.is_empty))


def merge(
    formula: Formula,
    threads: int,
    first: tuple[CellSums, LevelSums],
    second: tuple[CellSums, LevelSums],
) -> tuple[CellSums, LevelSums]:
    names = cell_sums.merge(formula, first[0], second[0])
    both = (widened(sums, own.cells, names.cells) for own, sums in (first, second))
    return names, level_sums.merge(threads, *both)


def widened(sums: LevelSums, own: Sequence[Cell], cells: Sequence[Cell]) -> LevelSums:
    """The sums of these columns, of which those that it lacks are zero."""
    if list(cells) == list(own):
        return sums
    places = {cell: j for j, cell in enumerate(own)}
    choice = np.zeros((len(cells), len(own)))
    for i, cell in enumerate(cells):
        if cell in places:
            choice[i, places[cell]] = 1
    width = core.table_width(len(sums.centre) - len(own) + len(cells), sums.weighted)
    return replace(
        sums,
        tables=[_combined_table(table, choice, width) for table in sums.tables],
        squares=_combined_table(sums.squares[None, None], choice, width)[0, 0],
        centre=_combined(sums.centre, choice),
        rounding=_combined(sums.rounding, choice),
    )


def in_model_columns(
    reader: FactorReader, names: CellSums, every_level: bool, projection: Projection, design: Design
) -> tuple[FormulaSchema, Projection, Design]:
    """A level of a category counts only if it has a row that the effects have not dropped."""
    count = len(names.cells)
    schema = schema_of(reader, replace(names, moments=_one_row(design.means, count)), every_level)
    if are_model_columns(names, schema):
        return schema, projection, design
    matrix = schema.layout.combination(names)[:, 1:]
    centre, means = _combined(projection.centre, matrix), _combined(design.means, matrix)
    width = core.table_width(len(centre), False)
    effects = [(_combined_table(table, matrix, width), x) for table, x in projection.effects]
    # A contrast combines columns of which no two share a row: their raw products are zero.
    overlap = _combined(design.means**2, matrix**2) - means**2
    squares = _combined(design.squares, matrix**2) + design.weights[0].sum() * overlap
    rounding = np.max((matrix != 0) * design.rounding[:count], axis=1, initial=0)
    design = replace(
        design,
        means=means,
        squares=np.maximum(squares, 0),
        summed_squares=_combined(design.summed_squares, matrix**2),
        rounding=np.append(rounding, design.rounding[count:]),
    )
    return schema, replace(projection, effects=effects, centre=centre), design


def are_model_columns(names: CellSums, schema: FormulaSchema) -> bool:
    """Whether each term is one column of numbers."""
    return not names.levels and len(names.cells) == len(schema.layout.products)


def _one_row(values: Floats, terms: int, present: bool = True) -> _core.Moments:
    row = values[None][: int(present)]
    return _core.Moments(_core.Data(row[:, :terms], row[:, terms:], None, True, None), 1)


def _combined(values: Floats, matrix: Floats) -> Floats:
    """Of the variables. The terms become these combinations of the old, and the targets stay."""
    terms = matrix.shape[1]
    return np.append(np.einsum("ij,j->i", matrix, values[:terms]), values[terms:])


def _combined_table(table: Floats, matrix: Floats, width: int) -> Floats:
    """Likewise for a table, whose entries begin with the weight."""
    new, old = matrix.shape
    combined = core.empty_tables(len(table), table.shape[1], width)
    combined[...] = 0
    combined[..., 0] = table[..., 0]
    for i, j in zip(*np.nonzero(matrix), strict=True):
        combined[..., 1 + i] += matrix[i, j] * table[..., 1 + j]
    rest = min(width - new, table.shape[2] - old) - 1
    combined[..., 1 + new : 1 + new + rest] = table[..., 1 + old : 1 + old + rest]
    return combined
