"""The ways in which a sparse matrix can be stored, well or badly."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from synthetic import response


@pytest.fixture
def data(rng):
    X = rng.integers(1, 9, (400, 6)) * (rng.random((400, 6)) < [1, 0.9, 0.5, 0.2, 0.1, 0.02])
    return X.astype(float), response(rng, X)


def assert_fits(X, dense, y):
    sgd, best = gm.SGD(tol=1e-14).fit(X, y), gm.fit(dense, y)
    assert_allclose(sgd.params, best.params, rtol=1e-5)
    assert_allclose(sgd.predict(X), sgd.predict(dense), atol=1e-12)
    assert_allclose(sgd.residuals(X, y), sgd.residuals(dense, y), atol=1e-12)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_formats(data, kind, form):
    assert_fits(kind(data[0]).asformat(form), *data)


def test_one_dimension(data):
    X, y = data
    assert_fits(sp.coo_array(X[:, 2]), X[:, 2], y)


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", ["f4", "g", "i1", "u2", "i8", "u8", "?"])
def test_dtypes(data, simd, index, dtype):
    dense, y = data[0][:, 1:].astype(dtype), data[1]
    X = sp.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    assert_fits(X, dense, y)


@pytest.mark.parametrize("first", [0, 1])
def test_unsorted_and_duplicate_entries_are_summed_and_left_alone(data, rng, first):
    dense, y = data[0][:, first:], data[1]
    tidy = sp.coo_array(dense)
    rows, columns = np.tile(tidy.row, 2), np.tile(tidy.col, 2)
    order = np.lexsort([rng.random(len(rows)), rows])
    starts = np.searchsorted(rows[order], np.arange(len(y) + 1))
    X = sp.csr_array((np.r_[tidy.data - 50, np.full(tidy.nnz, 50)][order], columns[order], starts))
    assert_fits(X, dense, y)
    assert_array_equal(X.indices, columns[order])


@pytest.mark.parametrize("halves", [False, True])
def test_an_unsorted_column_of_long_integers_keeps_its_digits(rng, halves):
    ticks, flag = rng.integers(0, 100, 300), rng.integers(0, 2, 300)
    values = np.c_[17 * 10**17 + ticks, flag, np.full(300, 7)]
    values[:, 0] -= 7 * halves
    order = rng.permuted(np.tile(np.arange(2 + halves), (300, 1)), axis=1)
    entries = np.take_along_axis(values, order, 1).ravel(), order.ravel() % 2
    X = sp.csr_array((*entries, np.arange(301) * (2 + halves)))
    y = 2.0 * ticks + 5 * flag
    sgd = gm.SGD().fit(X, y)
    assert_allclose(sgd.coef, [2, 5], rtol=1e-8)
    assert_allclose(sgd.predict(X), y, atol=1e-6)


def test_a_million_columns(rng):
    columns = 1000 * rng.integers(0, 1000, (20_000, 3))
    X = sp.csr_array((np.ones(60_000), columns.ravel(), np.arange(0, 60_001, 3)), (20_000, 10**6))
    y = X @ rng.standard_normal(10**6) + rng.standard_normal(20_000)
    sgd = gm.SGD(ridge=1, tol=1e-4).fit(X, y)
    assert_allclose(sgd.coef[::1000], gm.fit(X[:, ::1000].toarray(), y, ridge=1).coef, atol=0.02)
    assert np.count_nonzero(sgd.coef) == 1000


def test_missing_values(data):
    dense, y = data
    dense[[0, 300], [0, 4]] = y[7] = np.nan
    X = sp.csr_array(dense)
    with pytest.raises(ValueError, match=r"missing value.*row 300, column 4"):
        gm.SGD().fit(X, np.zeros(400), np.arange(400))
    sgd = gm.SGD(missing="drop", tol=1e-14).fit(X, y)
    assert sgd.n_dropped == 3
    assert_allclose(sgd.params, gm.fit(dense, y, missing="drop").params, rtol=1e-5)
    assert_array_equal(np.flatnonzero(np.isnan(sgd.predict(X))), [0, 300])
    X.data[-1] = np.inf
    with pytest.raises(ValueError, match="infinite value at row 399"):
        sgd.update(X, y)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        ("indices", -1, 400),
        ("indices", 500, -1),
        ("indices", 0, 2**32),
        ("indptr", 0, -1),
        ("indptr", 3, 0),
        ("indptr", -1, 10**9),
    ],
)
def test_malformed_indices_are_refused(data, form, array, place, value):
    dense, y = data
    X, sgd = sp.csr_array(dense).asformat(form), gm.SGD().fit(dense, y)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    getattr(X, array)[place] = value
    for use in (lambda: sgd.fit(X, y), lambda: sgd.update(X, y), lambda: sgd.predict(X)):
        with pytest.raises(ValueError, match="malformed sparse matrix"):
            use()


def test_wrong_shapes_and_types(data):
    dense, y = data
    X, sgd = sp.csr_array(dense), gm.SGD().fit(dense, y)
    with pytest.raises(ValueError, match=r"\(400, 6\).*\(399,\)"):
        sgd.fit(X, y[1:])
    with pytest.raises(ValueError, match="the model has 6 columns"):
        sgd.predict(X[:, 1:])
    with pytest.raises(TypeError, match="complex"):
        sgd.fit(X * 1j, y)
    X.indptr = X.indptr[:-1]
    with pytest.raises(ValueError, match="malformed"):
        sgd.predict(X)


@pytest.mark.parametrize("shuffle", [False, True])
def test_textbook_steps_beside_the_summary(rng, shuffle):
    X = sp.random_array((20_000, 100), density=0.1, format="csr", rng=rng)
    y = X @ rng.standard_normal(100)
    one, two = (gm.SGD(learning_rate=0.01, shuffle=shuffle, threads=t).update(X, y) for t in (1, 2))
    assert_array_equal(one.params, two.params)
    assert two.history[0] == pytest.approx(np.mean(two.residuals(X, y) ** 2))
    X.indices[-1] = 10**9
    with pytest.raises(ValueError, match="malformed"):
        two.update(X, y)
    X.data[0] = np.nan
    with pytest.raises(ValueError, match=r"missing value.*row 0,"):
        two.update(X, y)
    assert_array_equal(one.params, two.params)
