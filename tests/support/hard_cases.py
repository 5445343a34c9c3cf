"""Problems built to cost a solver digits, all within the accuracy promise."""

import numpy as np

from synthetic import design, problem, response

HARD_CASES = []


def hard_case(make):
    """Register `make(rng, rows)`, which returns X, y and the options of the fit."""
    HARD_CASES.append(make)
    return make


@hard_case
def large_offsets(rng, rows):
    X = design(rng, rows, 3) + np.array([1e6, -1e9, 1e12])
    return X, response(rng, X) + 1e11, {}


@hard_case
def one_column_with_an_offset(rng, rows):
    x = 1.7e9 + rng.standard_normal(rows)
    return x, response(rng, x) - 1e9, {}


@hard_case
def offsets_and_near_collinearity(rng, rows):
    X = design(rng, rows, 3, condition=1e6) + 1e4
    return X, response(rng, X, noise=1e-3), {}


@hard_case
def offsets_without_an_intercept(rng, rows):
    X = design(rng, rows, 3) + 1e7
    return X, response(rng, X), {"intercept": False}


@hard_case
def own_constant_column(rng, rows):
    X = np.column_stack([1e12 + rng.standard_normal(rows), np.full(rows, 0.1)])
    return X, response(rng, X[:, 0]), {"intercept": False}


@hard_case
def mixed_units(rng, rows):
    X, y = problem(rng, rows, 4, condition=1e3)
    return X * [1e-100, 1e-8, 1e30, 1e100], y, {}


@hard_case
def huge_x_and_tiny_y(rng, rows):
    X, y = problem(rng, rows, 3, condition=1e6)
    return X * 1e100, y * 1e-100, {}


@hard_case
def tiny_x_and_huge_y(rng, rows):
    X, y = problem(rng, rows, 3, condition=1e6)
    return X * 1e-100, y * 1e100, {}


@hard_case
def nearly_exact_fit(rng, rows):
    return *problem(rng, rows, 3, noise=3e-9), {}


@hard_case
def nearly_exact_line(rng, rows):
    return *problem(rng, rows, 1, noise=3e-9), {}


@hard_case
def exact_to_rounding(rng, rows):
    return *problem(rng, rows, 3, noise=0), {}


@hard_case
def counts_and_dummies_beside_near_collinearity(rng, rows):
    counts = rng.integers(0, [2, 2, 9, 2**20, 2**24, 2**27, 2], (rows, 7))
    counts[:, 0] |= counts[:, 1] | (np.arange(rows) % 3 == 0)
    counts[:, 5] = 8 * counts[:, 4] + counts[:, 5] % 2
    counts[:, 2] += 10**9
    X = np.column_stack([counts, design(rng, rows, 2, condition=1e7)])
    return X, response(rng, X), {}


@hard_case
def no_signal(rng, rows):
    return design(rng, rows, 3, condition=1e7), rng.standard_normal(rows), {}


@hard_case
def ill_conditioned_from_halfway(rng, rows):
    X = design(rng, rows, 3)
    X[rows // 2 :] = 1e7 * design(rng, rows - rows // 2, 3, condition=1e9)
    return X, response(rng, X), {}


@hard_case
def ill_conditioned_until_halfway(rng, rows):
    X, y, options = ill_conditioned_from_halfway(rng, rows)
    return X[::-1].copy(), y[::-1].copy(), options


@hard_case
def level_shift_halfway(rng, rows):
    X = design(rng, rows, 3)
    X[rows // 2 :] += 1e8
    return X, response(rng, X, noise=1e-3), {}


@hard_case
def first_row_an_outlier(rng, rows):
    X, y = problem(rng, rows, 3)
    X[0], y[0] = 1e8, -1e8
    return X, y, {}


@hard_case
def first_x_an_outlier(rng, rows):
    x, y = problem(rng, rows, 1)
    x[0] = 1e12
    return x, y, {}


@hard_case
def discrete_and_nearly_collinear(rng, rows):
    """Few distinct values make the rounding errors of a sum pile up instead of cancelling."""
    level = 0.1 * rng.integers(0, 3, rows)
    X = np.column_stack([level, level + 1e-6 * rng.integers(0, 2, rows)])
    return X, 0.3 * rng.integers(0, 2, rows) + level, {}


@hard_case
def dummies_that_differ_in_one_row(rng, rows):
    X = (rng.random((rows, 1)) < 0.5).repeat(2, axis=1)
    X[rows // 3, 1] ^= True
    return X, response(rng, X), {}


@hard_case
def sorted_trend_and_its_square(rng, rows):
    year = np.linspace(2000, 2001, rows)
    X = np.column_stack([year, year**2])
    return X, response(rng, X, noise=0.01), {}


@hard_case
def heavy_tails(rng, rows):
    X = rng.standard_cauchy((rows, 3)) ** 3
    return X, response(rng, X), {}


@hard_case
def nearly_collinear_float32(rng, rows):
    X = design(rng, rows, 3, condition=1e4).astype(np.float32)
    return X, response(rng, X).astype(np.float32), {}


@hard_case
def nearly_collinear_integers_past_2_53(rng, rows):
    base = rng.integers(-(2**62), 2**62, rows)
    X = np.column_stack([base, base + rng.integers(-(2**38), 2**38, rows)])
    return X, response(rng, X), {}


@hard_case
def weights_and_near_collinearity(rng, rows):
    return *problem(rng, rows, 3, condition=1e8), {"weights": rng.uniform(0.1, 10, rows)}


@hard_case
def weights_over_sixty_decades(rng, rows):
    return *problem(rng, rows, 3), {"weights": 10 ** rng.uniform(-30, 30, rows)}


@hard_case
def huge_weights(rng, rows):
    return *problem(rng, rows, 2, condition=1e5), {"weights": 1e100 * rng.random(rows)}


@hard_case
def tiny_weights(rng, rows):
    return *problem(rng, rows, 2, condition=1e5), {"weights": 1e-100 * rng.random(rows)}


@hard_case
def one_row_holds_the_weight(rng, rows):
    weights = np.ones(rows)
    weights[rows // 2] = 1e15
    return *problem(rng, rows, 2), {"weights": weights}


@hard_case
def far_rows_of_little_weight(rng, rows):
    X, y = problem(rng, rows, 2)
    weights = np.ones(rows)
    X[: rows // 2] += 1e12
    weights[: rows // 2] = 1e-30
    return X, y, {"weights": weights}


@hard_case
def wild_rows_of_zero_weight(rng, rows):
    X, y = problem(rng, rows, 2, condition=1e4)
    weights = rng.random(rows)
    X[::2], y[::2], weights[::2] = 1e30, -1e30, 0
    return X, y, {"weights": weights}


@hard_case
def frequency_weights(rng, rows):
    options = {"weights": rng.integers(0, 1000, rows), "weight_kind": "frequency"}
    return *problem(rng, rows, 3, condition=1e6), options


@hard_case
def slight_ridge(rng, rows):
    return *problem(rng, rows, 3, condition=1e8), {"ridge": 1e-12}
