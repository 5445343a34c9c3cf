"""Python and the command read each other's files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from gramian import _cli

RNG = np.random.default_rng(5)
DATA = pd.DataFrame({"x": RNG.normal(size=300), "shop": np.arange(300) % 40})
DATA["firm"], DATA["y"] = RNG.integers(60, size=300), DATA.x + DATA.shop / 9 + RNG.normal(size=300)
FORMULA = "y ~ x + C(shop)"


@pytest.fixture
def rows(tmp_path):
    DATA.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def run_command(*arguments):
    assert _cli.run(list(map(str, arguments))) == 0


def predicted(model, *arguments):
    run_command("predict", model, *arguments, "--output", model.with_suffix(".csv"))
    return pd.read_csv(model.with_suffix(".csv")).predicted_y


@pytest.mark.parametrize(
    ("options", "make"),
    [
        (["--cov", "HC3"], lambda: gm.fit(FORMULA, DATA, cov="HC3")),
        (["--cluster", "firm"], lambda: gm.fit(FORMULA, DATA, cov="cluster", cluster="firm")),
        (["--robust", "huber"], lambda: gm.fit_robust(FORMULA, DATA, method="huber")),
    ],
)
def test_python_gets_the_covariance_that_the_command_saved(rows, tmp_path, options, make):
    run_command("fit", rows, FORMULA, *options, "--save", tmp_path / "model")
    loaded, expected = gm.load(tmp_path / "model"), make()
    assert_allclose(loaded.cov_params(), expected.cov_params(), rtol=1e-7, atol=1e-12)
    assert loaded.f_test("C(shop)").pvalue == pytest.approx(expected.f_test("C(shop)").pvalue)


def test_the_first_stage_keeps_its_covariance_too(rows, tmp_path):
    formula = "y ~ x | shop ~ firm + I(shop ** 2)"
    run_command("fit", rows, formula, "--cov", "HC1", "--save", tmp_path / "model")
    loaded, expected = gm.load(tmp_path / "model"), gm.fit(formula, DATA, cov="HC1")
    assert_allclose(loaded.first_stage.bse, expected.first_stage.bse)
    assert_allclose(loaded.overidentification.statistic, expected.overidentification.statistic)


def test_the_command_predicts_with_any_model_of_pythons(rows, tmp_path):
    X, fit = DATA[["shop", "x"]], gm.fit(FORMULA, DATA, cov="HC1")
    models = [fit, fit.compact(), gm.fit_robust(FORMULA, DATA), gm.fit(X, DATA.y)]
    for model in (*models, gm.SGD().fit(X, DATA.y), gm.polyfit(DATA.x, DATA.y, 2)):
        model.save(tmp_path / "model")
        assert_allclose(predicted(tmp_path / "model", rows), model.predict(DATA))


@pytest.mark.parametrize("unseen", ["nan", "average"])
def test_new_levels(rows, tmp_path, unseen):
    fit = gm.fit(FORMULA, DATA[DATA.shop != 7])
    fit.save(tmp_path / "model")
    values = predicted(tmp_path / "model", rows, "--unseen", unseen, "--keep", "shop")
    assert_allclose(values, fit.predict(DATA, unseen=unseen))


def test_the_command_finds_the_keys_of_a_fit_of_arrays(rows, tmp_path):
    keys = DATA[["shop", "firm"]]
    fit = gm.fit(DATA[["x"]], DATA.y, absorb=keys)
    for model in fit, fit.compact():
        model.save(tmp_path / "model")
        assert_allclose(predicted(tmp_path / "model", rows), fit.predict(DATA, absorb=keys))


@pytest.mark.parametrize("formula", ["y ~ x | firm", "y ~ 1 | firm | x ~ shop"])
def test_states_with_one_effect_merge(rows, tmp_path, formula):
    first, second, both = (tmp_path / name for name in ("first", "second", "both"))
    run_command("fit", rows, formula, "--where", "shop < 9", "--save", first)
    run_command("fit", rows, formula, "--where", "shop >= 9", "--save", second)
    run_command("merge", first, second, "--save", both)
    expected = gm.fit(formula, DATA)
    assert_allclose(gm.load(both).bse, expected.bse)
    assert_allclose(predicted(both, rows), expected.predict(DATA))


def test_other_fits_with_effects_predict_and_do_not_merge(rows, tmp_path, capsys):
    model, expected = tmp_path / "model", gm.fit("y ~ x | firm", DATA, cluster="shop")
    run_command("fit", rows, "y ~ x | firm", "--cluster", "shop", "--save", model)
    assert_allclose(gm.load(model).bse, expected.bse)
    assert_allclose(predicted(model, rows), expected.predict(DATA))
    assert _cli.run(["merge", str(model)]) == 1
    assert "errors are classical" in capsys.readouterr().err
