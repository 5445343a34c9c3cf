"""The penalised estimators, against scikit-learn's at a tight tolerance."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian as gm
from gramian import sklearn as ours

TIGHT = {"tol": 1e-13, "max_iter": 100_000}
ALPHAS = np.geomspace(1e-3, 1e6, 10)


def problem(rng, rows=60, columns=6, targets=()):
    X = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) / 2 + 1
    return X, X[:, :3] @ rng.normal(size=(3, *targets)) + rng.normal(size=(rows, *targets))


def assert_alike(name, options, X, y, weights=None):
    mine, theirs = (getattr(x, name)(**options).fit(X, y, weights) for x in (ours, linear_model))
    for attribute in vars(theirs).keys() - {"n_iter_", "dual_gap_", "solver_"}:
        if attribute.endswith("_"):
            found, expected = getattr(mine, attribute), getattr(theirs, attribute)
            assert np.shape(found) == np.shape(expected), attribute
            assert_allclose(found, expected, 1e-6, 1e-8, err_msg=attribute)
    assert_allclose(mine.predict(X), theirs.predict(X), atol=1e-6)


@parametrize_with_checks(
    [
        ours.Lasso(),
        ours.ElasticNet(),
        ours.LassoCV(alphas=5),
        ours.ElasticNetCV(alphas=5),
        ours.RidgeCV(),
    ]
)
def test_penalised_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
def test_one_alpha(rng, name, options, targets):
    X, y = problem(rng, targets=targets)
    assert_alike(name, {"alpha": 0.1, **options, **TIGHT}, X, y, rng.random(60))


@pytest.mark.parametrize(
    "cv",
    [
        None,
        KFold(3, shuffle=True, random_state=0),
        TimeSeriesSplit(3),
        ShuffleSplit(2, random_state=0),
    ],
)
def test_chosen_alpha(rng, cv):
    X, y = problem(rng, 62)
    options = {"cv": cv, "alphas": 8, **TIGHT}
    assert_alike("LassoCV", options | {"positive": True}, sp.csc_array(X), -y)
    assert_alike("ElasticNetCV", options | {"l1_ratio": [0.2, 0.9]}, X, y, rng.random(62))
    assert_alike("ElasticNetCV", options | {"alphas": [0.01, 1, 0.1]}, X, y)
    for scoring in (None, "neg_mean_squared_error", "neg_mean_absolute_error"):
        options = {"alphas": [0.1, 5], "cv": cv or 4, "scoring": scoring}
        assert_alike("RidgeCV", options, X, np.c_[y, y**2], rng.random(62))


@pytest.mark.parametrize("shape", [(60, 6), (12, 30)])
@pytest.mark.parametrize("targets", [(), (3,)])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"scoring": "r2"}, {"alpha_per_target": True}]
)
def test_leave_one_out(rng, shape, targets, options):
    X, y = problem(rng, *shape, targets)
    options = {"alphas": ALPHAS, "store_cv_results": True, **options}
    assert_alike("RidgeCV", options, X, y, rng.uniform(0.5, 2, len(y)))


AWKWARD = {
    "units": lambda X: (X[:, :4] + 1e3) * [1e8, 1, 1e-3, 1e4],
    "levels of one row": lambda X: np.c_[X[:, :4], np.eye(25)[:, :2] * [1e8, 1e3]],
    "wide, in mixed units": lambda X: X * np.r_[np.ones(39), 1e9],
    "wide, with repeated rows": lambda X: 1e5 * X[np.arange(25) // 2],
}


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_keeps_its_digits(rng, kind, intercept):
    X, y = problem(rng, 25, 40)
    X, weights, ridges = AWKWARD[kind](X), rng.uniform(0.5, 2, 25), [1e-6, 1e3]
    model = ours.RidgeCV(ridges, fit_intercept=intercept)
    score = model.fit(X, y, weights).best_score_
    found = model.set_params(store_cv_results=True).fit(X, y, weights).cv_results_
    assert_allclose(-score, found.mean(axis=0).min())
    for row, others in enumerate(~np.eye(25, dtype=bool)):
        options = {"weights": weights * others, "intercept": intercept}
        errors = [gm.fit(X, y, ridge=ridge, **options).residuals(X, y)[row] for ridge in ridges]
        assert_allclose(found[row], weights[row] * np.square(errors), rtol=1e-6)


@pytest.mark.parametrize("columns", [6, 30])
@pytest.mark.parametrize("scoring", [None, "r2"])
def test_a_dropped_row_is_not_scored(rng, columns, scoring):
    X, y = problem(rng, 20, columns)
    X[0, 1] = y[1] = np.nan
    model = ours.RidgeCV(scoring=scoring, missing="drop")
    assert_allclose(model.fit(X, y).best_score_, model.fit(X[2:], y[2:]).best_score_)


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_absolute_error"])
def test_a_dropped_row_is_in_no_split(rng, scoring):
    X, y = problem(rng, 30, 6)
    options = {"alphas": [1e3, 1, 30], "scoring": scoring}
    folds = PredefinedSplit(np.arange(2, 30) // 10)
    expected = linear_model.RidgeCV(cv=folds, **options).fit(X[2:], y[2:])
    X[0, 1] = y[1] = np.nan
    model = ours.RidgeCV(cv=3, missing="drop", **options).fit(X, y)
    assert_allclose([model.alpha_, model.best_score_], [expected.alpha_, expected.best_score_])


def test_the_closed_forms_take_scikit_learns_arguments(rng):
    X, y = problem(rng)
    assert_alike("LinearRegression", {"positive": True, "tol": 1e-3}, X, y)
    assert_allclose(
        *(x.Lasso(**TIGHT).fit(X, y, check_input=True).coef_ for x in (ours, linear_model))
    )
    options = {"positive": True, "solver": "lbfgs", "max_iter": 1000, "tol": 1e-14}
    assert_allclose(*(x.Ridge(**options).fit(X, y).coef_ for x in (ours, linear_model)), atol=1e-6)


def test_only_a_one_hot_encoding_is_collinear_without_a_warning(rng):
    towns = pd.DataFrame(rng.choice(list("abc"), (60, 2)))
    X, y = problem(rng)
    assert make_pipeline(OneHotEncoder(), ours.LinearRegression()).fit(towns, y)[-1].rank_ == 4
    for sparse, output in [(True, "default"), (False, "default"), (False, "pandas")]:
        steps = OneHotEncoder(sparse_output=sparse), StandardScaler(with_mean=not sparse)
        scaled = make_pipeline(*steps, ours.LinearRegression()).set_output(transform=output)
        assert scaled.fit(towns, y)[-1].rank_ == 4
    for extra in (X[:, 0], np.full(60, 0.5)):
        with pytest.warns(gm.RankWarning):
            ours.LinearRegression().fit(np.c_[X, extra], y)
