"""The first pass: sums for each level, and the cells in which levels meet. They merge by key."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian._base.types import Floats
from gramian._core import absorb as core
from gramian._data import Sample
from gramian._formulas.effect_terms import EffectTerm
from gramian._models.absorbed.keyed import SAMPLE_ROWS, Cells, Keyed, central_value
from gramian._models.absorbed.levels import Levels


@dataclass(frozen=True, slots=True)
class LevelSums:
    """An effect's table is components by levels by entries: see absorb/level_sums.hpp.

    The components are its constant and its slopes. The entries are the weight, each variable, and
    for weighted rows their number.
    """

    levels: list[Levels]
    tables: list[Floats]
    slope_centres: list[Floats]
    origins: Floats  # Of the slopes' variables, and so of their centres too.
    blocks: list[Cells]  # None are needed for one effect without slopes.
    centre: Floats  # Of the variables. All the sums are taken about the centres.
    squares: Floats  # An entry as in a table.
    rounding: Floats  # The relative precision of each variable's type.
    weighted: bool
    dropped: int
    uneven: bool = False  # As in Moments.

    @property
    def effects(self) -> list[tuple[Floats, Floats]]:
        return list(zip(self.tables, self.slope_centres, strict=True))

    @property
    def variables(self) -> slice:
        return slice(1, 1 + len(self.centre))

    @property
    def counts(self) -> int:
        """The entry that counts rows."""
        return self.variables.stop if self.weighted else 0

    @property
    def totals(self) -> Floats:
        """The sums of all the rows."""
        return np.asarray(np.einsum("ij->j", min(self.tables, key=np.size)[0]))

    @property
    def is_empty(self) -> bool:
        return not self.squares[0] > 0


def sum_levels(
    sample: Sample, keyed: Keyed, terms: tuple[EffectTerm, ...], threads: int
) -> LevelSums:
    """In `keyed`, the rows that do not count get the code -1."""
    data, cells, weighted = sample.data, keyed.cells, sample.weights is not None
    has_cells = len(terms) > 1 or bool(cells.slopes)
    if weighted and has_cells:
        cells = cells._replace(weights=np.empty(data.rows))
    assert sample.y is not None
    width = core.table_width(sample.x.labels.width + sample.y.labels.width, weighted)
    centres = map(central_value, cells.slopes)
    slope_centres = [np.array([next(centres) for _ in term.slopes]) for term in terms]
    tables = [
        core.empty_tables(1 + len(term.slopes), len(levels), width)
        for term, levels in zip(terms, keyed.levels, strict=True)
    ]
    totals = core.sum_levels(data, cells, list(zip(tables, slope_centres, strict=True)), threads)
    blocks = [cells] if has_cells else []
    return LevelSums(
        keyed.levels, tables, slope_centres, keyed.origins, blocks, weighted=weighted, **totals
    )


def condensed(sums: LevelSums) -> LevelSums:
    """With one cell for all the rows that are alike, if that halves them."""
    merged = core.merge_equal(sums.blocks) if sums.blocks else None
    return sums if merged is None else replace(sums, blocks=[Cells(*merged)])


def repeats_cells(sums: LevelSums) -> bool:
    """Whether `condensed` is likely to gain: there are few combinations, or runs of equal rows."""
    if not sums.blocks:
        return False
    first, count = sums.blocks[0], sum(len(block.codes[0]) for block in sums.blocks)
    if not first.slopes and count > 2 * math.prod(map(len, sums.levels)):
        return True
    if len(sums.blocks) > 1 or count < 2:
        return False
    rows = np.random.default_rng(0).integers(count - 1, size=min(count, SAMPLE_ROWS // 8))
    fields: list[Any] = [*first.codes, *first.slopes]
    alike = [field[rows] == field[rows + 1] for field in fields]
    return bool(np.all(alike, axis=0).mean() > 0.6)


def merge(threads: int, first: LevelSums, second: LevelSums) -> LevelSums:
    """The first's levels keep their codes, so its cells stay as they are."""
    dropped, uneven = first.dropped + second.dropped, first.uneven or second.uneven
    if first.is_empty or second.is_empty:
        return replace(second if first.is_empty else first, dropped=dropped, uneven=uneven)
    if first.weighted != second.weighted:
        first, second = _as_weighted(first), _as_weighted(second)
    steps = np.zeros_like(first.squares)
    steps[first.variables] = second.centre - first.centre
    totals, second = second.totals, _measured_from(first.origins, second)
    levels, tables, places = [], [], []
    for e, own in enumerate(first.levels):
        joined, found = own.joined(second.levels[e], threads)
        levels.append(joined)
        places.append(found)
        tables.append(_lengthened(first.tables[e], len(joined)))
        core.add_tables((tables[e], first.slope_centres[e]), second.effects[e], found, steps)
    total = replace(
        first,
        levels=levels,
        tables=tables,
        blocks=first.blocks + [block.recoded(places) for block in second.blocks],
        squares=first.squares + second.squares + steps * (2 * totals + steps * totals[0]),
        rounding=np.maximum(first.rounding, second.rounding),
        dropped=dropped,
        uneven=uneven,
    )
    return condensed(total) if repeats_cells(total) else total


def _measured_from(origins: Floats, sums: LevelSums) -> LevelSums:
    """The tables stay as they are, since the centres move with the variables."""
    steps = sums.origins - origins
    remaining = iter(steps)
    centres = [np.array([x + next(remaining) for x in own]) for own in sums.slope_centres]
    blocks = [block.moved(steps) for block in sums.blocks]
    return replace(sums, slope_centres=centres, origins=origins, blocks=blocks)


def _lengthened(table: Floats, levels: int) -> Floats:
    longer = core.empty_tables(len(table), levels, table.shape[2])
    longer[:, : table.shape[1]] = table
    longer[:, table.shape[1] :] = 0
    return longer


def _as_weighted(sums: LevelSums) -> LevelSums:
    """Rows get weights just where some lack a cluster, so one source may give both kinds."""
    if sums.weighted:
        return sums
    counts = sums.variables.stop
    more = core.table_width(len(sums.centre), True) - len(sums.squares)
    tables = [np.pad(table, ((0, 0), (0, 0), (0, more))) for table in sums.tables]
    for table in tables:
        table[..., counts] = table[..., 0]
    return replace(sums, tables=tables, squares=np.pad(sums.squares, (0, more)), weighted=True)
