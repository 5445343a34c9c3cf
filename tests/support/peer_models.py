"""The same model in gramian and in statsmodels."""

from fractions import Fraction

import numpy as np
import statsmodels.api as sm

COVARIANCES = ["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


def cov_options(cov, rows):
    """gramian's keywords for a covariance, with uneven clusters that are in no order."""
    if cov in ("cluster", "CR3"):
        return {"cov": cov, "cluster": np.arange(rows) ** 2 % 61}
    return {"cov": cov, "lags": 4} if cov == "HAC" else {"cov": cov}


def design(X, intercept=True):
    X = np.reshape(X, (len(X), -1))
    return np.column_stack([np.ones(len(X)), X]) if intercept else X


def statsmodels_fit(X, y, weights=None, intercept=True, cov="classical", cluster=None, lags=None):
    exog = design(X, intercept)
    model = sm.OLS(y, exog) if weights is None else sm.WLS(y, exog, weights)
    keywords = {"cluster": {"groups": cluster}, "HAC": {"maxlags": lags}}.get(cov)
    cov = "nonrobust" if cov == "classical" else cov
    return model.fit(cov_type=cov, cov_kwds=keywords, use_t=True)


def uneven(rng, rows, columns):
    """A problem whose noise is skewed, autocorrelated and larger where x1 is."""
    X = rng.standard_normal((rows, columns)) + 0.5
    shocks = rng.gamma(40, 1 / 6, rows + 1)
    noise = (shocks[1:] + 0.5 * shocks[:-1] - 10) * (1 + 0.3 * np.abs(X[:, 0]))
    return X, 1 + X @ rng.uniform(-0.3, 0.3, columns) + noise


def exact_bse(exog, y, power):
    """HC0, or HC3 for a power of 2, in rationals."""
    exog, y = (np.frompyfunc(Fraction, 1, 1)(np.asarray(a, object)) for a in (exog, y))
    size = exog.shape[1]
    table = np.hstack([exog.T @ exog, exog.T])
    for k in range(size):
        table[k] /= table[k, k]
        for i in set(range(size)) - {k}:
            table[i] -= table[i, k] * table[k]
    inverse = table[:, size:]
    residuals, leverage = y - exog @ (inverse @ y), (exog * inverse.T).sum(axis=1)
    return np.sqrt((inverse**2 @ (residuals**2 / (1 - leverage) ** power)).astype(float))
