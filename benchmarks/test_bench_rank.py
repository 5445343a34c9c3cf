"""Fewer rows than columns, and collinear columns."""

import numpy as np
import pytest

import gramian as gm
import peers
from fitting import fitting, shape
from synthetic import problem

pytestmark = pytest.mark.filterwarnings("ignore::gramian.RankWarning")


@pytest.mark.parametrize(("rows", "columns"), [(10, 30), (10, 600), (300, 1000), (100, 5000)])
def test_least_norm(bench, rng, rows, columns):
    X, y = rng.standard_normal((rows, columns)), rng.standard_normal(rows)
    bench.race(f"{shape(rows, columns)}, least norm", fitting(X, y), peers.factorisations(X, y), 1)


@pytest.mark.parametrize(("rows", "columns"), [(300, 1000), (100, 5000), (1000, 600), (3000, 2000)])
def test_ridge(bench, rng, rows, columns):
    X, y = rng.standard_normal((rows, columns)), rng.standard_normal(rows)
    name = f"{shape(rows, columns)}, ridge"
    bench.race(name, lambda: gm.fit(X, y, ridge=1), peers.ridge(X, y, 1), 1)


@pytest.mark.parametrize(
    ("rows", "columns", "levels", "target"),
    [(200, 33, 8, 1), (200_000, 33, 8, 2), (20_000, 300, 280, 1)],
)
@pytest.mark.parametrize("ridge", [0, 1])
def test_a_full_set_of_dummies(bench, rng, ridge, rows, columns, levels, target):
    X, y = problem(rng, rows, columns)
    X[:, :levels] = np.eye(levels)[rng.integers(levels, size=rows)]
    name = f"{shape(rows, columns)}, a full set of {levels} dummies" + ", ridge" * ridge
    others = peers.ridge(X, y, ridge) if ridge else peers.factorisations(X, y)
    bench.race(name, fitting(X, y, ridge=ridge), others, target)
