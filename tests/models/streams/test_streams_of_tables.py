"""An Accumulator of a formula gives the fit of all its tables, and shares the command's files."""

import copy
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import gramian as gm
from gramian._cli import run
from gramian._models.streams import waiting_rows
from gramian._storage.container import Container
from tables import assert_same_fit

FORMULA = "y ~ x + C(city)"


@pytest.fixture
def data():
    """Later rows bring new cities, and the baseline comes last."""
    rng = np.random.default_rng(0)
    city = np.array(list("edcba"))[rng.integers(0, np.arange(600) // 120 + 1)]
    x, w = rng.standard_normal(600), rng.integers(1, 4, 600)
    y = 2 * x + (city == "b") + rng.standard_normal(600)
    return pd.DataFrame({"y": y, "x": x, "city": city, "w": w})


def pieces(data, size=50):
    return [data[start : start + size] for start in range(0, len(data), size)]


def fed(tables, formula=FORMULA, **options):
    accumulator = gm.Accumulator(formula, **options)
    for table in tables:
        accumulator.update(table)
    return accumulator


def test_new_levels_appear_as_in_statsmodels(data):
    accumulator = fed(pieces(data), weights="w")
    assert isinstance(accumulator, gm.Accumulator)
    assert accumulator.nobs == 600
    fit, expected = accumulator.fit(), smf.wls(FORMULA, data, weights=data.w).fit()
    for figure in "params", "bse":
        theirs = getattr(expected, figure)[list(fit.names)]
        np.testing.assert_allclose(getattr(fit, figure), theirs, rtol=1e-10)
    np.testing.assert_allclose(fit.predict(data), expected.predict(data), atol=1e-12)


@pytest.mark.parametrize(
    "formula", [FORMULA, "y ~ x * city", "y ~ .", "y + w ~ I(x**2) + city - 1"]
)
def test_the_containers_do_not_matter(formula, data, tmp_path):
    data.loc[[3, 250], "x"], data.loc[[7, 400], "city"] = np.nan, None
    a, b, c, d, e, f = pieces(data, 100)
    d.to_csv(tmp_path / "d.csv", index=False)
    e.to_parquet(tmp_path / "e.parquet")
    tables = [a[:0], a, pl.from_pandas(b), pa.table(c[c.columns[::-1]]), tmp_path / "d.csv"]
    accumulator = fed([*tables, str(tmp_path / "e.parquet"), f[:-2].to_dict("list")], formula)
    accumulator.add(f.iloc[-2])
    accumulator.add(f.iloc[-1].to_dict())
    assert_same_fit(accumulator.fit(), gm.fit(formula, data))


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.from_pandas])
@pytest.mark.parametrize("labels", ["str", "object", "category"])
def test_small_tables_that_wait(container, labels, data, monkeypatch):
    monkeypatch.setattr(waiting_rows, "_MOST_VALUES", 400)
    data.loc[[70, 250], "x"], data.loc[[71, 400], "city"] = np.nan, None
    data["city"] = data.city.astype(
        pd.CategoricalDtype(list("cabde")) if labels == "category" else labels
    )
    formula, tables = "y ~ x * city + C(w)", [container(piece) for piece in pieces(data, 20)]
    assert_same_fit(fed(tables, formula).fit(), gm.fit(formula, container(data)))


def test_rows_that_wait_are_copies_and_keep_their_rounding(data):
    accumulator = gm.Accumulator("y ~ x + z + C(w)")
    chunk = {name: np.empty(50, np.float32) for name in "xyz"} | {"w": np.empty(50, int)}
    for piece in pieces(data.assign(z=data.x * 1.1)):
        for name, values in chunk.items():
            values[:] = piece[name]
        accumulator.update(chunk)
    with pytest.warns(gm.RankWarning, match="'x', 'z'"):
        fit = accumulator.fit()
    np.testing.assert_allclose(fit.ssr, gm.fit("y ~ x + C(w)", data).ssr, rtol=1e-6)


def test_merges_leave_their_operands(data):
    parts = [fed([piece], weights="w", weight_kind="frequency") for piece in pieces(data, 200)]
    total = sum(parts) + gm.Accumulator(FORMULA, weight_kind="frequency")
    expected = gm.fit(FORMULA, data, weights="w", weight_kind="frequency", ridge=2.0)
    np.testing.assert_allclose(total.fit(ridge=2.0).params, expected.params, rtol=1e-10)
    assert [part.nobs for part in parts] == [piece.w.sum() for piece in pieces(data, 200)]


def test_threads_share_one(data):
    accumulator = gm.Accumulator(FORMULA)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(accumulator.update, pieces(data, 10)))
    assert_same_fit(accumulator.fit(), gm.fit(FORMULA, data))


@pytest.mark.parametrize("rows", [0, 200])
def test_copies_go_on_with_the_same_bits(rows, data, tmp_path):
    original = fed(pieces(data[:rows]), weights="w")
    original.save(path := tmp_path / "state.gm")
    copies = [gm.load(path), gm.Accumulator.load(path), copy.deepcopy(original)]
    copies += [copy.copy(original), pickle.loads(pickle.dumps(original))]
    expected = original.update(data[rows:]).fit()
    for each in copies:
        assert each.update(data[rows:]).fit().params.tolist() == expected.params.tolist()
    assert b"_models" not in pickle.dumps(original)


def test_python_and_the_command_share_states(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data[:200].to_csv("first.csv", index=False)
    assert run(["fit", "first.csv", FORMULA, "--save", "first.gm"]) == 0
    fed([data[200:400]]).save("second.gm")
    capsys.readouterr()
    assert run(["merge", "first.gm", "second.gm", "--json", "--save", "both.gm"]) == 0
    assert json.loads(capsys.readouterr().out)["nobs"] == 400
    assert_same_fit(gm.Accumulator.load("both.gm").update(data[400:]).fit(), gm.fit(FORMULA, data))
    assert_same_fit(gm.load("both.gm"), gm.fit(FORMULA, data[:400]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.inf}, "infinite"),
        ({"y": 1e200}, "too large"),
        ({"w": -1}, "negative"),
        ({"x": "text"}, "holds labels"),
        ({"city": None}, "missing"),
    ],
)
def test_a_failed_update_changes_nothing(change, message, data):
    accumulator = fed(pieces(data[:100]), weights="w", missing="raise")
    with pytest.raises((ValueError, TypeError), match=message):
        accumulator.update(data[100:120].assign(**change))
    assert_same_fit(accumulator.fit(), gm.fit(FORMULA, data[:100], weights="w"))


@pytest.mark.parametrize(
    ("term", "message"),
    [("center(x)", "state them"), ("I(x - x.mean())", "other rows"), ("lag(x)", "other rows")],
)
def test_a_term_that_needs_all_the_rows_takes_one_table(term, message, data):
    accumulator = fed([data[:300]], f"y ~ {term}")
    with pytest.raises(ValueError, match=message):
        accumulator.update(data[300:])
    assert_same_fit(accumulator.fit(), gm.fit(f"y ~ {term}", data[:300]))


def test_variables_are_those_where_the_formula_was_written(data):
    def made(k):
        return gm.Accumulator("y ~ I(x * k)")

    doubled = made(2).update(data[:300]).update(data[300:])
    np.testing.assert_allclose(doubled.fit().coef, gm.fit("y ~ x", data).coef / 2)
    with pytest.raises(ValueError, match="other values"):
        doubled + made(3).update(data)


def test_what_does_not_merge(data):
    for other, message in [
        (fed([data], "y ~ x"), "its formula is"),
        (gm.Accumulator("y ~ x"), "its formula is"),
        (fed([data], weights="w"), "column of weights"),
        (gm.Accumulator(), "has a formula"),
    ]:
        with pytest.raises(ValueError, match=message):
            fed([data]) + other
        with pytest.raises(ValueError, match=message):
            other + fed([data])


def test_an_empty_state_from_a_file_runs_no_code(data, tmp_path):
    gm.Accumulator(FORMULA).save(path := tmp_path / "state.gm")
    stored = Container.load(path)
    stored.state["formula"] = f"y ~ I(x + len([open({str(tmp_path / 'made')!r}, 'w')]))"
    stored.save(path)
    with pytest.raises(ValueError, match="cannot hold"):
        gm.load(path).update(data)
    assert not (tmp_path / "made").exists()


def test_a_saved_accumulator_of_format_3_goes_on():
    """It has the rows (x, y, city) of (0, 1, a), (1, 3, a) and (2, 7, b), and `where="x < 9"`."""
    accumulator = gm.load(Path(__file__).parents[2] / "fixtures" / "formula-accumulator-v3.gramian")
    accumulator.update({"x": [3, 4, 9], "y": [9, 6, 0], "city": ["b", "c", "a"]})
    np.testing.assert_allclose(accumulator.fit().params, [1, 2, 2, -3], rtol=1e-12)
