"""One call of each kind, large enough to start threads, for tests that run them under strain."""

import pickle

import numpy as np

import gramian as gm

_rng = np.random.default_rng(0)
X = _rng.standard_normal((100_000, 5))
y = 1 + X.sum(axis=1) + _rng.standard_normal(len(X))
keys = _rng.integers(0, 5000, len(X))
names = keys.astype(str)
wide = _rng.standard_normal((400, 300))


def _stream(**options):
    accumulator = gm.Accumulator(threads=4, **options).update(X, y)
    accumulator.add(X[0], y[0])
    return pickle.loads(pickle.dumps(accumulator + accumulator)).fit().bse


def _fit(**options):
    return gm.fit(X, y, threads=4, **options)


CALLS = {
    "fit": lambda: _fit().bse,
    "polyfit": lambda: gm.polyfit(X[:, 0], y, 3, threads=4).bse,
    "wide": lambda: gm.fit(wide, y[:400], cov="HC3", threads=4).bse,
    "predict": lambda: _fit().predict_interval(X, threads=4),
    "influence": lambda: _fit().diagnostics(X, y, influence=True, threads=4).cooks_distance,
    "clusters": lambda: _fit(cov="cluster", cluster=keys * 10**9).bse,
    "Newey-West": lambda: _fit(cov="HAC", lags=5).bse,
    "stream": _stream,
    "halflife": lambda: _stream(halflife=1000),
    "groups": lambda: gm.fit_groups(X, y, names, threads=4).bse,
    "rolling": lambda: gm.fit_rolling(X, y, 5000, threads=4).params,
}


def results():
    return {name: call().tobytes() for name, call in CALLS.items()}
