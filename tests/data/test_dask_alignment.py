"""X, y, weights and keys stay in step, however Dask would optimise each of them alone."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from gramian.sklearn import LinearRegression

LOOKUP = dd.from_pandas(pd.DataFrame({"k": range(40), "v": range(40)}), 3)
SHUFFLES = {
    "merge": lambda frame: frame.merge(LOOKUP, on="k"),
    "set_index": lambda frame: frame.set_index("k"),
    "shuffle": lambda frame: frame.shuffle("k"),
    "sort_values": lambda frame: frame.sort_values("k"),
}


@pytest.fixture
def table(rng):
    table = pd.DataFrame(rng.normal(size=(600, 4)), columns=["a", "b", "noise", "unused"])
    table["k"], table["firm"] = rng.integers(0, 40, (2, 600))
    return table.assign(y=1 + 2 * table.a + table.noise / 10, w=rng.uniform(1, 2, 600))


@pytest.fixture
def folder(table, tmp_path):
    dd.from_pandas(table, 6).to_parquet(tmp_path)
    return tmp_path


def clustered(frame):
    return gm.fit(frame[["a", "b"]], frame.y, weights=frame.w, cov="cluster", cluster=frame.firm)


def assert_fits_and_second_passes(frame, table):
    fit, local = clustered(frame), clustered(table)
    assert_allclose([fit.params, fit.bse], [local.params, local.bse], rtol=1e-10)
    tests = fit.diagnostics(frame[["a", "b"]], frame.y, weights=frame.w)
    assert tests.skew == pytest.approx(local.diagnostics(table, table.y, weights=table.w).skew)
    residuals = fit.residuals(frame[["a", "b"]], frame.y).compute()
    assert_allclose(np.sort(residuals), np.sort(local.residuals(table, table.y)), atol=1e-12)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_columns_of_a_shuffled_frame(shuffle, table):
    assert_fits_and_second_passes(SHUFFLES[shuffle](dd.from_pandas(table, 4)), table)


def test_columns_whose_shuffle_the_optimiser_would_copy(table):
    frame = dd.from_pandas(table, 4).shuffle("k").reset_index(drop=True)
    X, y = frame.assign(z=frame.a + frame.b)[["z", "b"]], frame.reset_index().y
    expected = gm.fit(np.c_[table.a + table.b, table.b], table.y)
    assert_allclose(gm.fit(X, y).params, expected.params, rtol=1e-10)


def test_columns_of_parquet_files(folder, table):
    assert_fits_and_second_passes(dd.read_parquet(folder), table)


def test_x_and_y_from_two_reads_of_parquet_files(folder, table):
    X = dd.read_parquet(folder, columns=["a", "b", "noise", "w"])
    y = dd.read_parquet(folder, columns=["y"]).y
    assert_allclose(
        gm.fit(X[["a", "b", "w"]], y).params, gm.fit(table[["a", "b", "w"]], table.y).params
    )


def test_predictions_have_the_partitions_of_their_frame(folder, table):
    frame = dd.read_parquet(folder)
    for fit in (gm.fit("y ~ a", frame), gm.fit(frame[["a"]], frame.y)):
        joined = frame.assign(predicted=fit.predict(frame)).compute()
        assert_allclose(joined.predicted, fit.predict(table))
        assert_allclose(fit.predict_interval(frame).compute(), fit.predict_interval(table))


def test_unused_columns_are_not_read(table):
    asked = []

    def read(part, columns=None):
        asked.append(columns)
        return table[columns or table.columns][part::2]

    frame = dd.from_map(read, [0, 1], meta=table[:0]).shuffle("k")
    gm.fit(frame[["a"]], frame.y)
    assert [sorted(columns) for columns in asked] == [["a", "k", "y"]] * 2


def test_a_step_that_x_and_y_share_runs_once(rng):
    draws = itertools.count()

    def draw(block):
        return np.random.default_rng(next(draws)).normal(size=block.shape)

    both = da.zeros((400, 2), chunks=(100, 2)).map_blocks(draw, meta=np.empty((0, 0)))
    X, y = both + 1, 2 * both[:, 0]
    fit = gm.fit(X, y)
    assert_allclose(fit.params, [-2, 2, 0], atol=1e-12)
    assert_allclose(fit.residuals(X, y).compute(), 0, atol=1e-12)
    assert_allclose(*dask.compute(fit.predict(X), y), atol=1e-12)


def test_arrays_of_separate_shuffles_are_refused(table):
    frame = SHUFFLES["merge"](dd.from_pandas(table, 4))
    for X in (frame[["a"]], frame[["a"]].values):
        with pytest.raises(ValueError, match=r"separate runs of a merge.*persist\(\)"):
            gm.fit(X, frame.y.values)
    expected, held, both = gm.fit(table.a, table.y), frame.persist(), frame[["a", "y"]].values
    for X, y in [(held[["a"]], held.y.values), (both[:, 0], both[:, 1])]:
        assert_allclose(gm.fit(X, y).params, expected.params, rtol=1e-10)


@pytest.mark.parametrize("keyword", ["cluster", "absorb"])
def test_a_list_of_keys_stays_in_step(keyword, table):
    frame = dd.from_pandas(table, 4).shuffle("k")
    fit, local = (gm.fit(x[["a"]], x.y, **{keyword: [x.k, x.firm]}) for x in (frame, table))
    assert_allclose([fit.params, fit.bse], [local.params, local.bse], rtol=1e-8)


def test_estimators_do_not_compute_x_and_y_apart(table):
    frame = dd.from_pandas(table, 4).shuffle("k")
    for X, y in (frame[["a"]], frame.y), (frame[["a"]].values, table.y), (table[["a"]], frame.y):
        with pytest.raises(TypeError, match="is a Dask collection"):
            LinearRegression().fit(X, y)
