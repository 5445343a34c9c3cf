"""Text that is valid as a formula, but was meant as arithmetic, and the spellings of a column."""

import re

import numpy as np
import pytest

import gramian as gm
from tables import assert_same_fit, sales


@pytest.fixture
def data(rng):
    return sales(rng, 60)[["y", "a", "b", "w", "city"]]


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ a + a^2", "I(a**2)"),
        ("y ~ a**3", "I(a**3)"),
        ("y ~ b + np.log(b)**2", "I(np.log(b)**2)"),
        ("y ~ (a:b)**2", "I((a * b)**2)"),
        ("y ~ city:a^2", "I(a**2)"),
        ("y ~ b**0.5", "inside I()"),
        ("y ~ a + a:a", "I(a**2)"),
        ("y ~ a * Q('a')", "I(a**2)"),
        ("y - b ~ a", "I(y - b)"),
        ("y / b ~ a", "I(y / b)"),
        ("y * b ~ a", "I(y * b)"),
        ("y^2 ~ a", "I(y**2)"),
        ("-y ~ a", "I(-y)"),
        ("y - 1 ~ a", "I(y - 1)"),
        ("y + 1 ~ a", "constant"),
        ("y ~ a + y", "its response, y,"),
        ("y ~ a * `y`", "its response, y,"),
        ("y + b ~ a + Q('b')", "its response, b,"),
        ("np.log(b) ~ a + np.log( b )", "its response, np.log(b),"),
        ("y ~ . - cty", "did you mean 'city'"),
        ("y ~ . - C(city)", "removes C(city)"),
        ("y ~ a - b", "I(... - b)"),
        ("y ~ -a", "removes a"),
        ("y ~ a - y", "removes y"),
        ("y ~ a - 2", "removes 2"),
        ("y ~ b:(a - 1)", "removes 1"),
        ("y ~ (a - b)**2", "removes b"),
        ("y ~ a + 2", "constant"),
        ("y ~ 1 / a", "constant"),
        ("y ~ a > 0", "inside I()"),
        ("y ~ np.exp(a).diff()", "inside I()"),
        ("y ~ a.groupby(city).shift(1)", "inside I()"),
        ("y ~ np.exp(a).values", "inside I()"),
        ("y ~ a.values", "I(a.values)"),
    ],
)
def test_an_error_gives_the_spelling_meant(formula, advice, data):
    with pytest.raises(ValueError, match=re.escape(advice)):
        gm.fit(formula, data)


@pytest.mark.parametrize(
    ("formula", "plain"),
    [
        ("y ~ (a + b)**2", "y ~ a + b + a:b"),
        ("y ~ (a + b)^1", "y ~ a + b"),
        ("y ~ a * b - b:a", "y ~ a + b"),
        ("y ~ . - w - y - city", "y ~ a + b"),
        ("y ~ . - Q('b') - `city`", "y ~ a"),
        ("y ~ (. - city)**2", "y ~ a * b"),
        ("y ~ 0 + a - 1", "y ~ a - 1"),
        ("y ~ a - 1 + 1", "y ~ a"),
    ],
)
def test_operations_on_terms(formula, plain, data):
    assert_same_fit(gm.fit(formula, data, weights="w"), gm.fit(plain, data, weights="w"))


def test_brackets_in_strings(data):
    data["band"] = np.where(data.a > 0, "[0, 9)", "(-9, 0)")
    fit = gm.fit('y ~ C(band, Treatment("[0, 9)"))', data)
    assert fit.names[1] == "C(band, Treatment('[0, 9)'))[T.(-9, 0)]"


def test_a_sum_too_long_for_recursion(rng):
    data = {f"x{k}": rng.normal(size=3) for k in range(1201)}
    fit = gm.fit("x0 ~ " + " + ".join(list(data)[1:]), data, ridge=1)
    assert fit.names[1:] == tuple(data)[1:]


def test_one_column_of_a_file_never_stands_for_two(tmp_path, rng):
    data = {name: rng.normal(size=9) for name in ("y", "t", "T")}
    path = tmp_path / "new.csv"
    path.write_text("y,t\n1,2\n2,5\n4,6\n")
    for formula in "y ~ t + T", "y ~ t + np.exp(T)", "t ~ T":
        with pytest.raises(ValueError, match="no column 'T'"):
            gm.fit(formula, data).predict(path)
        with pytest.raises(ValueError, match="both 't' and 'T'"):
            gm.fit(formula, path)
    assert len(gm.fit("y ~ T", data).predict(path)) == 3
