"""Data that is hard on rolling and grouped fits, and the check of one of many fits."""

import warnings

import numpy as np

import gramian as gm


def _noisy(rng, X):
    return X.reshape(len(X), -1).sum(axis=1) + 3 + rng.normal(size=len(X))


def _plain(columns):
    def make(rng, n):
        X = rng.normal(size=(n, columns))
        return X, _noisy(rng, X)

    return make


def _spikes(rng, n):
    X, y = _plain(2)(rng, n)
    X[rng.integers(0, n, 4), 0] = [1e9, -1e14, 1e40, 1e5]
    y[rng.integers(0, n, 2)] = [1e12, -1e7]
    return X, y


def _offsets(rng, n):
    X = rng.normal(size=(n, 2)) + np.array([1.7e9, -3e11])
    return X, _noisy(rng, X)


def _timestamps(rng, n):
    ticks = np.cumsum(rng.integers(1, 100, n))
    return 1_700_000_000_000_000_000 + ticks, _noisy(rng, ticks / 50)


def _dates(rng, n):
    ticks, y = _timestamps(rng, n)
    return ticks.astype("datetime64[ns]"), y


def _late_long_integers(rng, n):
    ticks, y = _timestamps(rng, n)
    ticks[: 9 * n // 10] -= ticks[0]
    return ticks, y


def _exact(rng, n):
    X = rng.integers(-50, 50, (n, 3)) + np.array([0, 1e9, 0])
    return X, 2 * X[:, 1] - X[:, 0]


def _nearly_exact(rng, n):
    x = rng.normal(size=n)
    return x, 2 * x + 1 + 1e-7 * rng.normal(size=n)


def _nearly_collinear(gap, dtype=float):
    def make(rng, n):
        a, b = rng.normal(size=(2, n))
        X = np.column_stack([a, 1.1 * a + gap * b]).astype(dtype)
        return X, _noisy(rng, X)

    return make


def _dummies(rng, n):
    X = np.column_stack([np.arange(n) // 40 % 2, rng.random(n) < 0.1, rng.integers(0, 3, n)])
    return X.astype(np.int8), np.arange(n) // 55 * 0.1


def _dummy_trap(rng, n):
    flag = rng.integers(0, 2, n)
    X = np.column_stack([flag, rng.normal(size=n), 1 - flag])
    return X, _noisy(rng, X)


def _own_constant(rng, n):
    X = np.column_stack([np.ones(n), 1.7e15 + 4 * np.arange(n)])
    return X, _noisy(rng, np.arange(n))


def _magnitudes(rng, n):
    X, y = _plain(2)(rng, n)
    return X * [1e-100, 1e100], np.column_stack([y * 1e100, y * 1e-100])


def _targets(rng, n):
    X, y = _plain(2)(rng, n)
    return X, np.column_stack([y, rng.normal(size=n), np.full(n, 0.1)])


CASES = {
    "line": _plain(1),
    "five": _plain(5),
    "twelve": _plain(12),
    "no columns": lambda rng, n: (np.empty((n, 0)), rng.normal(size=n)),
    "spikes": _spikes,
    "offsets": _offsets,
    "timestamps": _timestamps,
    "dates": _dates,
    "late long integers": _late_long_integers,
    "exact": _exact,
    "nearly exact": _nearly_exact,
    "condition 1e4": _nearly_collinear(1e-4),
    "condition 1e7": _nearly_collinear(1e-7),
    "collinear": _nearly_collinear(0),
    "collinear in float32": _nearly_collinear(1e-7, np.float32),
    "dummies": _dummies,
    "dummy trap": _dummy_trap,
    "own constant": _own_constant,
    "magnitudes": _magnitudes,
    "targets": _targets,
}
OPTIONS = {
    "plain": lambda rng, n: {},
    "no intercept": lambda rng, n: {"intercept": False},
    "ridge": lambda rng, n: {"ridge": 0.5},
    "ridge, no intercept": lambda rng, n: {"ridge": 0.5, "intercept": False},
    "weights": lambda rng, n: {"weights": np.exp(3 * rng.normal(size=n)) * (rng.random(n) > 0.3)},
    "frequencies": lambda rng, n: {"weights": rng.integers(0, 4, n), "weight_kind": "frequency"},
}


def assert_own_fit(fits, which, X, y, rows, weights=None, stats=True, **options):
    """Assert that one of many fits is the single fit of its rows to 9 digits, or rightly absent."""
    weights = None if weights is None else weights[rows]
    fit = None
    if weights is None or weights.any():
        with warnings.catch_warnings(action="ignore"):
            fit = gm.fit(X[rows], y[rows], weights=weights, **options)
    assert np.all(fits.nobs[which] == (fit.nobs if fit else 0))
    ok = fit is not None and fit._solution.rank == len(fit.names)
    assert np.all(fits.ok[which] == ok), which
    names = ["params", "bse", "rsquared"] if stats else ["params"]
    if not ok:
        assert all(np.isnan(getattr(fits, name)[which]).all() for name in names)
        return
    # A figure that is truly 0 has no digits: a single fit leaves double-double rounding there.
    floors = {"params": 1e-24 * _parameter_scales(fit), "bse": 0, "rsquared": 1e-24}
    for name in names:
        found, expected = getattr(fits, name)[which], getattr(fit, name)
        close = np.isclose(found, expected, rtol=1e-9, atol=floors[name], equal_nan=True)
        assert close.all(), f"{name} of {which}: {found.tolist()}, not {expected}"


def _parameter_scales(fit):
    """For each parameter, the size at which it would account for all of y's spread."""
    terms = fit.coef.shape[-1]
    mean, std = np.abs(fit.mean), np.nan_to_num(fit.std)
    scales = std[terms:, None] / np.where(std[:terms] > 0, std[:terms], np.inf)
    if len(fit.names) > terms:
        scales = np.column_stack([scales @ mean[:terms], scales])
    return scales.reshape(fit.params.shape)
