"""The middle of a sandwich in a frame by level, without work that is cubic in the levels.

A row has a few shared coordinates and one for its own level: see level_axes.hpp.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from gramian._clusters import ClusterSums
from gramian._core.cells import Cells
from gramian._core.inference import Frame, join_pairs, outer_products, times_transpose
from gramian._input import Sample, Source
from gramian._matrices import congruent
from gramian._types import Floats

Squares: TypeAlias = list[tuple[Floats, Floats]]
_Pairs: TypeAlias = list[tuple[Floats, Floats, Floats]]


@dataclass(frozen=True, slots=True)
class LevelMiddle:
    """Its blocks, with a first axis for the targets."""

    shared: Floats
    across: Floats  # Dummies by shared coordinates.
    own: Floats  # Each dummy with itself.
    # Dummies by dummies, unless that is diagonal; or, where they are smaller, the cells behind it.
    among: Floats | Cells | None
    factor: float = 1.0  # What `among` has yet to be multiplied by.

    def times(self, factor: float) -> "LevelMiddle":
        blocks = self.shared * factor, self.across * factor, self.own * factor
        return LevelMiddle(*blocks, self.among, self.factor * factor)

    def dummies(self) -> Floats:
        """Their block, in any case."""
        if self.among is None:
            return np.array([np.diag(own) for own in self.own])
        if isinstance(self.among, Cells):
            return _among(self.among, self.own.shape[1], 0) * self.factor
        return self.among * self.factor

    def whole(self) -> Floats:
        return np.block([[self.shared, self.across.mT], [self.across, self.dummies()]])


class Coded(NamedTuple):
    """Rows whose categories all come as codes: see level_codes.hpp."""

    places: list[tuple[int, int]]  # The first and the count of each category's dummies.
    squares: Callable[[Frame], Squares]


def coded_middle(
    frame: Frame, coded: Coded, omitted: tuple[int, int], threads: int
) -> tuple[LevelMiddle, Floats]:
    """White's middle, and the size of the sums that its shared diagonal is a difference of."""
    means, axes, gains = frame.level_means(), frame.axes()[:-1], frame.level_gains()[1:]
    centre = frame.solution.moments.mean()
    for first, count in coded.places:
        if first + 1 != omitted[0]:
            column = 1 + first - omitted[1] * (first > omitted[0])
            means[:, column : column + count] += centre[first : first + count]
    blocks = []
    for half, totals in coded.squares(frame):
        # Take each level's means out of its rows. Column 0 then marks level 0, and nothing else.
        left = totals - (weights := totals[:, :1]) * means
        both = times_transpose(means.T, (totals + left).T, threads)
        within = half + half.T - np.diag(half.diagonal()) - (both + both.T) / 2
        within[0] = within[:, 0] = left[0]
        sizes = half.diagonal() + (weights * means * means).sum(axis=0)
        sizes[0] = weights[0, 0]
        across = gains[:, None] * times_transpose(left[1:], axes, threads)
        own, parts = gains * gains * weights[1:, 0], (axes * axes * sizes).sum(axis=1)
        blocks.append((within, across, own, parts))
    within, across, own, parts = map(np.array, zip(*blocks, strict=True))
    shared = congruent(axes, within, threads)
    return LevelMiddle((shared + shared.mT) / 2, across, own, None), parts


def white_middle(frame: Frame, source: Source, leverage_power: int, threads: int) -> LevelMiddle:
    sums = source.reduce(partial(_sum_squares, frame, leverage_power, threads), join_squares)
    products, by_level = (np.array(part) for part in zip(*sums, strict=True))
    return LevelMiddle(products[:, :-1, :-1], by_level[:, 1:, :-1], by_level[:, 1:, -1], None)


def lagged_middle(frame: Frame, source: Source, lags: int, threads: int) -> LevelMiddle:
    sums = source.reduce(partial(_sum_pairs, frame, lags, threads), partial(_join_pairs, lags))
    whole = np.array([half + half.T for half, _, _ in sums])
    shared, first = slice(sums[0][1].shape[1] - 2), sums[0][1].shape[1] - 1
    among = whole[:, first:, first:]
    own = np.diagonal(among, axis1=1, axis2=2)
    return LevelMiddle(whole[:, shared, shared], whole[:, first:, shared], own, among)


def cluster_middle(clusters: ClusterSums, dummies: int, threads: int) -> LevelMiddle:
    cells, shared = clusters.cells, outer_products(clusters.sums, None, threads)[:, :-1, :-1]
    assert cells is not None
    by_level = cells.by_level(1 + dummies, clusters.sums)
    among = cells if 2 * cells.count < dummies**2 else _among(cells, dummies, threads)
    return LevelMiddle(shared, by_level[:, 1:, :-1], by_level[:, 1:, -1], among)


def _among(cells: Cells, dummies: int, threads: int) -> Floats:
    return cells.products(1 + dummies, threads)[:, 1:, 1:]


def _sum_squares(frame: Frame, leverage_power: int, threads: int, sample: Sample) -> Squares:
    return frame.sum_squares_by_level(sample.data, leverage_power, threads)


def join_squares(first: Squares, second: Squares) -> Squares:
    return [(a[0] + b[0], a[1] + b[1]) for a, b in zip(first, second, strict=True)]


def _sum_pairs(frame: Frame, lags: int, threads: int, sample: Sample) -> _Pairs:
    return frame.sum_pairs_by_level(sample.data, lags, threads)


def _join_pairs(lags: int, first: _Pairs, second: _Pairs) -> _Pairs:
    return [join_pairs(a, b, lags) for a, b in zip(first, second, strict=True)]
