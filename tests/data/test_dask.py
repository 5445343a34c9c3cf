"""Dask collections, on the threaded scheduler and on a cluster of processes on loopback."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import gramian as gm
from gramian import _core
from synthetic import problem
from tables import assert_same_fit, sales

COVARIANCES = [{}, {"cov": "HC3"}, {"cov": "HAC", "lags": 40}]


@pytest.fixture
def data(rng):
    table = sales(rng, 1000)
    table.loc[995:, "city"] = "Aarau"
    table.loc[[9, 700], ["a", "kind"]] = None
    return table


def forbidden(*arguments, **keywords):
    raise AssertionError("nothing may be computed")


@pytest.mark.parametrize("options", COVARIANCES)
def test_arrays(options, rng):
    X, y = problem(rng, 1000, 3)
    w = rng.uniform(0.5, 2, 1000)
    lazy = da.from_array(X, (37, 2)), da.from_array(y, 100)
    fit, local = gm.fit(*lazy, weights=w, **options), gm.fit(X, y, weights=w, **options)
    assert_same_fit(fit, local)
    tests = fit.diagnostics(*lazy, weights=w).to_dict()
    assert tests == pytest.approx(local.diagnostics(X, y, weights=w).to_dict())


def test_clusters_that_span_blocks(rng):
    X, y = problem(rng, 1000, 2)
    keys = rng.integers(0, 20, 1000)
    fit = gm.fit(da.from_array(X, 90), y, cov="cluster", cluster=da.from_array(keys, 300))
    assert_same_fit(fit, gm.fit(X, y, cov="cluster", cluster=keys))


@pytest.mark.parametrize("options", [*COVARIANCES, {"cov": "cluster", "cluster": "shop"}])
def test_formulas(options, data):
    formula, frame = "y ~ a * city + C(kind, Sum) + scale(np.log(b))", dd.from_pandas(data, 11)
    fit, local = (gm.fit(formula, table, weights="w", **options) for table in (frame, data))
    assert_same_fit(fit, local)
    assert fit.diagnostics(frame).to_dict() == pytest.approx(local.diagnostics(data).to_dict())


def test_frames_without_a_formula_and_empty_partitions(data):
    frame, kept = dd.from_pandas(data, 10), data[350:].dropna()
    frame = frame.map_partitions(lambda part: part[part.index >= 350]).dropna()
    assert_same_fit(gm.fit(frame[["a", "b"]], frame.y), gm.fit(kept[["a", "b"]], kept.y))
    assert_same_fit(gm.fit("y ~ a + city", frame), gm.fit("y ~ a + city", kept))
    inferred = frame.astype({"city": "category"})
    assert_same_fit(gm.fit("y ~ a + city", inferred), gm.fit("y ~ a + city", kept))


def test_rows_stay_lazy(data):
    frame, X = dd.from_pandas(data, 4), da.from_array(data.b.to_numpy(), 300)
    fit, line = gm.fit("y ~ np.log(b) + city", data), gm.fit(data.b, data.y)
    with dask.config.set(scheduler=forbidden):
        lazy = [fit.predict(frame), fit.residuals(frame), fit.predict_interval(frame)]
        lazy += [line.predict(X), line.predict_interval(X)]
    local = [fit.predict(data), fit.residuals(data), fit.predict_interval(data)]
    local += [line.predict(data.b), line.predict_interval(data.b)]
    for values, expected in zip(lazy, local, strict=True):
        np.testing.assert_allclose(values.compute(), expected)


def test_nothing_is_gathered(data):
    frame, X = dd.from_pandas(data, 4), da.ones((10, 2))
    with dask.config.set(scheduler=forbidden):
        for call in [
            lambda: gm.fit("y ~ I(a - a.mean())", frame),
            lambda: gm.fit("y ~ bs(b, df=4)", frame),
            lambda: gm.fit_robust(X, X[:, 0]),
            lambda: gm.polyfit(frame.a, frame.y, 2),
            lambda: gm.Accumulator().update(X, X[:, 0]),
        ]:
            with pytest.raises(TypeError, match="never gathered"):
                call()


def test_faults_name_the_row(data, rng):
    X, y = problem(rng, 1000, 3)
    X[777, 1] = np.nan
    with pytest.raises(ValueError, match="row 777, column 1"):
        gm.fit(da.from_array(X, 100), y)
    with pytest.raises(ValueError, match="lengths differ"):
        gm.fit(da.from_array(X, 100), y[1:])
    with pytest.raises(ValueError, match="partition 2, row 200: 'a' is missing"):
        gm.fit("y ~ a", dd.from_pandas(data.fillna({"a": {9: 0}}), 4), missing="raise")


def test_tasks_use_one_thread_and_return_little(rng):
    X, y = problem(rng, 100_000, 3)
    schema = gm.fit(X, y)._schema

    def task(sample):
        moments = _core.Moments(sample.data, 0)
        return [(_core.limit_threads(1), len(pickle.dumps(moments)))]

    results = schema.source(da.from_array(X, 10_000), y).reduce(task, list.__add__)
    assert len(results) == 10
    assert all(threads == 1 and size < 2000 for threads, size in results)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_bits(client, data):
    limit, frame = 4, dd.from_pandas(data, 20)
    formula = "y ~ a * city + I(b > limit)"
    threaded = gm.fit(formula, frame, cov="HC1")
    with dask.config.set(scheduler=client):
        fit = gm.fit(formula, frame, cov="HC1")
        assert fit.diagnostics(frame).skew == pytest.approx(fit.diagnostics(data).skew)
        held = frame.persist()
        assert np.array_equal(gm.fit(formula, held).params, fit.params)
        np.testing.assert_allclose(fit.predict(held).compute(), fit.predict(data))
    assert np.array_equal([fit.params, fit.bse], [threaded.params, threaded.bse])
    np.testing.assert_allclose(
        fit.params, gm.fit(formula.replace("limit", str(limit)), data).params
    )


def test_a_cluster_keeps_the_columns_of_a_shuffled_frame_in_step(client, data):
    data = data[["a", "b", "y", "shop"]].dropna()
    with dask.config.set({"scheduler": client, "dataframe.shuffle.method": "p2p"}):
        frame = dd.from_pandas(data, 4).shuffle("shop", ignore_index=True)
        fit = gm.fit(frame[["a", "b"]], frame.y, cov="HC1")
        with pytest.raises(ValueError, match="separate runs"):
            gm.fit(frame[["a", "b"]].values, frame.y.values)
    assert_same_fit(fit, gm.fit(data[["a", "b"]], data.y, cov="HC1"))


def test_a_worker_is_killed_midway(client, rng, tmp_path):
    pytest.importorskip("distributed", "2026.11", "an older cluster then hangs as it closes")
    X, y = problem(rng, 3000, 3)
    mark = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 15 and not mark.exists():
            mark.write_text(str(os.getpid()))
            os._exit(1)
        return block

    lazy = da.from_array(X, (100, 3))
    workers = client.run(os.getpid).values()
    with dask.config.set(scheduler=client):
        fit = gm.fit(lazy.map_blocks(die_once, meta=lazy._meta), y, cov="HC1")
    assert int(mark.read_text()) in workers
    assert np.array_equal(fit.params, gm.fit(lazy, y).params)
    assert_same_fit(fit, gm.fit(X, y, cov="HC1"))
