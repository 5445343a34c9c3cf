"""Missing values are reported or dropped, wherever they are; infinity is always an error."""

import numpy as np
import pytest

import gramian as gm
from layouts import backwards
from reference import assert_digits, exact_fit
from synthetic import large_rows, problem

SHAPES = [(60, 2), *((large_rows(columns), columns) for columns in [1, 4, 20])]


def arguments(rng, rows, columns):
    X, y = problem(rng, rows, columns)
    return {"X": X, "y": y, "weights": rng.uniform(1, 2, rows)}


def fit_all(given, **options):
    return gm.fit(given["X"], given["y"], weights=given["weights"], **options)


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
@pytest.mark.parametrize("gaps", ["scattered", "first half", "last row", "nearly all"])
@pytest.mark.parametrize("marker", ["nan", "mask"])
def test_dropped_rows_leave_no_trace(simd, rng, marker, gaps, rows, columns):
    X, y = problem(rng, rows, columns)
    X += 1e6
    row = np.arange(rows)
    dropped = {
        "scattered": rng.random(rows) < 0.1,
        "first half": row < rows // 2,
        "last row": row == rows - 1,
        "nearly all": rng.permutation(rows) >= 40,
    }[gaps]
    exact = exact_fit(X[~dropped], y[~dropped])

    table = np.column_stack([X, y])
    table[dropped] = 1e30
    holes = np.zeros(table.shape, bool)
    holes[dropped, rng.integers(0, columns + 1, dropped.sum())] = True
    table = np.ma.array(table, mask=holes) if marker == "mask" else np.where(holes, np.nan, table)
    fit = gm.fit(table[:, :-1].copy(), table[:, -1].copy(), missing="drop")
    assert (fit.nobs, fit.n_dropped) == (rows - dropped.sum(), dropped.sum())
    assert_digits(fit, exact)


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
def test_the_first_missing_value_is_the_one_reported(simd, rng, rows, columns):
    X, y = problem(rng, rows, columns)
    first = rows // 2 + 1
    X[first, -1] = X[-1, 0] = y[first + 1] = np.nan
    with pytest.raises(ValueError, match=rf"(?s)(?=.*row {first}\b)(?=.*x{columns}\b|.*'x')"):
        gm.fit(X, y)


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
@pytest.mark.parametrize("where", ["X", "y", "weights"])
def test_nan_anywhere(rng, where, rows, columns):
    given = arguments(rng, rows, columns)
    X, y, weights = (values[:-1] for values in given.values())
    given[where][-1] = np.nan
    with pytest.raises(ValueError, match=rf"row {rows - 1}\b"):
        fit_all(given)
    assert_digits(fit_all(given, missing="drop"), exact_fit(X, y, weights=weights))


@pytest.mark.parametrize(("rows", "columns"), SHAPES)
@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("where", ["X", "y", "weights"])
@pytest.mark.parametrize("row", [0, 57])
def test_infinity_is_always_an_error(rng, row, where, missing, rows, columns):
    given = arguments(rng, rows, columns)
    given[where][row] = np.inf
    with pytest.raises(ValueError, match=rf"(?si)(?=.*row {row}\b)(?=.*inf)"):
        fit_all(given, missing=missing)


@pytest.mark.parametrize("hidden", [np.inf, np.nan, 1e308])
def test_what_lies_under_a_mask_is_not_read(hidden):
    x = np.ma.array([hidden, 0, 1, 2], mask=[1, 0, 0, 0])
    assert list(gm.fit(x, [9, 1, 3, 5], missing="drop").params) == [1, 2]


def test_a_mask_has_strides_of_its_own(rng):
    X = rng.integers(0, 100, (500, 3))
    y, holes = rng.standard_normal(500), rng.random(X.shape) < 0.05
    kept = ~holes.any(axis=1)
    masked = np.ma.array(np.asfortranarray(X), mask=backwards(holes))
    assert_digits(gm.fit(masked, y, missing="drop"), exact_fit(X[kept], y[kept]))


def test_a_gap_in_one_target_drops_the_row_for_all():
    Y = np.array([[1, 0], [3, 1], [99, np.nan], [7, 3]])
    with pytest.warns(UserWarning, match="gaps of others"):
        assert gm.fit([0, 1, 2, 3], Y, missing="drop").params.tolist() == [[1, 2], [0, 1]]


def test_dropping_every_row_is_an_error():
    with pytest.raises(ValueError, match="rows"):
        gm.fit([np.nan, 1], [1, np.nan], missing="drop")
