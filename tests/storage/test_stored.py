"""Files of format version 1 open in every release. The fixtures are never remade."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from stored_models import FIXTURES, run_command

X = np.arange(40.0)
Y = 1 + 2 * X + np.sin(X)
TABLE = {"x": X, "y": Y, "side": np.tile(["left", "right"], 20)}


def test_a_formula_state_of_version_1(tmp_path):
    data = tmp_path / "rows.csv"
    data.write_text("x,side\n3,right\n")
    state = FIXTURES / "formula-v1.gramian"
    predicted = float(run_command("predict", state, data).split()[-1])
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


def test_a_state_of_version_1_with_splines(tmp_path):
    rows = np.arange(400)
    table = pd.DataFrame({name: np.sin(rows**2 * (1.0 + k)) for k, name in enumerate("yabc")})
    formula = (
        "y ~ bs(a, df=5) + cr(b, df=3, constraints='center') + cc(c, df=3, constraints='center')"
    )
    table.to_csv(tmp_path / "rows.csv", index=False)
    output = run_command("predict", FIXTURES / "splines-v1.gramian", tmp_path / "rows.csv")
    predicted = np.array(output.split()[1:], float)
    np.testing.assert_allclose(predicted, gm.fit(formula, table).predict(table), atol=1e-12)
