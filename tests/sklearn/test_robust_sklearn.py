"""RobustRegressor."""

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian as gm
from gramian.sklearn import RobustRegressor
from outliers import METHODS, clean, leverage


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@parametrize_with_checks([RobustRegressor(method) for method in METHODS])
def test_checks(estimator, check):
    check(estimator)


def test_it_is_fit_robust(rng):
    X, y, _ = clean(rng, 3000, 2)
    leverage(rng, X, y)
    options = {"threshold": 2.0, "h": 1800}
    model = RobustRegressor("lts", fit_intercept=False, random_state=7, **options).fit(X, y)
    fit = gm.fit_robust(X, y, "lts", intercept=False, seed=7, **options)
    np.testing.assert_array_equal(model.result_.raw_params, fit.raw_params)
    np.testing.assert_array_equal(model.predict(X), fit.predict(X))
    np.testing.assert_array_equal(model.inlier_mask_, fit.inliers)
    assert (model.intercept_, model.scale_) == (0, fit.scale)


def test_cross_validation_sees_the_noise_alone(rng):
    X, y, _ = clean(rng, 1000, 2)
    y[::10] += 1000
    model = RobustRegressor(random_state=np.random.RandomState(0))
    assert cross_val_score(model, X, y, scoring="neg_median_absolute_error").min() > -1
