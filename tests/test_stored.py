"""What users stored with a release opens in every later one. The fixtures are never remade."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gramian as gm

FIXTURES = Path(__file__).parent / "fixtures"
X = np.arange(40.0)
Y = 1 + 2 * X + np.sin(X)
TABLE = {"x": X, "y": Y, "side": np.tile(["left", "right"], 20)}

MODELS = {
    "fit": lambda: gm.fit(X, Y, weights=1 + X),
    "polyfit": lambda: gm.polyfit(X, Y, 2, cov="HC1"),
    "formula": lambda: gm.fit("y ~ center(x) + np.sqrt(x) + C(side)", TABLE),
    "robust": lambda: gm.fit_robust(X, Y, "huber"),
    "groups": lambda: gm.fit_groups(X, Y, by=TABLE["side"]),
    "sgd": lambda: gm.SGD(tol=1e-12).fit(X, Y),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_pickled_by_version_0_1(name):
    stored = pickle.loads((FIXTURES / "models-0.1.pickle").read_bytes())[name]
    fresh = MODELS[name]()
    assert stored.names == fresh.names
    np.testing.assert_allclose(stored.params, fresh.params, rtol=1e-6)
    if name != "sgd":
        np.testing.assert_allclose(stored.bse, fresh.bse, rtol=1e-6)
    if name != "groups":
        rows = TABLE if name == "formula" else X
        np.testing.assert_allclose(stored.predict(rows), fresh.predict(rows), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::gramian.RankWarning")
@pytest.mark.parametrize(("name", "ridge"), [("least norm", 0), ("ridge", 0.5)])
def test_a_fit_of_few_rows_pickled_by_version_0_1(name, ridge):
    stored = pickle.loads((FIXTURES / "few-rows-0.1.pickle").read_bytes())[name]
    wide = np.sin(np.arange(120.0) ** 2).reshape(6, 20)
    fresh = gm.fit(wide, np.cos(np.arange(6.0)), ridge=ridge)
    assert stored.rank == fresh.rank
    np.testing.assert_allclose(stored.params, fresh.params, rtol=1e-10)
    np.testing.assert_allclose(stored.predict(wide), fresh.predict(wide), rtol=1e-10)


def test_a_formula_state_of_version_1(tmp_path):
    data = tmp_path / "rows.csv"
    data.write_text("x,side\n3,right\n")
    state = FIXTURES / "formula-v1.gramian"
    command = [sys.executable, "-m", "gramian", "predict", state, data]
    predicted = float(subprocess.check_output(command, text=True).split()[-1])
    expected = gm.fit("y ~ np.sqrt(x) + C(side)", TABLE).predict({"x": [3], "side": ["right"]})
    assert predicted == pytest.approx(expected[0], rel=1e-12)


def test_a_state_of_version_1_keeps_the_correlations_of_its_many_targets(tmp_path):
    targets = np.sin(np.outer(X, np.arange(1, 52))) + X[:, None]
    stored = gm.Accumulator.load(FIXTURES / "targets-v1.gramian")
    stored.save(tmp_path / "again")
    again = gm.Accumulator.load(tmp_path / "again").fit()
    for fit in (stored.fit(), again, pickle.loads(pickle.dumps(again))):
        np.testing.assert_allclose(fit.corr, np.corrcoef(X, targets.T), rtol=1e-12)

    newer = gm.Accumulator()
    newer.update(X[:9], targets[:9])
    expected = gm.fit(np.r_[X, X[:9]], np.r_[targets, targets[:9]])
    merged = [stored + newer, newer + stored]
    stored.update(X[:9], targets[:9])
    for total in (*merged, stored):
        np.testing.assert_allclose(total.fit().params, expected.params, rtol=0, atol=1e-12)
        np.testing.assert_allclose(total.fit().bse, expected.bse, rtol=1e-11)
