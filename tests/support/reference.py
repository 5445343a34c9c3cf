"""What the right answer is: a plain NumPy reference, an exact oracle, and the accuracy promise.

The usual test is `assert_digits(gm.fit(X, y, **options), exact_fit(X, y, **options))`.
"""

import decimal
import itertools
import operator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import rational

EPSILON = np.finfo(np.float64).eps
# Fractions grow with every pivot. Past this width the moments are still exact, but they are
# eliminated with 100 decimal digits, of which a condition number of 1e9 costs 18.
WIDEST_RATIONAL_SOLVE = 8
DECIMALS = decimal.Context(prec=100)


def numpy_line(x, y):
    """Intercept and slope by the centred-sums formula."""
    dx, dy = x - x.mean(), y - y.mean()
    slope = (dx @ dy) / (dx @ dx)
    return np.array([y.mean() - slope * x.mean(), slope])


def numpy_params(X, y):
    """Intercept and least-norm coefficients by the pseudo-inverse of the centred X."""
    centre = X.mean(axis=0)
    coef = np.linalg.pinv(X - centre, rtol=1e-12) @ (y - y.mean())
    return np.concatenate([[y.mean() - centre @ coef], coef])


@dataclass(frozen=True)
class Exact:
    """The least-squares solution for one target, rounded to float64 only at the end."""

    params: np.ndarray
    bse: np.ndarray  # NaN with ridge, or with no residual degrees of freedom
    ssr: float
    centered_tss: float
    rsquared: float
    nobs: float
    mean: np.ndarray  # of [X, y], weighted
    spread: np.ndarray  # of [X, y]: the weighted root mean square about the mean
    residual_spread: float
    condition: float  # of the unit-scaled columns, centred if there is an intercept
    has_intercept: bool

    @property
    def coef(self):
        return self.params[int(self.has_intercept) :]


def exact_fit(X, y, **options):
    """Fit y on a full-rank X: an array of any real or time dtype, or a dict of such columns.

    The options are `weights`, `weight_kind`, `intercept` and `ridge`. Times count seconds.
    """
    columns = X.values() if isinstance(X, dict) else np.asarray(X).reshape(len(y), -1).T
    return _solve([rational.column(values) for values in columns], y, **options)


def exact_polyfit(x, y, degree, **options):
    """As `exact_fit`, on the unrounded powers of x."""
    powers = itertools.accumulate([rational.column(x)] * degree, operator.mul)
    return _solve(list(powers), y, **options)


def assert_digits(fit, exact):
    """Assert the accuracy that the library promises below a condition number of 1e9.

    An effect is a coefficient times its column's spread, and S is the larger of y's spread and
    the sum of the effects' sizes. Every effect is right to 1e-12·S; the intercept is as right as
    that allows; `ssr` and `bse` have 9 digits while the residuals' spread is above 1e-10·S.
    """
    size = assert_params(fit.params, exact)
    if exact.residual_spread > 1e-10 * size:
        np.testing.assert_allclose(fit.ssr, exact.ssr, rtol=1e-9, err_msg="ssr")
        np.testing.assert_allclose(fit.bse, exact.bse, rtol=1e-9, err_msg="bse")


def assert_params(params, exact):
    """The part of `assert_digits` that concerns the parameters alone. Returns S."""
    mean, spread = np.abs(exact.mean[:-1]), exact.spread[:-1]
    size = max(exact.spread[-1], np.abs(exact.coef) @ spread)
    varies = spread > 0
    allowed = np.zeros(len(spread))
    allowed[varies] = 1e-12 * size / spread[varies]
    rounding = 4 * EPSILON * (abs(exact.mean[-1]) + np.abs(exact.coef) @ mean)
    allowed_intercept = 1e-12 * size + allowed @ mean + rounding
    allowed[~varies] = allowed_intercept / mean[~varies]  # a constant column is the intercept
    if exact.has_intercept:
        allowed = np.concatenate([[allowed_intercept], allowed])

    assert np.shape(params) == exact.params.shape, f"params have shape {np.shape(params)}"
    error = np.abs(params - exact.params)
    wrong = np.flatnonzero(~(error <= allowed))
    assert not wrong.size, (
        f"params {wrong} should be {exact.params[wrong]} but are off by {error[wrong]}, "
        f"where {allowed[wrong]} is allowed (condition number {exact.condition:.1e})"
    )
    return size


def _solve(columns, y, weights=None, weight_kind="precision", intercept=True, ridge=0.0):
    plain = [rational.column(np.ones(len(y), bool)), *columns, rational.column(y)]
    weighted, nobs = plain, Fraction(len(y))
    if weights is not None:
        weight = rational.column(weights)
        weighted = [values * weight for values in plain]
        nobs = Fraction(int(np.count_nonzero(weights)))
    sums = rational.cross_products(weighted, plain)
    total = sums[0, 0]
    if weight_kind == "frequency":
        nobs = total
    mean = sums[0, 1:] / total
    centred = sums[1:, 1:] - np.outer(sums[0, 1:], mean)

    p = len(columns)
    moments = (centred if intercept else sums[1:, 1:]).copy()
    moments[range(p), range(p)] += Fraction(ridge)
    swept = _sweep(moments, p)
    coef, inverse = swept[:p, p], -swept[:p, :p]
    ssr = max(swept[p, p] - Fraction(ridge) * (coef @ coef), 0)
    params, variances = list(coef), list(inverse.diagonal())
    if intercept:
        params.insert(0, mean[p] - mean[:p] @ coef)
        variances.insert(0, 1 / total + mean[:p] @ inverse @ mean[:p])

    df_resid = nobs - len(params)
    holds = df_resid > 0 and not ridge
    # X may hold a constant of its own, or span one, as a full set of dummies does.
    has_constant = intercept or not all(centred.diagonal()[:p])
    has_constant = has_constant or 1 - total * (mean[:p] @ inverse @ mean[:p]) < 1e-60
    tss = centred[p, p] if has_constant else sums[-1, -1]
    return Exact(
        params=np.array(params, float),
        bse=np.array([_root(v * ssr / df_resid) if holds else np.nan for v in variances]),
        ssr=float(_decimal(ssr)),
        centered_tss=float(_decimal(centred[p, p])),
        rsquared=float(1 - ssr / tss) if tss else np.nan,
        nobs=float(nobs),
        mean=mean.astype(float),
        spread=np.array([_root(v / total) for v in centred.diagonal()]),
        residual_spread=_root(ssr / total),
        condition=_condition(moments[:p, :p], inverse),
        has_intercept=intercept,
    )


def _sweep(moments, pivots):
    """Turn [[A, b], [bᵀ, c]] into [[−A⁻¹, A⁻¹b], [bᵀA⁻¹, c − bᵀA⁻¹b]] (Goodnight, 1979)."""
    a = moments if pivots <= WIDEST_RATIONAL_SOLVE else np.frompyfunc(_decimal, 1, 1)(moments)
    with decimal.localcontext(DECIMALS):
        for k in range(pivots):
            pivot = a[k, k]
            if not pivot > moments[k, k] / 10**80:
                raise np.linalg.LinAlgError(f"column {k} is collinear with those before it")
            row = a[k] / pivot
            a = a - np.outer(a[k], row)
            a[k] = a[:, k] = row
            a[k, k] = -1 / pivot
    return np.frompyfunc(Fraction, 1, 1)(a)


def _condition(moments, inverse):
    """The smallest eigenvalue is lost in float64, so take the inverse's largest instead."""
    norms = np.array([_decimal(v).sqrt(DECIMALS) for v in moments.diagonal()])
    scale, decimals = np.outer(norms, norms), np.frompyfunc(_decimal, 1, 1)
    matrices = decimals(moments) / scale, decimals(inverse) * scale
    return float(np.sqrt(np.prod([np.linalg.eigvalsh(m.astype(float))[-1] for m in matrices])))


def _decimal(fraction):
    return DECIMALS.divide(fraction.numerator, fraction.denominator)


def _root(fraction):
    return float(_decimal(fraction).sqrt(DECIMALS))


def textbook_sgd(X, y, rate, epochs, batch_size=1, weights=None, ridge=0.0, intercept=True):
    """Intercept and coefficients after constant steps on half the squared error, in row order."""
    weights = np.ones(len(y)) if weights is None else weights
    level, coef = 0.0, np.zeros(X.shape[1])
    for _ in range(epochs):
        for first in range(0, len(y), batch_size):
            rows = slice(first, first + batch_size)
            pulls = weights[rows] * (X[rows] @ coef + level - y[rows])
            coef = coef - rate * (pulls @ X[rows] / len(pulls) + ridge / len(y) * coef)
            level -= rate * pulls.mean() * intercept
    return np.concatenate([[level], coef])
