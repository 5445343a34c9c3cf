"""Which kernel runs, and that threads never change a bit of the answer."""

import numpy as np
import pytest

import gramian as gm
from gramian import _core
from synthetic import design, problem, response

ROWS = 100_003


def is_careful(fit):
    return fit._solution.moments.careful


def sorted_timestamps(rng):
    seconds = 1.7e9 + np.sort(rng.uniform(0, 3e7, ROWS))
    return np.column_stack([seconds, design(rng, ROWS, 2)])


def a_sorted_line(rng):
    return 1_700_000_000_000_000_000 + 10**9 * np.arange(ROWS)


def dummies_in_sorted_order(rng):
    group = np.sort(rng.integers(0, 12, ROWS))
    return np.column_stack([np.eye(12)[group, 1:], design(rng, ROWS, 1)])


def a_rare_dummy_first(rng):
    return np.column_stack([np.arange(ROWS) < 100, design(rng, ROWS, 2)])


def correlations_of_nine_tenths(rng):
    return np.sqrt(0.9) * design(rng, 20_001, 1) + np.sqrt(0.1) * design(rng, 20_001, 50)


def offsets_and_units(rng):
    return (design(rng, ROWS, 3) + np.array([2000, 1e9, 0])) * [1e-6, 1, 1e9]


def skewed_float32(rng):
    return rng.lognormal(0, 2, (ROWS, 4)).astype(np.float32)


@pytest.mark.parametrize(
    "make",
    [
        sorted_timestamps,
        a_sorted_line,
        dummies_in_sorted_order,
        a_rare_dummy_first,
        correlations_of_nine_tenths,
        offsets_and_units,
        skewed_float32,
    ],
)
def test_ordinary_columns_stay_on_the_fast_kernel(rng, make):
    X = make(rng)
    y = response(rng, X)
    assert not is_careful(gm.fit(X, y))
    assert not is_careful(gm.fit(X, y, weights=rng.uniform(0.1, 10, len(y))))


@pytest.mark.parametrize("columns", [1, 4, 30])
def test_an_rsquared_of_four_nines_stays_on_the_fast_kernel(simd, rng, columns):
    X, signal = problem(rng, ROWS, columns, noise=0)
    fit = gm.fit(X, signal + 0.01 * signal.std() * rng.standard_normal(ROWS))
    assert round(fit.rsquared, 5) == 0.9999
    assert not is_careful(fit)


@pytest.mark.parametrize("arrange", [np.asarray, np.sort])
def test_a_cubic_stays_on_the_fast_kernel(rng, arrange):
    x = arrange(rng.uniform(1990, 2020, ROWS))
    assert not is_careful(gm.polyfit(x, response(rng, x), 3))


def test_missing_values_stay_on_the_fast_kernel(rng):
    X, y = problem(rng, ROWS, 4)
    X[::100, 2] = np.nan
    assert not is_careful(gm.fit(X + 1e6, y, missing="drop"))


def test_nearly_collinear_columns_go_to_the_careful_kernel(rng):
    assert is_careful(gm.fit(*problem(rng, ROWS, 4, condition=1e6)))


@pytest.mark.parametrize("columns", [4, 30])
@pytest.mark.parametrize(("condition", "noise"), [(500, 1), (1, 1e-8), (500, 0)])
def test_correlated_columns_and_exact_fits_stay_on_the_fast_kernel(rng, columns, condition, noise):
    assert not is_careful(gm.fit(*problem(rng, ROWS, columns, condition, noise)))


def bits(fit):
    return np.hstack([fit.params, fit.bse, fit.ssr, fit.llf, fit.mean, fit.std]).tobytes()


@pytest.mark.parametrize("condition", [1, 300, 1e6])
@pytest.mark.parametrize(
    ("rows", "columns"), [(700_001, 1), (200_001, 5), (20_001, 40), (2001, 300)]
)
def test_same_bits_at_any_thread_count(simd, rng, rows, columns, condition):
    X, y = problem(rng, rows, columns, condition)
    assert len({bits(gm.fit(X, y, threads=threads)) for threads in [1, 2, 7]}) == 1


def test_same_bits_with_weights_gaps_and_powers(simd, rng):
    X, y = problem(rng, 500_001, 2)
    y[::1000] = np.nan
    options = {"weights": rng.random(len(y)), "missing": "drop"}
    for run in [
        lambda threads: gm.fit(X, y, threads=threads, **options),
        lambda threads: gm.polyfit(X[:, 0], y, 3, threads=threads, **options),
    ]:
        assert len({bits(run(threads)) for threads in [None, 1, 2, 3, 64]}) == 1


def test_same_bits_wherever_the_array_starts(simd, rng):
    x, y = rng.standard_normal((2, ROWS))
    copies = (np.concatenate([np.zeros(start), x])[start:] for start in range(8))
    assert len({bits(gm.fit(copy, y)) for copy in copies}) == 1


def test_the_target_can_be_forced(simd):
    assert _core.simd_target() == simd
    with pytest.raises(ValueError, match=simd):
        _core.set_simd_target("mmx")
    assert _core.simd_target() == simd


def test_a_wide_solve_has_the_same_bits_on_any_threads(rng):
    X = rng.normal(size=(1500, 700))
    y = X.sum(axis=1) + rng.normal(size=1500)
    one, three = gm.fit(X, y, threads=1), gm.fit(X, y, threads=3)
    assert one.params.tobytes() == three.params.tobytes()
    assert one.bse.tobytes() == three.bse.tobytes()
    design = np.column_stack([np.ones(1500), X])
    inverse = np.linalg.inv(design.T @ design)
    np.testing.assert_allclose(three.params, np.linalg.lstsq(design, y)[0], rtol=0, atol=1e-12)
    np.testing.assert_allclose(three.bse, np.sqrt(three.scale * inverse.diagonal()), rtol=1e-11)
