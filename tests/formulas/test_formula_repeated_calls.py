"""A formula is compiled once for each text and set of columns. No fit may notice."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramian as gm
from gramian._files.source import Files
from tables import assert_same_fit, sales


def slope(x, y):
    return np.polyfit(x, y, 1)[0]


def test_each_fit_sees_the_variables_of_its_moment(rng):
    data = sales(rng)
    fits = {}
    for power in (2, 3, 2.5, 2):
        fits[power] = gm.fit("y ~ I(b**power)", data)
    for stated, fit in fits.items():
        assert fit.coef[0] == pytest.approx(slope(data.b**stated, data.y))
        assert fit.predict([2.0])[0] == pytest.approx(fit.intercept + fit.coef[0] * 2**stated)


def test_a_variable_that_comes_to_hide_a_function(rng):
    data = sales(rng)

    def with_own():
        log = np.sqrt  # noqa: F841
        return gm.fit("y ~ log(b)", data)

    for _ in range(2):
        assert gm.fit("y ~ log(b)", data).coef[0] == pytest.approx(slope(np.log(data.b), data.y))
        assert with_own().coef[0] == pytest.approx(slope(np.sqrt(data.b), data.y))


def test_a_list_that_changes_in_place(rng):
    data, chosen = sales(rng), ["Oslo"]
    for _ in range(2):
        fit = gm.fit("y ~ I(city.isin(chosen))", data)
        assert fit.coef[0] == pytest.approx(slope(1.0 * data.city.isin(chosen), data.y))
        chosen.append("Lima")


def test_a_variable_that_comes_to_be_a_column(rng):
    data, k = sales(rng), 3
    assert gm.fit("y ~ I(a * k)", data).coef[0] == pytest.approx(slope(data.a * k, data.y))
    fit = gm.fit("y ~ I(a * k)", data.assign(k=data.b))
    assert fit.coef[0] == pytest.approx(slope(data.a * data.b, data.y))


def test_columns_of_the_same_names_and_other_kinds(rng):
    data = sales(rng)[["y", "a"]]
    days = pd.to_timedelta(np.arange(len(data)), "D")
    assert gm.fit("y ~ a", data).names == ("Intercept", "a")
    timed = gm.fit("y ~ a", data.assign(a=days))
    with pytest.raises(TypeError, match="held durations"):
        timed.predict(data)
    labels = data.assign(a=np.where(data.a > 0, "up", "down"))
    assert gm.fit("y ~ a", labels).names == ("Intercept", "a[T.up]")


@pytest.mark.parametrize("term", ["scale(a)", "poly(a, 2)", "bs(a, df=4)", "I(a - a.mean())"])
def test_what_one_fit_learns_stays_its_own(rng, term):
    first, second = sales(rng), sales(rng).assign(a=lambda data: 5 + 3 * data.a)
    fit = gm.fit(f"y ~ {term}", first)
    before = fit.predict(first)
    other = gm.fit(f"y ~ {term}", second)
    np.testing.assert_array_equal(fit.predict(first), before)
    assert_same_fit(other, gm.fit(f"y ~  {term}", second), rtol=0)


def test_threads_that_fit_one_formula(rng):
    def job(data, power):
        return gm.fit("y ~ scale(a) + I(b**power) + a:b", data).params

    tables = [sales(rng, 50).assign(a=lambda data, k=k: data.a + k) for k in range(4)] * 20
    powers = [2, 3] * 40
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(job, tables, powers))
    np.testing.assert_array_equal(together, list(map(job, tables, powers)))


def test_neither_data_nor_a_function_is_kept_alive(rng):
    def job():
        data = sales(rng)
        shifted = np.vectorize(lambda x: x + len(data))
        gm.fit("y ~ shifted(a) + center(b)", data)
        return weakref.ref(data), weakref.ref(shifted)

    references = job()
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_pickle_holds_nothing_of_other_fits(rng):
    data = sales(rng)
    first = pickle.dumps(gm.fit("y ~ center(a) + city", data))
    gm.fit("y ~ center(a) + city", data.assign(city=data.kind))
    again = pickle.dumps(gm.fit("y ~ center(a) + city", data))
    assert b"farm" not in again
    assert_same_fit(pickle.loads(first), pickle.loads(again), rtol=0)


def test_transforms_share_their_passes(rng, tmp_path, monkeypatch):
    data, passes = sales(rng), []
    data.to_csv(tmp_path / "rows.csv", index=False)
    frames = Files._frames
    monkeypatch.setattr(Files, "_frames", lambda *given: passes.append(1) or frames(*given))
    formula = "y ~ scale(a) + center(b) + standardize(w) + center(scale(n)**2)"
    assert_same_fit(gm.fit(formula, tmp_path / "rows.csv"), gm.fit(formula, data))
    assert len(passes) == 3


@pytest.mark.usefixtures("long_floats")
def test_scale_of_integers_past_2_to_the_53():
    steps = np.arange(8)
    fit = gm.fit("y ~ scale(x)", {"x": 1_700_000_000_000_000_001 + 100 * steps, "y": 2.0 * steps})
    assert fit.coef[0] == pytest.approx(2 * steps.std(ddof=1), rel=1e-12)


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_scale_of_values_whose_squares_are_out_of_range(rng, size):
    with pytest.raises(ValueError, match="too large or too small"):
        gm.fit("y ~ scale(x)", {"x": size * rng.normal(size=9), "y": rng.normal(size=9)})


@pytest.mark.parametrize("term", ["I(a**0 + b)", "I(1**a + b)", "np.fmax(a, b)", "I(-a * 0 + b)"])
def test_a_missing_operand_drops_its_row_whatever_the_code(rng, term):
    data = sales(rng).assign(a=lambda data: data.a.mask(data.index < 7))
    assert gm.fit(f"y ~ {term}", data).n_dropped == 7


@pytest.mark.parametrize("library", [pd, pl])
def test_a_key_that_is_also_a_number_keeps_its_name(rng, library):
    data = library.DataFrame({"y": rng.normal(size=40), "a": rng.normal(size=40), "g": [1, 2] * 20})
    assert gm.fit_groups("y ~ a:g", data, by="g").to_frame().index.names[0] == "g"
