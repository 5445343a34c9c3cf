"""`gm.fit`, `gm.polyfit` and `predict` on contiguous float64 arrays."""

import numpy as np
import pytest

import gramian as gm
import peers
from fitting import fitting, shape, target
from gramian import _core
from harness import one_read
from synthetic import problem, response

HEADLINE = [(20_000_000, 1), (10_000_000, 4), (4_000_000, 10), (1_000_000, 50), (200_000, 200)]
BETWEEN = [(10_000_000, 2), (7_000_000, 3), (3_000_000, 7), (1_000_000, 17), (700_000, 33)]
BETWEEN += [(200_000, 120), (40_000, 600)]


@pytest.mark.parametrize(("rows", "columns"), [*HEADLINE, (50_000, 1000)])
def test_headline(bench, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    others = peers.everyone(X, y)
    if columns > 500:
        del others["statsmodels"]  # over ten seconds
    job = shape(rows, columns)
    row = bench.race(job, fitting(X, y), others, target(columns), one_read(X, y))
    if columns == 1:
        bench.limit(f"{job}, against one read", row.ours / row.floor, 1.25, "× one read")


def test_a_hundred_million_rows(bench, rng):
    X, y = problem(rng, 1_000_000, 1)
    X, y = np.tile(X, (100, 1)), np.tile(y, 100)
    others = peers.normal_equations(X, y)
    for peer in filter(None, others.values()):
        peer()  # Their first copies go to fresh pages, which can take twenty times as long.
    bench.race(shape(*X.shape), fitting(X, y), others, target(1), one_read(X, y))


def test_ill_conditioned(bench, rng):
    X, y = problem(rng, 1_000_000, 50, condition=1e7)
    others = peers.factorisations(X, y)
    bench.race("1e6 x 50, condition number 1e7", fitting(X, y), others, 4, one_read(X, y))


@pytest.mark.parametrize("order", ["random", "sorted"])
def test_cubic(bench, rng, order):
    x = rng.uniform(0, 10, 5_000_000)
    if order == "sorted":
        x.sort()
    y = response(rng, np.column_stack([x, x**2, x**3]))
    ours = fitting(x, y, 3, function=gm.polyfit)
    bench.race(f"cubic, 5e6 rows, x {order}", ours, peers.polynomials(x, y, 3), 20, one_read(x, y))


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        (100, 1),
        (10, 1),
        (1000, 1),
        (10_000, 1),
        (100_000, 1),
        (1000, 10),
        (10_000, 10),
        (100_000, 10),
    ],
)
def test_small(bench, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    ours = fitting(X[:, 0] if columns == 1 else X, y)
    bench.race(shape(rows, columns), ours, peers.everyone(X, y), 2)


@pytest.mark.parametrize(
    ("rows", "columns", "order", "target"),
    [
        (10_000_000, 4, "C", 1.5),
        (100, 3, "C", 1),
        (100, 33, "C", 1),
        (1, 120, "C", 1),
        # BLAS reads these at the speed of memory too.
        (1_000_000, 50, "C", 1),
        (1_000_000, 50, "F", 1),
        (50_000, 1000, "C", 1),
        (50_000, 1000, "F", 1),
    ],
)
def test_predict(bench, rng, rows, columns, order, target):
    X, y = problem(rng, max(rows, 2 * columns), columns)
    fit, X = gm.fit(X, y), np.asarray(X[:rows], order=order)
    b, a = fit.coef, fit.intercept
    job = f"predict, {shape(rows, columns)}" + ", Fortran order" * (order == "F")
    bench.race(job, lambda: fit.predict(X), {"`X @ b + a`": lambda: X @ b + a}, target, one_read(X))


@pytest.mark.parametrize(("rows", "columns"), BETWEEN)
def test_widths_between(bench, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    others = peers.normal_equations(X, y)
    bench.race(shape(rows, columns), fitting(X, y), others, target(columns), one_read(X, y))


@pytest.fixture
def avx2():
    best = _core.simd_target()
    if best == "avx2" or "avx2" not in _core.simd_targets():
        pytest.skip("AVX2 is this machine's best target, or it has none")
    _core.set_simd_target("avx2")
    yield
    _core.set_simd_target(best)


@pytest.mark.parametrize(("rows", "columns"), HEADLINE)
def test_avx2(bench, rng, avx2, rows, columns):
    """The peers keep their best instruction set, so these rows have no target."""
    X, y = problem(rng, rows, columns)
    bench.race(f"{shape(rows, columns)}, AVX2 kernels", fitting(X, y), peers.normal_equations(X, y))
