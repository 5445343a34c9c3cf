"""Files of models: what they refuse to hold, to load and to merge."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import gramian as gm
from gramian._cli.commands import gramian as command
from gramian._storage.container import Container
from stored_models import FILED, TABLE, X, Y, cube  # noqa: F401


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gramian"


def run(*arguments):
    CliRunner().invoke(command, [*map(str, arguments)], catch_exceptions=False)


def test_arrays_of_any_plain_type_shape_and_layout_come_back():
    arrays = [
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        np.array([True, False]),
        np.empty((0, 4)),
        np.array(["a", "größe"]),
        np.array(["2020-01-02", "NaT"], "M8[D]"),
        np.longdouble(2**62) + 1,
    ]
    state = {"nested": [{"arrays": arrays}], "odd": [np.nan, -np.inf, np.int64(2**62 + 1)]}
    loaded = Container.from_bytes(Container("any", state).to_bytes(), "it").state
    for found, given in zip(loaded["nested"][0]["arrays"], arrays, strict=True):
        assert_array_equal(found, given.astype(given.dtype.newbyteorder("<")), strict=True)
    np.testing.assert_equal(loaded["odd"], state["odd"])


@pytest.mark.parametrize("term", ["cube(a)", "I(a - a.mean())"])
def test_code_that_is_not_portable_is_refused_and_the_old_file_stays(term, path):
    path.write_bytes(b"old")
    with pytest.raises(ValueError, match=re.escape(f"{term} cannot be saved in a file")):
        gm.fit(f"y ~ {term}", TABLE).save(path)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize(
    "changes",
    [
        {"text": "I(a.__class__)"},
        {"text": "I(a + os.getpid())", "variables": {"value": {}}, "modules": {"os": "os"}},
        {"variables": {"$foreign": 0, "what": ""}},
        {"learned": {"$array": "O", "shape": [1]}},
    ],
)
def test_a_file_cannot_bring_code_or_objects(changes, path):
    gm.fit("y ~ np.exp(a)", TABLE).save(path)
    container = Container.load(path)
    container.state["schema"]["factors"][1].update(changes)
    container.save(path)
    with pytest.raises(ValueError, match="damaged"):
        gm.load(path)


def test_a_schema_of_another_width_is_damage(path):
    gm.fit(X, Y).save(path)
    container = Container.load(path)
    container.state["schema"]["x"]["width"] = 2
    container.save(path)
    with pytest.raises(ValueError, match="damaged"):
        gm.load(path)


@pytest.mark.parametrize("terms", ["a + b", "a + b + C(firm)"])
def test_a_sandwich_in_other_axes_gives_its_errors_and_refuses_the_rest(terms, path):
    fit = gm.fit(f"y ~ {terms}", TABLE, cov="HC1")
    fit.save(path)
    container = Container.load(path)
    first_axes = container.state["covariance"]["first_axes"]
    first_axes[[1, 2]] = first_axes[[2, 1]]
    container.save(path)
    turned = gm.load(path)
    assert_array_equal(turned.bse, fit.bse)
    for figure in (lambda: turned.fvalue, lambda: turned.predict_interval(TABLE)):
        with pytest.raises(ValueError, match="another order"):
            figure()


def test_a_newer_pickle_is_refused():
    fit = gm.fit(X, Y)
    version, *rest = fit.__getstate__()
    with pytest.raises(ValueError, match="newer release"):
        gm.Fit.__new__(gm.Fit).__setstate__((version + 1, *rest))


def test_a_stored_formula_keeps_the_files_spelling_of_a_column(path, tmp_path):
    FILED.to_csv(tmp_path / "rows.csv", index=False)
    fit = gm.fit("y ~ np.exp(A) + B", tmp_path / "rows.csv")
    fit.save(path)
    for twin in (gm.load(path), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(twin.predict(FILED), fit.predict(FILED))


@pytest.mark.parametrize(
    ("term", "differs"),
    [
        ("I(flag + high)", True),
        ("I((a > 0) + (b > 0))", True),
        ("I(np.log(a + 2) > 0.5)", True),
        ("bs(a, df=5, include_intercept=True)", True),
        ("I(when.dt.hour)", True),
        ("I(a**2 + 1)", False),
        ("I(a > -0.5)", False),
        ("np.exp(a)", False),
        ("bs(a, df=5)", False),
        ("C(city, Sum)", False),
    ],
)
def test_a_state_of_0_3_0_merges_only_where_the_rules_agree(term, differs, tmp_path):
    data, old, new, both = (tmp_path / name for name in ("rows.csv", "old", "new", "both"))
    TABLE[["y", "a", "b", "city", "flag", "when"]].assign(high=TABLE.a > 0).to_csv(
        data, index=False
    )
    run("fit", data, f"y ~ {term}", "--save", new)
    container = Container.load(new)
    assert container.version == (3 if differs else 1)
    del container.state["factors"][1]["numpy_rules"]
    replace(container, version=1).save(old)
    for pair in ((old, new), (new, old)):
        if differs:
            with pytest.raises(ValueError, match="by other rules"):
                run("merge", *pair)
        else:
            run("merge", *pair, "--save", both)
            assert gm.load(both).nobs == 2 * len(TABLE)
