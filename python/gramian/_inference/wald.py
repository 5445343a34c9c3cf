"""Variances of combinations of parameters, and Wald's statistic, under any covariance.

The algebra is on a root of the covariance where there is one. The matrix itself has the square of
its condition number, and a joint test of `year` and `year**2` would lose twice the digits.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._base.types import Floats

# A target's middle, or None for the identity; and a form that is positive in the directions that
# rest on one row or cluster, or None if none does.
Middles: TypeAlias = tuple[Floats | None, Floats | None]

NO_ERRORS = "the fit has no standard error for it"
COLLINEAR = "the columns are collinear, so the data cannot estimate it"
BLIND = "it rests on a single row or cluster, whose noise the residuals cannot show"
SINGULAR = "its covariance is singular, as with too few clusters or nearly collinear terms"

_MOST_BLIND_SHARE = 1e-7  # As in inference/covariance.hpp.
_ROUNDING = 1e-12
_ROUNDING_OF_DEPENDENCES = 1e-6  # Enough for columns of float32.


class Untestable(Exception):
    """Its argument is the reason."""


@dataclass(frozen=True, slots=True, eq=False)
class Factored:
    """Target y has the covariance `units[y]² root M root'`, where M is its middle."""

    root: Floats  # A row for each parameter: NaN if it has no variance.
    units: Floats
    middles: Callable[[int], Middles] = lambda target: (None, None)
    # The changes of the parameters that move no fitted value, each entry times its column's size.
    dependences: Floats | None = None
    sizes: Floats | None = None
    most_rank: float = math.inf  # Of a middle, where its clusters bound that.

    @staticmethod
    def of_matrices(matrices: Floats) -> "Factored":
        """For a covariance that has no root."""
        errors = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        sizes = np.fmax.reduce(errors, axis=0)
        sizes[sizes == 0] = np.nan

        def middles(target: int) -> Middles:
            return np.nan_to_num(matrices[target] / np.outer(sizes, sizes)), None

        return Factored(sizes[:, None] * np.eye(len(sizes)), np.ones(len(matrices)), middles)

    def estimable(self, matrix: Floats) -> NDArray[np.bool_]:
        """For each row, whether that combination is the same for every least-squares answer."""
        if self.dependences is None or self.sizes is None:
            return np.ones(len(matrix), bool)
        scaled = matrix / self.sizes
        parts = np.abs(scaled) @ np.abs(self.dependences.T)
        breaches = np.abs(scaled @ self.dependences.T) > _ROUNDING_OF_DEPENDENCES * parts
        return np.asarray(~breaches.any(axis=1))

    def estimable_part(
        self, given: Sequence[int], tested: Sequence[int]
    ) -> tuple[Floats | None, int]:
        """The combinations of these parameters that can be estimated, or None if each one can.

        Those of `given` alone come first, and their number is returned.
        """
        from scipy.linalg import svd

        def across(rows: Floats) -> Floats:
            _, values, axes = svd(rows)
            return axes[np.count_nonzero(values > _ROUNDING_OF_DEPENDENCES) :]

        columns = [*given, *tested]
        if self.dependences is None or self.sizes is None or not self.dependences[:, columns].any():
            return None, len(given)
        first = np.pad(across(self.dependences[:, given]), ((0, 0), (0, len(tested))))
        rest = across(np.vstack([self.dependences[:, columns], first]))
        return np.vstack([first, rest]) * self.sizes[columns], len(first)

    def error(self, row: Floats, target: int, middles: Middles) -> float:
        """Of the combination whose row of the root this is."""
        size = np.hypot.reduce(row, initial=0)
        if np.isnan(size * self.units[target]):
            raise Untestable(NO_ERRORS)
        variance = _middle_along(row[:, None] / size, middles) if size else None
        return float(self.units[target] * size * (1 if variance is None else variance[0, 0] ** 0.5))

    def wald(self, rows: Floats, gaps: Floats, target: int, given: int = 0) -> float:
        """gaps' V⁻¹ gaps, for independent combinations with these rows of the root.

        The part that is due to the first `given` of them is left out.
        """
        from scipy.linalg import lapack, qr, solve_triangular

        sizes = np.hypot.reduce(rows, axis=1, initial=0)
        if np.isnan(sizes * gaps * self.units[target]).any():
            raise Untestable(NO_ERRORS)
        if len(rows) > min(rows.shape[1], self.most_rank) or not sizes.all():
            raise Untestable(SINGULAR)
        middles = self.middles(target)
        if not given and (size := _size_by_level(rows, gaps, middles)) is not None:
            return self._squared(size, target)
        is_plain = middles[0] is None
        *axes, triangle = qr(rows.T / sizes, mode="r" if is_plain else "economic")
        if np.abs(np.diag(triangle)).min() < _ROUNDING:
            raise Untestable(SINGULAR)
        scores = solve_triangular(triangle[: len(rows)], gaps / sizes, trans="T")
        if not is_plain and (middle := _middle_along(axes[0], middles)) is not None:
            factor, failed = lapack.dpotrf(middle)
            if failed or lapack.dpocon(factor, np.linalg.norm(middle, 1))[0] < _ROUNDING:
                raise Untestable(SINGULAR)
            scores = solve_triangular(factor, scores, trans="T")
        return self._squared(np.hypot.reduce(scores[given:]), target)

    def _squared(self, size: float, target: int) -> float:
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return float((size / self.units[target]) ** 2)


def _size_by_level(rows: Floats, gaps: Floats, middles: Middles) -> float | None:
    """√(gaps' V⁻¹ gaps) without a factor of V, where each row has one of the last coordinates to
    itself and the middle is diagonal in those: White's errors of a large category. Else None.

    With rows [S, G] and the middle [[A, B'], [B, D]], it is the least u' M⁻¹ u such that
    S s + G t = gaps, for u = (s, t). That is least squares in the few shared coordinates s, for
    u' M⁻¹ u = t' D⁻¹ t + r' (A - B' D⁻¹ B)⁻¹ r, with r = s - B' D⁻¹ t.
    """
    from scipy.linalg import lapack, lstsq, solve_triangular

    (middle, blind), shared = middles, rows.shape[1] - len(rows)
    if middle is None or not 0 < 4 * shared < len(rows) or not np.isfinite(middle).all():
        return None
    blocks = rows[:, shared:], middle[shared:, shared:]
    gains, own = map(np.diag, blocks)
    if not gains.all() or any(np.count_nonzero(x) > np.count_nonzero(np.diag(x)) for x in blocks):
        return None
    if blind is not None and np.diag(blind)[shared:].max() > 0.5:
        raise Untestable(BLIND)
    if blind is not None or own.min() <= 1e-9 * middle.diagonal().max():
        return None
    slopes = middle[:shared, shared:] / own
    factor, failed = lapack.dpotrf(middle[:shared, :shared] - slopes @ middle[shared:, :shared])
    if failed or (np.diag(factor) ** 2 < 1e-6 * middle.diagonal()[:shared]).any():
        return None
    # Both t and r are linear in (s, 1).
    t = np.column_stack([-rows[:, :shared], gaps]) / gains[:, None]
    r = np.eye(shared, shared + 1) - slopes @ t
    parts = np.vstack([t / np.sqrt(own)[:, None], solve_triangular(factor, r, trans="T")])
    best = lstsq(parts[:, :-1], -parts[:, -1])[0]
    return float(np.hypot.reduce(parts @ np.append(best, 1)))


def _middle_along(axes: Floats, middles: Middles) -> Floats | None:
    """The middle on these orthonormal columns."""
    middle, blind = middles
    if middle is None:
        return None
    if blind is not None and np.sum(axes * (blind @ axes), axis=0).max() > _MOST_BLIND_SHARE:
        raise Untestable(BLIND)
    along = axes.T @ middle @ axes
    if np.isnan(along).any():
        raise Untestable(NO_ERRORS)
    # Each variance must stand out from the rounding of the terms that it is a sum of.
    terms = (np.sqrt(np.abs(np.diag(middle))) @ np.abs(axes)) ** 2
    if (np.diag(along) <= 1e-2 * _ROUNDING * terms).any():
        raise Untestable(SINGULAR)
    return along
