"""A wide estimator is pickled without its sums."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from gramian.sklearn import Ridge

KEYS = (np.arange(2000) % 400)[:, None]
Y = np.random.default_rng(0).normal(size=2000)


def again(model):
    return pickle.loads(pickle.dumps(model))


def test_a_wide_pipeline_is_within_ten_times_of_scikit_learns():
    ours, theirs = (
        make_pipeline(OneHotEncoder(), model).fit(KEYS, Y)
        for model in (Ridge(), linear_model.Ridge())
    )
    assert len(pickle.dumps(ours)) < 10 * len(pickle.dumps(theirs))
    assert_array_equal(again(again(ours)).predict(KEYS), ours.predict(KEYS))
    assert_array_equal(again(ours)[-1].coef_, ours[-1].coef_)


def test_the_sums_are_kept_for_copies_for_streams_and_on_request():
    X = OneHotEncoder().fit_transform(KEYS)
    model = Ridge().fit(X, Y)
    with pytest.raises(ValueError, match="keep_sums"):
        again(model).partial_fit(X, Y)
    kept = [copy.deepcopy(model), again(Ridge().partial_fit(X, Y))]
    model.keep_sums = True
    for each in (*kept, again(model)):
        assert each.partial_fit(X, Y).result_.nobs == 4000
    assert model.result_.nobs == 2000
