"""`SGD.fit` with the steps left to it, against the closed form."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from layouts import LAYOUTS
from reference import exact_fit
from synthetic import design, problem, response

STEPS = np.arange(8)
FLAG = np.array([0, 1, 1, 0, 0, 1, 1, 0])
STORAGE = pytest.mark.parametrize("store", [np.asarray, sp.csr_array])


def loss(model, X, y, weights=None, ridge=0.0):
    weights = np.ones(len(y)) if weights is None else weights
    return (weights @ model.residuals(X, y) ** 2 + ridge * model.coef @ model.coef) / weights.sum()


def excess(model, X, y):
    return loss(model, X, y) / loss(gm.fit(X, y), X, y) - 1


def test_friends(reference_data):
    x, y = np.loadtxt(reference_data / "friends.csv", delimiter=",", skiprows=1).T
    sgd = gm.SGD().fit(x, y)
    assert sgd.converged
    assert_allclose(sgd.params, exact_fit(x, y).params, rtol=1e-4)


@pytest.mark.parametrize("order", ["random", "x", "y"])
def test_badly_scaled_columns_in_any_order(rng, order):
    X = design(rng, 200_000, 20) * np.geomspace(1e-5, 1e7, 20) + np.geomspace(1e3, 1e-3, 20)
    y = response(rng, X)
    rows = {"random": slice(None), "x": X[:, 0].argsort(), "y": y.argsort()}[order]
    sgd = gm.SGD().fit(X[rows], y[rows])
    assert sgd.converged
    assert len(sgd.history) <= 3
    assert excess(sgd, X, y) < 1e-6


@STORAGE
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0.0, 40.0, 1e9])
def test_weights_and_ridge(rng, simd, store, intercept, ridge):
    X = (design(rng, 700, 11) + 1) * (rng.random((700, 11)) < 0.4) * np.geomspace(0.01, 100, 11)
    y, weights = response(rng, X), rng.exponential(5, 700) * (rng.random(700) < 0.9)
    options = {"intercept": intercept, "ridge": ridge}
    sgd = gm.SGD(tol=1e-14, **options).fit(store(X), y, weights)
    exact = exact_fit(X, y, weights=weights, **options)
    assert_allclose(sgd.params, exact.params, rtol=1e-4, atol=1e-9)
    assert sgd.history[-1] == pytest.approx(loss(sgd, X, y, weights, ridge), rel=1e-9)
    assert (np.diff(sgd.history) <= 0).all()
    assert sgd.nobs == np.count_nonzero(weights)


@given(
    seed=st.integers(0, 2**32),
    rows=st.integers(30, 600),
    columns=st.integers(1, 12),
    condition=st.sampled_from([1, 30, 1e3, 1e6]),
    epochs=st.sampled_from([1, 3, 8, 200]),
    batch_size=st.sampled_from([None, 1, 7, 1000]),
    sparse=st.booleans(),
)
def test_converged_is_true_only_near_the_least_loss(
    seed, rows, columns, condition, epochs, batch_size, sparse
):
    rng = np.random.default_rng(seed)
    X = design(rng, rows, columns, condition)
    # Every direction matters to y, however little the columns vary along it.
    y = np.linalg.qr(X)[0].sum(axis=1) * rows**0.5 + rng.standard_normal(rows)
    sgd = gm.SGD(epochs=epochs, tol=1e-4, seed=seed, batch_size=batch_size)
    with warnings.catch_warnings(record=True, action="always") as caught:
        sgd.fit(sp.csr_array(X) if sparse else X, y)
    assert [w.category for w in caught] == [gm.ConvergenceWarning] * (not sgd.converged)
    assert loss(sgd, X, y) <= y.var() * (1 + 1e-12)
    assert sgd.converged or epochs < 200
    assert not sgd.converged or excess(sgd, X, y) < 1e-4


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-6])
def test_a_flat_direction_is_not_taken_for_convergence(rng, gap):
    a, b, noise = rng.standard_normal((3, 50_000))
    X, y = np.column_stack([a, a + gap * b, design(rng, len(a), 4)]), a + b + noise
    with pytest.warns(gm.ConvergenceWarning, match="after 1 epoch at"):
        assert not gm.SGD(epochs=1, tol=0.01).fit(X, y).converged
    assert excess(gm.SGD(tol=0.01).fit(X, y), X, y) < 0.01


@STORAGE
@pytest.mark.parametrize("condition", [1e8, 3e8, 5e8])
def test_the_flattest_directions_are_followed(rng, store, condition):
    for columns in [3, 4, 5, 7, 9]:
        X = design(rng, 300, columns, condition)
        y = np.linalg.qr(X)[0].sum(axis=1) * 300**0.5 + rng.standard_normal(300)
        with warnings.catch_warnings(action="ignore", category=gm.ConvergenceWarning):
            sgd = gm.SGD(tol=0.01).fit(store(X), y)
        assert excess(sgd, X, y) < 0.01


@STORAGE
def test_columns_collinear_but_for_their_offset_are_not_told_apart(rng, store):
    X = design(rng, 2000, 20)
    X[:, 0] = 1.1 * X[:, 1] + X[:, 2]
    assert abs(gm.SGD().fit(store(X + 1e6), response(rng, X)).coef).max() < 5


def test_a_nearly_exact_fit_of_correlated_columns_converges(rng):
    for rows in [100, 300, 1000, 3000]:
        X, y = problem(rng, rows, 20, condition=1e5, noise=1e-5)
        assert excess(gm.SGD(epochs=40).fit(X, y), X, y) < 1e-6


@STORAGE
def test_rare_and_heavy_tailed_columns(rng, store):
    rare = rng.random((5000, 40)) < np.geomspace(1e-3, 0.5, 40)
    X = np.column_stack([rare, np.exp(3 * design(rng, 5000, 10))])
    y = response(rng, X)
    assert excess(gm.SGD(epochs=30).fit(store(X), y), X, y) < 1e-6


@STORAGE
@pytest.mark.parametrize(
    ("X", "y", "options", "coef"),
    [
        (np.c_[1e6 * STEPS, FLAG], 1 + 2 * STEPS + 5 * FLAG, {}, [2e-6, 5]),
        (np.c_[1.7e9 + STEPS], 2 * STEPS + 1, {}, [2]),
        (np.c_[17 * 10**17 + 100 * STEPS], 2 * STEPS + 1, {}, [0.02]),
        (np.c_[100 + 100 * STEPS], 201 + 200 * STEPS, {}, [2]),
        (np.c_[FLAG, 1 - FLAG], 10 + 2 * FLAG, {}, [1, -1]),
        (np.c_[STEPS**0, STEPS], 1 + 2 * STEPS, {"intercept": False}, [1, 2]),
        (np.c_[STEPS**0, 1.7e15 + STEPS], 2 * STEPS + 1, {"intercept": False}, [1 - 3.4e15, 2]),
        (np.c_[1e-100 * STEPS], 2e100 * STEPS, {}, [2e200]),
        (np.c_[1e100 * STEPS], 2e-100 * STEPS, {}, [2e-200]),
        (np.c_[STEPS], np.full(8, 0.1), {}, [0]),
    ],
)
def test_hard_cases(store, X, y, options, coef):
    sgd = gm.SGD(**options).fit(store(X), y)
    assert_allclose(sgd.coef, coef, rtol=1e-8)
    assert_allclose(sgd.predict(store(X)), y, rtol=0, atol=1e-8 * abs(y).max())


def test_float32_with_an_offset():
    k = np.arange(200_000)
    X = np.column_stack([1000 + k % 97, 1000 + k % 89]).astype(np.float32)
    assert_allclose(gm.SGD().fit(X, X @ [3.0, -2.0] + 7).params, [7, 3, -2], rtol=1e-6)


@STORAGE
def test_a_constant_column_is_named(store):
    with pytest.warns(gm.RankWarning, match="'x1'"):
        sgd = gm.SGD().fit(store(np.c_[np.full(8, 0.1), STEPS]), 1 + 2 * STEPS)
    assert_allclose(sgd.params, [1, 0, 2], rtol=1e-9)


@STORAGE
def test_a_far_row_of_tiny_weight_costs_no_digits(store):
    x, y = np.r_[1e12, 1 + STEPS], np.r_[0, 3 + 2 * STEPS]
    sgd = gm.SGD().fit(store(x[:, None]), y, np.r_[1e-60, np.ones(8)])
    assert_allclose(sgd.params, [1, 2], rtol=1e-8)


def test_missing_values_and_times():
    x, y = np.array([0, 1000, 2000, "NaT"], "m8[ms]"), [1, 3, 5, 7]
    with pytest.raises(ValueError, match=r'row 3.*missing="drop"'):
        gm.SGD().fit(x, y)
    sgd = gm.SGD(missing="drop", time_unit="minute").fit(x, y)
    assert_allclose(sgd.params, [1, 120])
    assert (sgd.nobs, sgd.n_dropped) == (3, 1)
    assert_allclose(sgd.predict(x), [1, 3, 5, np.nan])
    masked = np.ma.masked_less([1, 3, 5, 7, -999], 0)
    assert_allclose(gm.SGD(missing="drop").fit(range(5), masked).params, [1, 2])


def test_named_columns():
    frame = pd.DataFrame({"a": STEPS, "b": FLAG})
    y = (1 + 2 * frame.a + 5 * frame.b).rename("price")
    sgd = gm.SGD().fit(frame, y)
    assert sgd.names == ("const", "a", "b")
    assert repr(sgd).endswith("converged: price = 1 + 2 a + 5 b")
    assert_allclose(sgd.predict(frame[["b", "a"]]), y)
    with pytest.raises(ValueError, match="indexes"):
        sgd.fit(frame, y[::-1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_bits(rng, layout):
    X, y = problem(rng, 300, 5)
    assert_array_equal(gm.SGD().fit(layout(X), layout(y)).params, gm.SGD().fit(X, y).params)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("columns", [24, 25, 39, 530])
@pytest.mark.parametrize("missing", [None, "X", "y"])
@pytest.mark.parametrize("step", [1, -3])
def test_long_rows_in_place_take_the_steps_of_any_other_layout(
    rng, simd, dtype, columns, missing, step
):
    X, y = problem(rng, 1003, columns)
    X = np.repeat(X + 100, abs(step), axis=1)
    X = np.pad(X, [(0, 0), (1, 2)], constant_values=np.nan).astype(dtype)[::-1, 1:-2][:, ::step]
    y, weights = y[::-1], rng.exponential(1, 1003) * (rng.random(1003) < 0.9)
    if missing:
        (X[:, -1] if missing == "X" else y)[700] = np.nan
    with warnings.catch_warnings(action="ignore", category=gm.ConvergenceWarning):
        rows, by_column = (
            gm.SGD(epochs=2, missing="drop").fit(store(X), y, weights).update(store(X), y)
            for store in (np.asarray, np.asfortranarray)
        )
    assert_allclose(rows.coef, by_column.coef, atol=1e-9)
    assert_allclose(rows.history, by_column.history, rtol=1e-9)
    assert (rows.nobs, rows.n_dropped) == (by_column.nobs, by_column.n_dropped)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "missing value.*row 300, column 29"), (np.inf, "infinite"), (1e200, "magnitude")],
)
def test_a_fault_in_a_long_row_is_named(rng, value, message):
    X, y = problem(rng, 500, 30)
    X[300, 29] = value
    with pytest.raises(ValueError, match=message):
        gm.SGD().fit(X, y)


@STORAGE
def test_the_seed_alone_fixes_the_bits(rng, store):
    X, y = problem(rng, 300_000, 7)
    X = store(X)
    one, two, five = (gm.SGD(threads=t, tol=0.01).fit(X, y).update(X, y).params for t in (1, 2, 5))
    assert_array_equal(one, two)
    assert_array_equal(one, five)
    assert (gm.SGD(seed=1, tol=0.01).fit(X, y).update(X, y).params != one).any()


def test_more_columns_than_the_closed_form_takes(rng):
    X, y = rng.standard_normal((40, 12_000), np.float32), rng.standard_normal(40)
    centred = X - X.mean(axis=0, dtype=float)
    dual = np.linalg.solve(centred @ centred.T + 5000 * np.eye(40), y - y.mean())
    assert_allclose(gm.SGD(ridge=5000, tol=1e-10).fit(X, y).coef, centred.T @ dual, atol=1e-7)


def test_shapes():
    assert gm.SGD().fit(STEPS, STEPS[:, None]).params.shape == (1, 2)
    assert_allclose(gm.SGD().fit(np.empty((8, 0)), STEPS).params, [3.5])
    assert gm.SGD().fit(STEPS, 2 * STEPS).predict(10) == pytest.approx(20)


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        ([], [], None, "no rows"),
        (STEPS, STEPS, 0 * STEPS, "weight zero"),
        (STEPS, STEPS[1:], None, "lengths differ"),
        (STEPS, np.c_[STEPS, STEPS], None, "one target"),
        (STEPS, STEPS, -STEPS, "negative"),
        (np.r_[STEPS[1:], np.inf], STEPS, None, "infinite value at row 7"),
        (1e200 * STEPS, STEPS, None, "magnitude"),
        (1e-200 * STEPS, STEPS, None, "magnitude"),
    ],
)
def test_bad_data_changes_nothing(X, y, weights, message):
    sgd = gm.SGD().fit(STEPS, 2 * STEPS + FLAG)
    before = pickle.dumps(sgd)
    with pytest.raises(ValueError, match=message):
        sgd.fit(X, y, weights)
    assert pickle.dumps(sgd) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 0),
        ("tol", np.nan),
        ("learning_rate", 0),
        ("learning_rate", "optimal"),
        ("batch_size", 1.5),
        ("seed", -1),
        ("ridge", -1),
        ("missing", "skip"),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        gm.SGD(**{name: value})


def test_a_new_model_says_that_it_has_no_rows():
    sgd = gm.SGD()
    for use in (lambda: sgd.params, lambda: sgd.names, lambda: sgd.predict([1]), sgd.plot_history):
        with pytest.raises(ValueError, match="call fit or update"):
            use()
    assert (sgd.nobs, sgd.converged, len(sgd.history)) == (0, False, 0)


def test_plot_history(rng):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    sgd, ax = gm.SGD().fit(*problem(rng, 100, 5)), figure.subplots()
    assert sgd.plot_history(ax) is ax
    assert_array_equal(ax.lines[0].get_ydata(), sgd.history)
