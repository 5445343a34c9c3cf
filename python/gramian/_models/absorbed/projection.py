"""Each level's effect on each variable, and the rows with those effects taken out."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gramian import _core
from gramian._base.types import Floats
from gramian._core import absorb as core
from gramian._data import Sample, Source
from gramian._data.sample import T
from gramian._models.absorbed.keyed import Cells, EffectReader
from gramian._models.absorbed.levels import Codes, Levels
from gramian._models.absorbed.sums import LevelSums

_MOST_ERROR = 1e-9


class Sets(NamedTuple):
    """The connected sets of two effects' levels. Effects compare only within a set."""

    first: int
    second: int
    number: int
    of_first: Codes  # Each level's set. Both are empty if there is only one.
    of_second: Codes


@dataclass(frozen=True, slots=True)
class Design:
    """What is known of the effects and the variables, apart from the effects' values."""

    weights: list[Floats]  # Of each level. 0 for one that has no rows left.
    determined: list[NDArray[np.bool_]]  # Components by levels: whether the rows fix that one.
    slope_means: list[Floats]  # Slopes by levels: the mean of the variable, less its centre.
    sets: list[Sets]
    singletons: int
    dropped: int  # The rows that lack a value.
    uneven: bool  # As in Moments.
    means: Floats  # Of each variable, in the rows that are left.
    squares: Floats  # About those means.
    summed_squares: Floats  # About the centres, before the singletons were taken out.
    rounding: Floats  # The relative precision of each variable's type.

    def count_parameters(self, nested: Collection[int] = ()) -> int:
        """As reghdfe counts: each effect loses the most sets that it forms with an earlier one.

        The constants of the `nested` effects are left out, but the model's one constant is not.
        """
        counted = [e for e in range(len(self.weights)) if e not in nested]
        constants = 0
        for e in counted:
            numbers = (x.number for x in self.sets if x.second == e and x.first in counted)
            constants += int(np.count_nonzero(self.determined[e][0])) - max(numbers, default=0)
        return int(max(constants, 1) + sum(np.count_nonzero(x[1:]) for x in self.determined))


@dataclass(frozen=True, slots=True)
class Projection:
    """Its tables are laid out as those of LevelSums. A level without rows has NaN."""

    levels: list[Levels]
    effects: list[tuple[Floats, Floats]]  # Each one's table, and the centres of its slopes.
    centre: Floats
    origins: Floats

    def cells(self, reader: EffectReader, sample: Sample) -> Cells:
        keyed = reader.read(sample, drop=True)
        pairs = zip(self.levels, keyed.levels, strict=True)
        places = [known.find(found, reader.threads) for known, found in pairs]
        return keyed.cells.recoded(places).moved(keyed.origins - self.origins)


class WithinSample(Sample):
    """A sample less the effects. A row of a level that was dropped is missing here."""

    __slots__ = ("cells", "target")

    def __init__(self, sample: Sample, cells: Cells, projection: Projection) -> None:
        assert sample.y is not None
        views: list[Any] = core.within(sample.data, cells, projection.effects, projection.centre)
        count = len(views) - sample.y.labels.width
        terms = _core.View.join(views[:count] or [np.empty((sample.x.rows, 0))])
        x, y = replace(sample.x, view=terms), replace(sample.y, view=_core.View.join(views[count:]))
        super().__init__(x, y, sample.weights, drop=True)
        self.clusters, self.cells, self.target = sample.clusters, cells, views[-1]


@dataclass(frozen=True, slots=True)
class WithinRows:
    """A Source of another's samples, less the effects."""

    source: Source
    reader: EffectReader
    projection: Projection

    def reduce(self, task: Callable[[Sample], T], merge: Callable[[T, T], T]) -> T:
        return self.source.reduce(partial(_within, self.reader, self.projection, task), merge)

    def collect(self, task: Callable[[Sample], Floats]) -> Any:
        return self.source.collect(partial(_within, self.reader, self.projection, task))


def _within(
    reader: EffectReader, projection: Projection, task: Callable[[Sample], T], sample: Sample
) -> T:
    return task(WithinSample(sample, projection.cells(reader, sample), projection))


def project(sums: LevelSums, frequency: bool, threads: int) -> tuple[Projection, Design]:
    """It uses up the sums: their tables become the effects', and their cells are let go."""
    sums.tables[:] = [np.require(table, None, ["C", "A", "W"]) for table in sums.tables]
    effects, counts, all_rows = sums.effects, sums.counts, sums.totals
    cells = core.GroupedCells(sums.blocks or [_cell_for_each_level(sums)], effects, threads)
    sums.blocks.clear()
    pruned = cells.prune(effects, counts, frequency, sums.squares, threads)
    weights = [np.where(table[0, :, counts] > 0, table[0, :, 0], 0) for table in sums.tables]
    if not weights[0].any():
        raise ValueError(
            f"the data has no rows to fit: each of its {pruned['singletons']:,} rows is alone in a "
            "level of the effects, or is left so once the others are dropped"
        )
    slope_means = [
        table[1:, :, 0] / np.where(weight > 0, weight, 1)
        for table, weight in zip(sums.tables, weights, strict=True)
    ]
    totals = sums.totals
    squares = np.maximum(pruned["squares"] - totals**2 / totals[0], 0)[sums.variables]
    # A dummy that has no row left must have a mean of exactly 0.
    means = sums.centre + totals[sums.variables] / totals[0]
    means[abs(means) <= 1e-12 * (abs(sums.centre) + abs(all_rows[sums.variables]) / totals[0])] = 0

    # Dropping a row leaves its rounding in the sums, so the errors are judged against all rows.
    scales = np.zeros_like(sums.squares)
    scales[sums.variables] = sums.squares[sums.variables]
    error, flags = cells.solve(effects, scales, counts, threads)
    if not error <= _MOST_ERROR:
        raise RuntimeError(
            f"the fixed effects did not converge: the residuals' means in their levels are still "
            f"{error:.1e} of the columns' spread. The levels may be linked by rows of tiny weight"
        )
    determined = [
        x.view(bool).reshape(t.shape[:2]) for x, t in zip(flags, sums.tables, strict=True)
    ]
    for table, weight in zip(sums.tables, weights, strict=True):
        table[:, np.flatnonzero(weight == 0)] = np.nan
    sets = [Sets(*each) for each in pruned["sets"]]
    design = Design(
        weights=weights,
        determined=determined,
        slope_means=slope_means,
        sets=sets,
        singletons=pruned["singletons"],
        dropped=sums.dropped,
        uneven=sums.uneven,
        means=means,
        squares=squares,
        summed_squares=sums.squares[sums.variables],
        rounding=sums.rounding,
    )
    return Projection(sums.levels, effects, sums.centre, sums.origins), design


def _cell_for_each_level(sums: LevelSums) -> Cells:
    weights = np.ascontiguousarray(sums.tables[0][0, :, 0])
    return Cells([np.arange(len(weights), dtype=np.int32)], [], weights)
