"""Wide streams that are saved or copied, with and without the rows that they hold."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import gramian as gm
from gramian.sklearn import SGDRegressor
from stored_models import FIXTURES

ROWS, COLUMNS = 1500, 300


def problem(rng, draw="standard_cauchy", rows=ROWS):
    X = sp.random_array(
        (rows, COLUMNS), density=10 / COLUMNS, rng=rng, data_sampler=getattr(rng, draw)
    ).tocsr()
    return X, X @ rng.standard_normal(COLUMNS) + 0.1 * rng.standard_normal(rows)


def stream(sgd, X, y, between=lambda sgd: sgd, size=50):
    for first in range(0, len(y), size):
        sgd = between(sgd.update(X[first : first + size], y[first : first + size]))
    return sgd


def reloaded(sgd):
    return pickle.loads(pickle.dumps(sgd))


def loss_over_least(sgd, X, y):
    return np.sum(sgd.residuals(X, y) ** 2) / gm.fit(X, y).ssr


@pytest.mark.parametrize("way", ["pickle", "file", "copy", "deepcopy"])
@pytest.mark.parametrize("fitted_rows", [0, 700])
@pytest.mark.filterwarnings("ignore:SGD stopped", "ignore::gramian.RankWarning")
def test_a_stream_that_keeps_its_rows_resumes_exactly(rng, tmp_path, way, fitted_rows):
    def through_file(sgd):
        sgd.save(tmp_path / "model")
        return gm.load(tmp_path / "model")

    def start():
        sgd = gm.SGD(keep_rows=way in ("pickle", "file") or None)
        return sgd.fit(X[:fitted_rows], y[:fitted_rows]) if fitted_rows else sgd

    X, y = problem(rng)
    ways = {"pickle": reloaded, "file": through_file, "copy": copy.copy, "deepcopy": copy.deepcopy}
    resumed = stream(start(), X[fitted_rows:], y[fitted_rows:], ways[way])
    whole = stream(start(), X[fitted_rows:], y[fitted_rows:])
    assert_array_equal(resumed.params, whole.params)
    assert_array_equal(resumed.history, whole.history)
    assert loss_over_least(resumed, X, y) < 1.5


def test_a_folded_window_resumes_exactly(rng):
    X = rng.standard_normal((24_000, 260)) / rng.standard_normal((24_000, 1))
    y = X.sum(axis=1) + rng.standard_normal(24_000)
    resumed = stream(gm.SGD(keep_rows=True), X, y, reloaded, 4000)
    assert resumed._state()["ledger"]["window_trust"] == 1
    assert_array_equal(resumed.params, stream(gm.SGD(), X, y, size=4000).params)


def test_a_copy_shares_no_rows(rng):
    X, y = problem(rng)
    sgd = stream(gm.SGD(), X[:500], y[:500])
    stream(copy.copy(sgd), X[500:], -y[500:])
    assert_array_equal(stream(sgd, X[500:], y[500:]).params, stream(gm.SGD(), X, y).params)


@pytest.mark.parametrize("cut", [150, 900])
def test_by_default_no_row_is_stored_and_going_on_warns_once(rng, cut):
    X, y = problem(rng, "standard_normal")
    kept = stream(gm.SGD(), X[:cut], y[:cut])
    stored = pickle.dumps(kept)
    assert len(stored) < 200 * COLUMNS
    assert not any(value.tobytes() in stored for value in y[:cut])
    with pytest.warns(gm.ConvergenceWarning, match="keep_rows") as caught:
        saved = stream(reloaded(pickle.loads(stored)), X[cut:], y[cut:])
    assert len(caught) == 1
    assert loss_over_least(saved, X, y) < 1.5
    assert_array_equal(stream(kept, X[cut:], y[cut:]).params, stream(gm.SGD(), X, y).params)


def test_the_warning_as_an_error_changes_nothing(rng):
    X, y = problem(rng)
    sgd = reloaded(stream(gm.SGD(), X, y))
    before = pickle.dumps(sgd)
    with pytest.raises(gm.ConvergenceWarning):
        sgd.update(X, y)
    assert pickle.dumps(sgd) == before
    assert sgd.fit(*problem(rng, "standard_normal")).update(X, y).nobs == 2 * ROWS


def test_a_long_stream_that_never_keeps_its_rows(rng):
    X, y = problem(rng, "standard_normal", 9000)
    assert loss_over_least(stream(gm.SGD(keep_rows=False), X, y, reloaded), X, y) < 1.5


def test_an_estimator_keeps_its_rows_through_its_result(rng):
    X, y = problem(rng)
    whole = SGDRegressor(random_state=0).partial_fit(X[:500], y[:500])
    copied = copy.deepcopy(whole)
    whole.result_.keep_rows = True
    for twin in (reloaded(whole), copied):
        twin.partial_fit(X[500:], y[500:])
        assert_array_equal(twin.coef_, copy.deepcopy(whole).partial_fit(X[500:], y[500:]).coef_)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("window_indices", lambda values: values + COLUMNS, "out of range"),
        ("window_indices", lambda values: values * np.nan, "out of range"),
        ("window_lengths", lambda values: values + 1, "do not agree"),
        ("window_weights", lambda values: values[1:], "do not agree"),
        ("window_values", lambda values: values[1:], "wrong size"),
        ("window_trust", lambda _: 1.0, "do not agree"),
    ],
)
def test_a_damaged_window_is_refused(rng, name, spoil, message):
    state = gm.SGD(keep_rows=True).update(*problem(rng))._state()
    state["ledger"][name] = spoil(state["ledger"][name])
    with pytest.raises(ValueError, match=message):
        gm.SGD._from_state(state)


def test_keep_rows_is_a_flag():
    with pytest.raises((TypeError, ValueError), match="keep_rows"):
        gm.SGD(keep_rows="yes")
    with pytest.raises((TypeError, ValueError), match="keep_rows"):
        gm.SGD().keep_rows = "no"


def test_a_model_stored_without_a_census_counts_its_columns_again(rng):
    X, y = problem(rng, "standard_normal")
    state = stream(gm.SGD(), X[:200], y[:200], size=1)._state()
    totals = {
        name: state["ledger"].pop(f"rest_{name}") for name in ("columns", "entries", "capped")
    }
    ledger = gm.SGD._from_state(state)._state()["ledger"]
    assert totals["columns"] > 200
    assert {name: ledger[f"rest_{name}"] for name in totals} == totals


def fixed_problem():
    rows = np.arange(2400)
    places = rows.repeat(3), (np.arange(7200) ** 2 * 2654435761 >> 12) % 263
    X = sp.csr_array((1 / np.tan(np.arange(1.0, 7201) ** 2), places))
    return X, X @ np.sin(np.arange(263)) + 0.1 * np.sin(5.0 * rows**2)


def test_a_checkpoint_of_format_3_goes_on_with_its_rows():
    """The file is of `gm.SGD(keep_rows=True)`, after one update by the first 300 rows."""
    X, y = fixed_problem()
    sgd = gm.load(FIXTURES / "sgd-rows-v3.gramian")
    assert (sgd.nobs, sgd.keep_rows) == (300, True)
    assert sgd.history[0] == pytest.approx(np.mean(sgd.residuals(X[:300], y[:300]) ** 2))
    assert loss_over_least(stream(sgd, X[300:], y[300:]), X, y) < 1.5
