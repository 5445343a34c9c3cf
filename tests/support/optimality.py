"""Checks a penalised fit in exact arithmetic."""

from fractions import Fraction

import numpy as np

exactly = np.vectorize(Fraction, otypes=[object])


def _solve(matrix, right):
    rows = np.column_stack([matrix, right])
    for k in range(len(rows)):
        rows[k] /= rows[k, k]
        for i in range(len(rows)):
            if i != k:
                rows[i] -= rows[i, k] * rows[k]
    return rows[:, -1]


def assert_optimal(
    fit, X, y, lasso=0, ridge=0, positive=False, standardize=False, weights=None, intercept=True
):
    """Solves exactly on the fit's own signs, and shows that no other term could improve on that."""
    X, y = exactly(X.astype(object)), exactly(y.astype(object))
    w = exactly(np.ones(len(y)) if weights is None else weights)
    means, mean = w @ X / w.sum(), w @ y / w.sum()
    spreads = np.sqrt((w @ (X - means) ** 2 / w.sum()).astype(float))
    scales = exactly(np.where(spreads > 0, spreads, 1) if standardize else np.ones(len(means)))
    if standardize:  # A step of Newton's doubles their digits.
        scales = np.where(
            spreads > 0, (scales + w @ (X - means) ** 2 / w.sum() / scales) / 2, scales
        )
    if intercept:
        X, y = X - means, y - mean
    coef, limits = np.asarray(fit.coef), Fraction(lasso) / 2 * scales
    active = np.flatnonzero(coef)
    signs, kept = np.sign(coef[active]).astype(int), X[:, active]
    gram = kept.T @ (w[:, None] * kept) + np.diag(Fraction(ridge) * scales[active] ** 2)
    exact = exactly(np.zeros(len(coef)))
    exact[active] = _solve(gram, kept.T @ (w * y) - signs * limits[active])
    assert np.all(exact[active] * signs > 0)
    assert not positive or np.all(signs > 0)

    residuals = y - X @ exact
    size = np.sqrt(float(w @ y**2 / w.sum())) + np.abs(coef) @ spreads
    pulls = np.delete(X.T @ (w * residuals), active)
    slack = 1e-13 * np.delete(limits.astype(float) + float(w.sum()) * spreads * size / 100, active)
    assert np.all((pulls if positive else abs(pulls)) - np.delete(limits, active) <= slack)
    assert np.all(np.abs(coef - exact.astype(float)) * spreads <= 1e-10 * size)
    if intercept:
        constant = float(mean - means @ exact)
        assert abs(fit.intercept - constant) <= 1e-10 * (
            size + np.abs(coef) @ abs(means) + abs(constant)
        )
    assert np.isclose(fit.ssr, float(w @ residuals**2), rtol=1e-9, atol=1e-20 * size**2)
