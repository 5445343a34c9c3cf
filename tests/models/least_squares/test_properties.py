"""The accuracy promise over random mixes of dtype, layout, offset, units and conditioning."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gramian as gm
from layouts import LAYOUTS
from reference import assert_digits, assert_params, exact_fit, exact_polyfit
from synthetic import design, response

# The decades of offset and conditioning that a dtype can share out, and the decades of its units.
# Three or four digits are left over, so that no column is collinear to within its rounding.
ROOM = {
    np.float64: (11, (-85, 85)),
    np.float32: (3, (-25, 25)),
    np.int64: (8, (9, 9)),
    np.int32: (3, (5, 5)),
}

generators = st.integers(0, 2**32).map(np.random.default_rng)
layouts = st.sampled_from(LAYOUTS)
row_counts = st.integers(30, 600) | st.integers(10_000, 30_000)


@st.composite
def problems(draw):
    rng, rows, columns = draw(generators), draw(row_counts), draw(st.integers(1, 10))
    dtype = draw(st.sampled_from(list(ROOM)))
    decades, units = ROOM[dtype]
    conditioning = draw(st.floats(0, min(decades, 8)))
    offsets = 10 ** draw(st.floats(0, decades - conditioning)) * rng.uniform(-1, 1, columns)
    X = design(rng, rows, columns, 10**conditioning) + offsets
    X = (X * 10 ** rng.uniform(*units, columns)).astype(dtype)
    if draw(st.booleans()):
        X = X[np.argsort(X[:, 0])]
    y = response(rng, X, noise=10 ** draw(st.floats(-9, 2))) + draw(st.sampled_from([0, 1e5]))
    return X, y * 10.0 ** draw(st.integers(-50, 50))


@settings(max_examples=150)
@given(problems(), layouts, layouts, st.none() | st.floats(0, 3), generators)
def test_digits(data, x_layout, y_layout, weight_decades, rng):
    X, y = data
    weights = None if weight_decades is None else 10 ** (weight_decades * rng.random(len(y)))
    exact = exact_fit(X, y, weights=weights)
    assume(exact.condition < 5e8)
    assert_digits(gm.fit(x_layout(X), y_layout(y), weights=weights), exact)


@given(problems())
def test_digits_without_an_intercept(data):
    exact = exact_fit(*data, intercept=False)
    assume(max(exact.condition, exact_fit(*data).condition) < 5e8)
    assert_digits(gm.fit(*data, intercept=False), exact)


@settings(max_examples=30)
@given(problems(), generators)
def test_the_order_of_rows_and_columns_does_not_matter(data, rng):
    X, y = data
    exact = exact_fit(X, y)
    assume(exact.condition < 5e8)
    rows, columns = rng.permutation(len(y)), rng.permutation(X.shape[1])
    fit = gm.fit(X[rows][:, columns], y[rows])
    assert_params(np.append(fit.intercept, fit.coef[np.argsort(columns)]), exact)


@settings(max_examples=30)
@given(problems(), generators)
def test_a_frequency_weight_is_a_repeated_row(data, rng):
    X, y = data
    counts = rng.integers(0, 4, len(y))
    exact = exact_fit(X.repeat(counts, axis=0), y.repeat(counts))
    assume(exact.condition < 5e8)
    assert_digits(gm.fit(X, y, weights=counts, weight_kind="frequency"), exact)


@given(generators, row_counts, st.integers(1, 6), st.floats(-5, 5), st.integers(-9, 9), layouts)
def test_polynomial_digits(rng, rows, degree, centre, decade, layout):
    x = (centre + rng.uniform(-1, 1, rows)) * 10.0**decade
    y = response(rng, x, noise=0.1)
    exact = exact_polyfit(x, y, degree)
    assume(exact.condition < 5e8)
    assert_digits(gm.polyfit(layout(x), y, degree), exact)
