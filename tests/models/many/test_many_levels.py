"""A group or window that lacks a level of a category gets the single fit of its rows."""

import numpy as np
import pandas as pd
import pytest

import gramian as gm

DAYS = np.array(["a", "b", "c", "d"])
FORMULAS = [
    "y ~ x + C(day)",
    "y ~ 0 + x + day",
    "y ~ x * day",
    "y ~ x + x:day",
    "y ~ x:day",
    "y ~ 0 + day + shift + x",
    "y ~ day * shift",
    "y ~ shift + shift:day + x",
    "y + z ~ day",
]


def table(rng, days):
    rows = len(days)
    columns = dict(zip("xyz", rng.normal(size=(3, rows)), strict=True))
    return pd.DataFrame({**columns, "day": days, "shift": np.resize(["am", "pm"], rows)})


@pytest.fixture
def stores(rng):
    """A store for each set of days, and one that opens only in the afternoon."""
    kinds = ["abcd", "abd", "bcd", "cd", "a", "c"]
    parts = [table(rng, np.repeat(list(days), 8)).assign(store=days) for days in kinds]
    parts.append(table(rng, np.repeat(DAYS[1:], 8)).assign(store="pm", shift="pm"))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


def assert_single_fit(fits, which, single):
    assert fits.ok[which].all()
    assert np.all(fits.nobs[which] == single.nobs)
    for name in ("params", "bse"):
        expected = np.full_like(fits.params[which], np.nan)
        expected[..., [fits.names.index(term) for term in single.names]] = getattr(single, name)
        np.testing.assert_allclose(getattr(fits, name)[which], expected, rtol=1e-9)
    np.testing.assert_allclose(fits.rsquared[which], single.rsquared, atol=1e-12)


@pytest.mark.parametrize("formula", FORMULAS)
def test_groups(stores, formula):
    fits = gm.fit_groups(formula, stores, by="store")
    for k, store in enumerate(fits.keys):
        assert_single_fit(fits, k, gm.fit(formula, stores[stores.store == store]))


def test_a_level_is_lacking_if_none_of_its_rows_counts(stores):
    stores["w"] = np.where((stores.store == "abcd") & (stores.day == "a"), 0, 1 + stores.z**2)
    stores.loc[(stores.store == "bcd") & (stores.day != "d"), "x"] = np.nan
    fits = gm.fit_groups("y ~ x + day", stores, by="store", weights="w")
    for k, store in enumerate(fits.keys):
        single = gm.fit("y ~ x + day", stores[stores.store == store], weights="w")
        assert_single_fit(fits, k, single)


@pytest.mark.parametrize("formula", FORMULAS[:3])
@pytest.mark.parametrize("window", [25, None])
def test_windows(rng, formula, window):
    data = table(rng, np.repeat(list("cadbdca"), 10))
    fits = gm.fit_rolling(formula, data, window=window, stats=True)
    assert fits.ok[:24].any() == (window is None)
    for end in range(27, 71, 10):
        assert_single_fit(fits, end - 1, gm.fit(formula, data[end - (window or end) : end]))


def test_groups_with_fewer_rows_than_the_whole_data_has_levels(rng):
    data = table(rng, np.arange(1200) // 4).assign(store=np.arange(1200) // 8)
    fits = gm.fit_groups("y ~ x + C(day)", data, by="store")
    assert fits.ok.all()
    assert_single_fit(fits, 7, gm.fit("y ~ x + C(day)", data[data.store == 7]))
    assert not gm.fit_groups("y ~ x + C(day)", data, by="store", min_rows=9).ok.any()


def test_other_collinearity_still_gives_no_fit(stores):
    stores["x"] = stores.day.map({"a": 1, "b": 2, "c": 4, "d": 8})
    assert not gm.fit_groups("y ~ x + day", stores, by="store").ok.any()


@pytest.mark.parametrize(
    ("contrasts", "fitted"),
    [("Treatment('b')", {"abcd", "abd", "bcd", "pm"}), ("Sum", {"abcd"})],
)
def test_chosen_contrasts_keep_their_meaning(stores, contrasts, fitted):
    formula = f"y ~ x + C(day, {contrasts})"
    fits = gm.fit_groups(formula, stores, by="store")
    assert set(fits.keys[fits.ok]) == fitted
    for k in np.flatnonzero(fits.ok):
        assert_single_fit(fits, k, gm.fit(formula, stores[stores.store == fits.keys[k]]))
