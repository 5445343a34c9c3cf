"""The estimators: scikit-learn's own checks, its attribute shapes, and the exact oracle."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import exceptions, linear_model
from sklearn.base import clone
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_checks

import gramian as gm
from gramian.sklearn import LinearRegression, Ridge, SGDRegressor
from reference import assert_digits, assert_params, exact_fit
from synthetic import problem

KINDS = pytest.mark.parametrize("kind", [LinearRegression, Ridge, SGDRegressor])
STORAGE = pytest.mark.parametrize("store", [np.asarray, sp.csr_array, sp.csc_matrix])


def excused(estimator):
    if not isinstance(estimator, SGDRegressor):
        return {}
    reason = "alpha counts rows, so a repeated row adds to the penalty and a weight does not"
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::gramian.RankWarning", "ignore::gramian.ConvergenceWarning")
@estimator_checks.parametrize_with_checks(
    [LinearRegression(), Ridge(), SGDRegressor()], expected_failed_checks=excused
)
def test_checks(estimator, check):
    check(estimator)


@KINDS
def test_feature_names(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@KINDS
@pytest.mark.parametrize("tail", [(), (1,), (2,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_attributes_are_shaped_as_scikit_learn_shapes_them(rng, kind, tail, fit_intercept):
    X, y = rng.standard_normal((50, 3)) + 1, rng.standard_normal((50, *tail))
    ours = kind(fit_intercept=fit_intercept)
    if kind is SGDRegressor and tail == (2,):
        with pytest.raises(ValueError, match="1d array"):
            ours.fit(X, y)
        return
    theirs = getattr(linear_model, kind.__name__)(fit_intercept=fit_intercept).fit(X, y)
    assert ours.fit(X, y).predict(X).shape == theirs.predict(X).shape
    for name in ["coef_", "intercept_", "rank_", "singular_", "t_"]:
        if hasattr(theirs, name):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name
            if kind is not SGDRegressor:
                assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)


@STORAGE
@pytest.mark.parametrize("alpha", [0, 30])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_partial_fit_is_exact(rng, store, alpha, start):
    X, y = problem(rng, 300, 4, condition=1e4)
    X, weights = X + 1e6, rng.uniform(0.1, 3, 300)
    model = Ridge(alpha) if alpha else LinearRegression()
    getattr(model, start)(store(X[:20]), y[:20], weights[:20])
    for rows in [slice(20, 21), slice(21, 300)]:
        model = pickle.loads(pickle.dumps(model))
        model.partial_fit(store(X[rows]), y[rows], weights[rows])
        exact = exact_fit(X[: rows.stop], y[: rows.stop], weights=weights[: rows.stop], ridge=alpha)
        assert_params(np.r_[model.intercept_, model.coef_], exact)
    assert_digits(model.result_, exact)
    assert_allclose(model.predict(store(X)), model.result_.predict(X), atol=1e-9)


def test_a_first_chunk_may_be_too_short_to_solve():
    model = LinearRegression().partial_fit([[0]], [1]).partial_fit([[1]], [3])
    assert_allclose(model.coef_, [2])


def test_sparse_input_is_densified_a_block_at_a_time(rng):
    X = sp.random_array((200_000, 40), density=0.02, format="csr", rng=rng)
    y = pd.Series(X @ np.arange(40.0) + 1, index=np.arange(200_000.0)[::-1])
    tracemalloc.start()
    model = LinearRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 40 * 8 / 2
    assert_allclose(model.coef_, np.arange(40), atol=1e-10)
    y.iloc[150_000] = np.nan
    with pytest.raises(ValueError, match="row 150000"):
        model.partial_fit(X, y)
    assert model.result_.nobs == 200_000


@KINDS
def test_malformed_sparse_input_is_refused(kind):
    X = sp.csr_array(np.eye(5))
    X.indices[3] = 10**6
    with pytest.raises(ValueError, match="malformed"):
        kind().fit(X, np.arange(5))


def test_too_many_sparse_columns_point_to_sgd():
    with pytest.raises(ValueError, match="Use SGD"):
        Ridge().fit(sp.csr_array((5, 10**6)), np.arange(5))


@STORAGE
def test_sgd_counts_alpha_for_each_row(rng, store):
    X, y = problem(rng, 20_000, 3)
    expected = linear_model.Ridge(0.5 * len(y)).fit(X, y).coef_
    model = SGDRegressor(alpha=0.5, tol=None, random_state=0)
    assert_allclose(clone(model).fit(store(X), y).coef_, expected, rtol=1e-9)
    for first in range(0, len(y), 1000):
        model.partial_fit(store(X[first : first + 1000]), y[first : first + 1000])
    assert_allclose(model.coef_, expected, atol=0.03)


def test_constant_steps_follow_scikit_learn_as_the_rate_changes(rng):
    X, y = problem(rng, 100, 3)
    weights = rng.uniform(0.5, 2, 100)
    options = {"learning_rate": "constant", "alpha": 0.1, "shuffle": False}
    ours, theirs = SGDRegressor(**options), linear_model.SGDRegressor(**options)
    for rate in [0.03, 0.01, 0.001]:
        for model in (ours, theirs):
            model.set_params(eta0=rate).partial_fit(X, y, weights)
        assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("category", [gm.ConvergenceWarning, exceptions.ConvergenceWarning])
def test_stopping_short_warns(rng, category):
    with pytest.warns(category):
        SGDRegressor(max_iter=1).fit(*problem(rng, 100, 3))


@KINDS
def test_in_a_pipeline_and_a_search(rng, kind):
    x = rng.uniform(-2, 2, (200, 1))
    y = x[:, 0] ** 3 + 0.1 * rng.standard_normal(200)
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), kind())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": [1, 2, 3]}).fit(x, y)
    assert search.best_params_ == {"polynomialfeatures__degree": 3}
    assert search.best_score_ > 0.99
    assert_array_equal(
        RFE(kind(), n_features_to_select=1).fit(x ** [1, 2, 3], y).support_, [0, 0, 1]
    )


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(0), SGDRegressor(penalty=None)])
def test_tables_keep_their_names_and_digits(table, model):
    i, flag = np.arange(8), np.array([0, 1, 1, 0, 0, 1, 1, 0])
    X = table({"stamp": 17 * 10**17 + 100 * i, "flag": flag.astype(float)})
    model = clone(model).fit(X, 1 + 2 * i + 5 * flag)
    assert_allclose(model.coef_, [0.02, 5])
    assert_allclose(model.predict(X), 1 + 2 * i + 5 * flag)
    assert model.result_.names[1:] == ("stamp", "flag")
    # scikit-learn 1.7 finds no names in a frame of Polars 2.
    if hasattr(linear_model.LinearRegression().fit(X, i), "feature_names_in_"):
        assert list(model.feature_names_in_) == ["stamp", "flag"]


def test_score_is_centred_without_an_intercept():
    X, y = [[1], [2], [3]], [11, 10, 12]
    theirs = linear_model.LinearRegression(fit_intercept=False).fit(X, y).score(X, y)
    assert LinearRegression(fit_intercept=False).fit(X, y).score(X, y) == pytest.approx(theirs)


@KINDS
def test_masked_values_are_missing(kind):
    X, y = np.arange(5.0)[:, None], np.ma.masked_less([1, 3, 5, 7, -999], 0)
    with pytest.raises(ValueError, match="missing"):
        kind().fit(X, y)
    model = kind(missing="drop").fit(X, y)
    assert_allclose(model.coef_, kind().fit(X[:4], y.data[:4]).coef_)
    assert np.isnan(model.predict([[np.nan]]))


@KINDS
def test_failures_change_nothing(rng, kind):
    X, y = problem(rng, 50, 3)
    model = kind().fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="missing"):
        model.fit(X[:, :2], y * np.nan)
    with pytest.raises(ValueError, match="missing"):
        model.partial_fit(X, y * np.nan)
    with pytest.raises(ValueError, match="fit_intercept was True"):
        model.set_params(fit_intercept=False).partial_fit(X, y)
    assert_array_equal(model.predict(X), before)


@KINDS
@STORAGE
def test_parameters_can_be_set(rng, kind, store):
    X, y = problem(rng, 50, 3)
    model, blank = kind().fit(X, y), kind()
    fitted = model.predict(X)
    model.coef_[0] = 0
    assert_allclose(model.predict(store(X)), fitted - X[:, 0] * model.result_.coef[0])
    for each in (model, blank):
        each.coef_, each.intercept_ = np.array([1, 2, 3]), 4
        assert_allclose(pickle.loads(pickle.dumps(each)).predict(store(X)), X @ [1, 2, 3] + 4)
        assert_allclose(each.fit(X, y).predict(X), fitted, atol=0.01)
        assert_array_equal(each.coef_, each.result_.coef)


@pytest.mark.parametrize("fitted", [True, False])
def test_sgd_goes_on_from_parameters_that_were_set(rng, fitted):
    X, y = problem(rng, 20, 3)
    options = {"learning_rate": "constant", "shuffle": False}
    ours, theirs = SGDRegressor(**options), linear_model.SGDRegressor(**options)
    for model in (ours, theirs):
        if fitted:
            model.partial_fit(X, y)
        model.coef_, model.intercept_ = np.array([1.0, 2, 3]), np.array([4.0])
    theirs.n_features_in_ = 3
    assert_allclose(ours.partial_fit(X, y).predict(X), theirs.partial_fit(X, y).predict(X))
    ours.coef_ = np.zeros(2)
    with pytest.raises(ValueError, match="2 coefficients for 3 columns"):
        ours.partial_fit(X, y)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Ridge, "alpha", -1),
        (Ridge, "alpha", [1, 2]),
        (SGDRegressor, "loss", "huber"),
        (SGDRegressor, "penalty", "l1"),
        (SGDRegressor, "learning_rate", "invscaling"),
        (SGDRegressor, "max_iter", 0),
    ],
)
def test_unsupported_values_are_named(rng, kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(*problem(rng, 10, 2))


@pytest.mark.parametrize("kind", [LinearRegression, Ridge, SGDRegressor])
@pytest.mark.parametrize("column", [pa.array, lambda values: pa.chunked_array(np.split(values, 2))])
def test_y_and_weights_may_be_arrow_columns(rng, kind, column):
    (X, y), weights = problem(rng, 100, 2), rng.uniform(1, 2, 100)
    model = kind(random_state=0) if kind is SGDRegressor else kind()
    expected = clone(model).fit(X, y, weights)
    assert_allclose(model.fit(X, column(y), column(weights)).coef_, expected.coef_)
    assert model.score(X, column(y)) == pytest.approx(expected.score(X, y))
