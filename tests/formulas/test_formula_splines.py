"""Splines, held to formulaic's columns and states."""

import numpy as np
import pytest
from formulaic.transforms import TRANSFORMS

import gramian as gm
from gramian._formulas.splines import SPLINES

BOUNDS = {"lower_bound": 1, "upper_bound": 8.5}
CALLS = [
    *(("bs", {"df": 6, "degree": degree}) for degree in (0, 1, 2, 3, 5)),
    ("bs", {}),
    ("bs", {"df": 12, "include_intercept": True}),
    ("bs", {"knots": [2, 2, 7.5]}),
    *((name, {"df": df}) for name in ("cr", "cs", "cc") for df in (3, 7)),
    ("cc", {"df": 2}),
    *((name, {"df": df, "constraints": "center"}) for name in ("cr", "cc") for df in (2, 4)),
    ("cr", {"knots": [6, 2], "constraints": [[1, 2, 3, 4], [0, 1, 0, 0]]}),
    *(
        (name, {"df": 5, "extrapolation": rule, **BOUNDS})
        for name in ("bs", "cr", "cc")
        for rule in ("clip", "na", "zero", "extend")
    ),
    *(
        ("cr", {"df": 3, "constraints": "center", "extrapolation": rule, **BOUNDS})
        for rule in ("clip", "zero", "extend")
    ),
]


@pytest.mark.parametrize(("name", "keywords"), CALLS, ids=str)
@pytest.mark.parametrize("tied", [False, True])
def test_as_formulaic(rng, simd, name, keywords, tied):
    x = rng.uniform(0, 10, 1061)
    x = np.round(1.7 * x - 3).clip(0, 10) if tied else x  # Knots then fall on the bounds.
    ours, theirs = {}, {}
    for rows in (x, x[:3]):
        found = SPLINES[name](rows, **keywords, _state=ours)
        expected = TRANSFORMS[name](rows, **keywords, _state=theirs)
        assert list(found) == list(expected)
        for field, column in found.items():
            np.testing.assert_allclose(column, expected[field], rtol=1e-12, atol=1e-13)
            assert name != "bs" or np.array_equal(column == 0, expected[field] == 0)
    if theirs.get("constraints") is not None:
        np.testing.assert_allclose(ours.pop("constraints"), theirs.pop("constraints"))
    assert ours == theirs


@pytest.mark.parametrize("term", ["cr(x, 6)", "cc(x, 6)"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_basis_that_holds_the_constant(rng, term, offset):
    data = {"x": offset + rng.normal(size=3000), "y": rng.normal(size=3000)}
    with pytest.warns(gm.RankWarning):
        fit = gm.fit(f"y ~ {term}", data)
    assert fit.rank == len(fit.params) - 1


@pytest.mark.parametrize(
    "term", ["bs(x, 5)", "bs(x, 2, degree=0)", "cr(x, 3, constraints='center')"]
)
def test_missing_values_are_passed_over(rng, term):
    x, y = rng.normal(size=(2, 200))
    x[:9] = np.nan
    fit = gm.fit(f"y ~ {term}", {"x": x, "y": y})
    assert fit.n_dropped == 9
    np.testing.assert_allclose(fit.params, gm.fit(f"y ~ {term}", {"x": x[9:], "y": y[9:]}).params)


def test_knots_in_any_order(rng):
    x = rng.uniform(0, 10, 100)
    y = np.maximum(x - 3, 0) ** 3 - 2 * np.maximum(x - 7, 0) ** 3
    fit = gm.fit("y ~ bs(x, knots=[7, 3])", {"x": x, "y": y})
    np.testing.assert_allclose(fit.predict(x), y, atol=1e-11)


@pytest.mark.usefixtures("long_floats")
def test_integers_past_2_to_the_53():
    steps = np.arange(257)
    data = {"x": 2**61 + 100 * steps, "y": steps**3.0}
    np.testing.assert_allclose(gm.fit("y ~ bs(x, df=4)", data).predict(data), steps**3, atol=1e-7)


def test_more_rows_than_a_frame(rng):
    x = rng.normal(size=270_000)
    y = np.maximum(x - np.median(x), 0)
    fit = gm.fit("y ~ bs(x, df=2, degree=1)", {"x": x, "y": y})
    np.testing.assert_allclose(fit.params, [0, 0, y.max()], atol=1e-12)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bs(x, df=2)", "df must be"),
        ("bs(x, df=5, knots=[1])", "not both"),
        ("bs(x, upper_bound=3)", "4.0 is beyond its bounds"),
        ("bs(x, lower_bound=20)", "in order"),
        ("bs(x, extrapolation='wrap')", "extrapolation must be"),
        ("bs(1 / x, df=4)", "infinite"),
        ("cr(1 / x, df=4)", "infinite"),
        ("bs(x * np.nan)", "no values"),
        ("cr(x)", "df or knots"),
        ("cr(x, knots=[20])", "between 0.0 and 9.0"),
        ("cc(x, df=3, constraints=[1, 2])", "4 columns"),
    ],
)
def test_faults(term, message):
    with pytest.raises(ValueError, match=message):
        gm.fit(f"y ~ {term}", {"x": np.arange(10), "y": np.arange(10) ** 0.5})


def test_a_matrix_of_one_column_will_do(rng):
    data = {"x": rng.normal(size=50), "y": rng.normal(size=50)}
    found, expected = (gm.fit(f"y ~ cr({x}, df=4) - 1", data) for x in ("poly(x, 1)", "x"))
    np.testing.assert_allclose(found.params, expected.params, rtol=1e-10)
    with pytest.raises(ValueError, match=r"one column .* shape \(50, 2\)"):
        gm.fit("y ~ cr(poly(x, 2), df=4)", data)
