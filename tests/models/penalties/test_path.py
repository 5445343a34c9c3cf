"""`fit_path`: its grid, its folds, and the sources that it reads."""

import json
import pickle
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from click.testing import CliRunner
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gm
from gramian._cli.commands import gramian as command


def problem(rng, rows=120, columns=8):
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = X[:, :3] @ [2, -1, 0.5] + rng.normal(size=rows) + 3
    return X * np.geomspace(0.1, 10, columns), y


@pytest.fixture
def table(rng):
    X, y = problem(rng, 300, 3)
    town = np.sort(rng.integers(4, size=300))
    columns = {"y": y + town, "town": [f"t{k}" for k in town], "part": rng.choice(list("pqr"), 300)}
    table = pd.DataFrame(X, columns=list("abc")).assign(**columns, w=rng.integers(1, 4, 300))
    table.loc[17, "a"], table.loc[299, "town"] = np.nan, "rare"
    return table


def assert_same(path, other):
    assert_allclose(path.penalties, other.penalties, rtol=1e-12)
    assert_allclose(path.cv_mean, other.cv_mean, rtol=1e-9)
    assert_allclose(path.params, other.params, atol=1e-9)


@pytest.mark.parametrize("shape", [(120, 8), (30, 50)])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    "options",
    [
        {"standardize": True},
        {"standardize": False, "intercept": False},
        {"standardize": True, "positive": True},
    ],
)
def test_the_errors_are_those_of_refitting_without_each_fold(rng, shape, l1_ratio, options):
    X, y = problem(rng, *shape)
    w, fold = rng.uniform(0.5, 2, len(y)), rng.integers(3, size=len(y))
    X[:, 4] = np.where(fold == 0, X[:, 4], 0.1)  # Constant in one training set.
    path = gm.fit_path(X, y, weights=w, folds=fold, l1_ratio=l1_ratio, penalties=6, **options)

    def refit(rows, penalty):
        penalty *= w[rows].sum() / w.sum()
        sizes = {"lasso": penalty * l1_ratio, "ridge": penalty * (1 - l1_ratio)}
        return gm.fit(X[rows], y[rows], weights=w[rows], **sizes, **options)

    shares = np.bincount(fold, w)
    for k, penalty in enumerate(path.penalties):
        errors = np.choose(fold, [refit(fold != f, penalty).residuals(X, y) for f in range(3)])
        losses = np.bincount(fold, w * errors**2) / shares
        mean = np.average(losses, weights=shares)
        assert_allclose(path.cv_mean[k], mean, rtol=1e-9)
        spread = np.average((losses - mean) ** 2, weights=shares)
        assert_allclose(path.cv_se[k], np.sqrt(spread / 2), rtol=1e-8)
        assert_allclose(path.params[k], refit(fold >= 0, penalty).params, atol=1e-9)
    assert_allclose(path.best.params, path.params[np.argmin(path.cv_mean)], atol=1e-12)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("l1_ratio", [0.3, 1])
def test_the_grid_starts_at_the_least_penalty_that_zeroes_all(rng, positive, l1_ratio):
    X, y = problem(rng)
    options = {"weights": rng.random(120), "positive": positive, "l1_ratio": l1_ratio}
    path = gm.fit_path(X, 1e6 * (X[:, 1] * 9 - y), **options)
    assert not path.coef[0].any()
    assert path.at(path.penalties[0] * (1 - 1e-9)).coef.any()
    assert positive or path.best.rsquared > 0.6  # Whatever the units of y.


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("dwarfed_by", ["an effect", "a unit", "an offset"])
def test_the_grid_reaches_the_least_error(rng, l1_ratio, dwarfed_by):
    X = rng.normal(size=(200, 4))
    y = X.sum(axis=1) + rng.normal(size=200)
    X, y, options = {
        "an effect": (X, y + 1e6 * X[:, 0], {}),
        "a unit": (X * [1e7, 1, 1, 1], y, {"standardize": False}),
        "an offset": (np.c_[X, X[:, 0] > 0, X[:, 0] <= 0], y + 1e6, {"intercept": False}),
    }[dwarfed_by]
    path = gm.fit_path(X, y, l1_ratio=l1_ratio, **options)
    assert path.cv_mean.min() < 1.4


@pytest.mark.parametrize("shape", [(2000, 200), (100, 300)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0, "positive": True}, {"intercept": False}])
def test_a_long_elastic_net_path_is_that_of_separate_fits(rng, shape, options):
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1)) + 1e6
    y = X @ rng.uniform(size=shape[1]) + rng.normal(size=shape[0])
    options = {"l1_ratio": 0.5, **options}
    path = gm.fit_path(X, y, penalties=np.geomspace(10, 0.1, 30), folds=None, **options)
    ratio = options.pop("l1_ratio")
    for penalty, coef in zip(path.penalties[4::5], path.coef[4::5], strict=True):
        sizes = {"lasso": penalty * ratio, "ridge": penalty * (1 - ratio)}
        assert_allclose(coef, gm.fit(X, y, standardize=True, **sizes, **options).coef, atol=1e-10)


def test_simplest_is_the_heaviest_within_a_standard_error(rng):
    path = gm.fit_path(*problem(rng))
    k, limit = path.simplest_index, (path.cv_mean + path.cv_se)[path.best_index]
    assert path.cv_mean[k] <= limit < path.cv_mean[:k].min()
    assert_allclose(path.simplest.params, path.params[k], rtol=1e-12)


def test_any_penalty_is_solved_as_asked(rng):
    X, y = problem(rng)
    path = gm.fit_path(X, y, folds=None, penalties=[0, 50, 1e-9])
    assert_array_equal(path.penalties, [50, 1e-9, 0])
    assert_allclose(path.params[2], gm.fit(X, y).params)
    assert_allclose(path.at(7).params, gm.fit(X, y, lasso=7, standardize=True).params)
    assert np.isnan(path.cv_mean).all()
    with pytest.raises(ValueError, match="without folds"):
        _ = path.best


def test_as_many_folds_as_rows_leave_one_out(rng):
    X, y = problem(rng, 20, 3)
    assert_same(gm.fit_path(X, y, folds=20), gm.fit_path(X, y, folds=np.arange(20)))
    assert gm.fit_path(X, y, folds=50).n_folds == 20


def test_threads_and_layout_change_nothing_but_the_seed_does(rng):
    X, y = problem(rng, 400_000, 6)
    path = gm.fit_path(X, y, folds=3, threads=1)
    assert_array_equal(gm.fit_path(X, y, folds=3, threads=4).cv_mean, path.cv_mean)
    assert_same(gm.fit_path(np.asfortranarray(X), y, folds=3), path)
    assert not np.array_equal(gm.fit_path(X, y, folds=3, seed=1).cv_se, path.cv_se)


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("density", [0.05, 1])
def test_every_kind_of_array_gives_the_same(rng, keyed, density):
    X, y = problem(rng, 600, 30)
    X *= rng.random(X.shape) < density
    options = {"folds": rng.choice(list("pqr"), 600) if keyed else 4, "weights": rng.random(600)}
    path = gm.fit_path(X, y, **options)
    assert_same(gm.fit_path(sp.csr_array(X), y, **options), path)
    assert_same(gm.fit_path(da.from_array(X, (77, 30)), da.from_array(y, 77), **options), path)


@pytest.mark.parametrize("folds", [5, "part"])
def test_every_kind_of_table_gives_the_same(table, tmp_path, folds):
    formula, options = "y ~ a + b + c + town", {"folds": folds, "weights": "w", "l1_ratio": 0.9}
    path = gm.fit_path(formula, table, **options)
    X = pd.get_dummies(table[["a", "b", "c", "town"]])
    beside = {"folds": table.get(folds, folds), "weights": table.w, "missing": "drop"}
    assert_same(gm.fit_path(X, table.y, **options | beside), path)
    assert path.best.n_dropped == 1
    table[:101].to_csv(tmp_path / "0.csv", index=False)
    table[101:].to_csv(tmp_path / "1.csv", index=False)
    for source in (str(tmp_path / "*.csv"), dd.from_pandas(table, npartitions=7)):
        assert_same(gm.fit_path(formula, source, **options), path)
        chosen = gm.fit_path(formula, source, where="w > 1", **options)
        assert_same(chosen, gm.fit_path(formula, table[table.w > 1], **options))


def test_a_row_without_a_fold_is_missing(table):
    table.loc[[3, 5], "part"] = None
    assert gm.fit_path("y ~ b", table, folds="part").best.n_dropped == 2
    assert gm.fit_path(table.b, table.y, folds=table.part, missing="drop").best.n_dropped == 2
    with pytest.raises(ValueError, match="row 3"):
        gm.fit_path(table.b, table.y, folds=table.part)
    with pytest.raises(ValueError, match="row 3"):
        gm.fit_path("y ~ b", table, folds="part", missing="raise")


def test_a_condition_that_no_row_meets_is_named(table):
    with pytest.raises(ValueError, match="none meets the condition w < 0"):
        gm.fit_path("y ~ b", table, where="w < 0")


def test_faults_name_their_own_row(table):
    with pytest.raises(ValueError, match="row 17"):
        gm.fit_path(table[["a", "b"]], table.y)
    with pytest.raises(ValueError, match="row 17"):
        gm.fit_path("y ~ a", table, missing="raise")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "integer"),
        ({"folds": 1001}, "at most 1,000"),
        ({"folds": np.zeros(120)}, "two folds or more"),
        ({"folds": np.arange(5)}, "folds"),
        ({"folds": "part"}, "one column"),
        ({"l1_ratio": 1.5}, "from 0 to 1"),
        ({"penalties": [1, -1]}, "from 0 to"),
        ({"penalties": 0.5}, "a count, or a list"),
        ({"weights": np.zeros(120)}, "no rows"),
    ],
)
def test_bad_options(rng, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gm.fit_path(*problem(rng), **options)


def test_too_much_is_refused():
    with pytest.raises(ValueError, match="folds times columns squared"):
        gm.fit_path(np.broadcast_to(1.0, (20_000, 6000)), np.ones(20_000))
    with pytest.raises(ValueError, match="one target"):
        gm.fit_path(np.eye(20), np.eye(20))


def test_a_path_is_saved_and_drawn(table, tmp_path):
    path = gm.fit_path("y ~ a + town", table)
    path.save(tmp_path / "path")
    for copy in (gm.load(tmp_path / "path"), pickle.loads(pickle.dumps(path))):
        assert copy.to_dict() == path.to_dict()
        assert_array_equal(copy.best.predict(table), path.best.predict(table))
    left, right = path.plot()
    assert_array_equal(right.lines[0].get_ydata(), path.cv_mean)
    assert "a" in [text.get_text() for text in left.get_legend().get_texts()]
    pyplot.close("all")


def test_the_command(table, tmp_path):
    data, state, plot = (str(tmp_path / name) for name in ("rows.csv", "state", "path.png"))
    table.to_csv(data, index=False)

    def run(*options):
        arguments = ["fit", data, "y ~ a + town", "--json", "--save", state, *options]
        found = json.loads(CliRunner().invoke(command, arguments, catch_exceptions=False).stdout)
        assert_allclose(gm.load(state).params, found["params"], atol=1e-10)
        return found

    path = gm.fit_path("y ~ a + town", table, folds=5, l1_ratio=0.5)
    found = run("--cv", "5", "--l1-ratio", "0.5", "--plot", plot)
    assert_allclose(found["path"]["cv_mean"], path.cv_mean)
    assert_allclose(found["params"], path.best.params)
    assert run("--cv", "part", "--raw", "--l1-ratio", "0")["path"]["n_folds"] == 3
    expected = gm.fit("y ~ a + town", table, lasso=40, positive=True, standardize=True)
    assert_allclose(run("--lasso", "40", "--positive", "--standardize")["params"], expected.params)
    assert run("--ridge", "5")["names"] == list(path.names)


def stored_models():
    row = np.arange(40.0)
    table = {"a": np.sin(row**2), "b": np.cos(row), "town": np.resize(["p", "q", "r"], 40)}
    table["y"] = 2 * table["a"] + row % 3 + np.sin(5 * row**2)
    path = gm.fit_path("y ~ a + b + town", table, l1_ratio=0.5, penalties=5, folds=4)
    return {"path": path, "lasso": path.at(9)}


def test_stored_paths_and_lassos_open():
    for name, model in stored_models().items():
        stored = gm.load(Path(__file__).parents[2] / "fixtures" / f"{name}-v3.gramian")
        assert stored.names == model.names
        assert_allclose(stored.params, model.params, atol=1e-12)
        assert repr(stored) == repr(model)
