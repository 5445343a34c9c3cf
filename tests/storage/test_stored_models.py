"""Every kind of model that was ever stored opens whole, goes on learning, and is stored again."""

import copy
import io
import pickle
import pickletools
import re
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gramian as gm
from gramian import _core
from gramian._cli.commands import gramian as command
from gramian._core.inference import Whitening
from stored_models import CASES, COMMANDS, FILED, figure, figures, inner_model, read_fixtures

pytestmark = pytest.mark.filterwarnings(
    "ignore::gramian.RankWarning",
    "ignore:a fit of more than 50 targets",
    "ignore::gramian.ConvergenceWarning",
    "ignore::sklearn.exceptions.InconsistentVersionWarning",
)

STORED, KNOWN = read_fixtures("0.3.0")
FORMAT_3, KNOWN_3 = read_fixtures("format-3")
PANELS, KNOWN_PANELS = read_fixtures("panels")
FORMAT_3, KNOWN_3 = FORMAT_3 | PANELS, KNOWN_3 | KNOWN_PANELS
PICKLES = [member for member in STORED if member.endswith(".pickle")]
ACCUMULATORS = [name for name in CASES if name.startswith("accumulator")]
RESUMABLE = [name for name, case in CASES.items() if case.more]

# With robust errors, 0.3.0 took these from the normal distribution. They are not stored.
FROM_A_DISTRIBUTION = {"pvalues", "f_pvalue", "conf_int", "predict_interval"}


def unpickled(stored):
    if b"pandas.core" in stored:
        pytest.importorskip("pandas", "3")  # Older releases cannot read its pickles.
    return pickle.loads(stored)


def assert_has_figures(model, known, rows, changed_if_robust=()):
    is_robust = (
        isinstance(model, gm.RobustFit) or getattr(model, "cov_type", "classical") != "classical"
    )
    for name, expected in known.items():
        actual = figure(model, name, rows)
        if name == "get_params":  # An estimator may gain parameters.
            assert set(actual["entries"]) >= set(expected["entries"])
            continue
        if name == "html":  # Styles are not stored.
            found, wanted = (
                re.sub(' style="[^"]*"', "", x["entries"][0]) for x in (actual, expected)
            )
            assert found == wanted
            continue
        assert actual["shape"] == expected["shape"], name
        if is_robust and name in changed_if_robust:
            continue
        if any(isinstance(entry, float) for entry in expected["entries"]):
            assert_allclose(actual["entries"], expected["entries"], 1e-9, 1e-12, err_msg=name)
        else:
            assert actual["entries"] == expected["entries"], name


def assert_is_whole(model, name):
    known, rows = KNOWN[name], CASES[name].rows
    assert type(model).__name__ == known["class"]
    assert_has_figures(model, known["own"], rows, FROM_A_DISTRIBUTION)
    assert_has_figures(inner_model(model), known["inner"], rows, FROM_A_DISTRIBUTION)
    assert repr(model)
    if hasattr(model, "summary"):
        assert model.names[-1][:8] in str(model.summary(keep="."))


def go_on(model, name):
    learn = model.partial_fit if hasattr(model, "partial_fit") else model.update
    learn(*CASES[name].more)
    inner = inner_model(model)
    return model if inner is None else inner


@pytest.mark.parametrize("member", PICKLES)
def test_a_pickle_opens_whole_and_pickles_again(member):
    name = member.removesuffix(".pickle").removesuffix(".used")
    assert_is_whole(unpickled(STORED[member]), name)
    assert_is_whole(pickle.loads(pickle.dumps(pickle.loads(STORED[member]))), name)


def test_old_robust_errors_keep_the_axes_that_they_were_summed_in():
    """0.3.0 factored these columns with pivots, which gave an axis only to independent ones."""
    rng = np.random.default_rng(0)
    by_firm = rng.normal(size=1200)
    by_firm[-1] = by_firm[0] + 1e-3
    firms = np.tile(np.column_stack([by_firm, np.eye(1200)[:, 1:]]), (2, 1))
    X = np.column_stack([rng.normal(size=2400), firms])
    state = gm.fit(X, rng.normal(size=2400))._state()["solution"]
    new, old = (_core.Solution.from_state(state | {"retry": x}) for x in (True, False))
    assert (
        Whitening(_core.Solution.from_state(old.state())).width == old.rank < Whitening(new).width
    )
    member = next(name for name in PICKLES if name.startswith("fit") and "HC" in name)
    assert pickle.loads(STORED[member])._state()["solution"]["retry"] is False


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_pickled_model_goes_on_learning(name):
    resumed = go_on(pickle.loads(STORED[f"{name}.pickle"]), name)
    fresh = go_on(CASES[name].make(), name)
    assert (resumed.nobs, resumed.names) == (fresh.nobs, fresh.names)
    if isinstance(fresh, gm.SGD):  # Its steps are not the same in every release.
        losses = [np.nanmean(model.residuals(*CASES[name].more) ** 2) for model in (resumed, fresh)]
        assert losses[0] < 1.5 * losses[1]
    else:
        assert_allclose(resumed.params, fresh.params, 1e-9, 1e-12)
        assert_allclose(resumed.ssr, fresh.ssr, 1e-9, 1e-12)


@pytest.mark.parametrize("name", ACCUMULATORS)
def test_a_saved_accumulator_opens_whole_and_goes_on(name, tmp_path):
    (tmp_path / "old").write_bytes(STORED[f"{name}.gramian"])
    gm.Accumulator.load(tmp_path / "old").save(tmp_path / "new")
    expected = go_on(CASES[name].make(), name)
    for path in (tmp_path / "old", tmp_path / "new"):
        loaded = gm.Accumulator.load(path)
        assert_is_whole(loaded, name)
        assert_allclose(go_on(loaded, name).params, expected.params, 1e-9, 1e-12)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_state_that_the_command_saved_predicts_and_merges(name, tmp_path):
    def run(*arguments):
        CliRunner().invoke(command, [*map(str, arguments)], catch_exceptions=False)

    old, new, data = tmp_path / "old", tmp_path / "new", tmp_path / "rows.csv"
    old.write_bytes(STORED[f"command: {name}.gramian"])
    FILED.to_csv(data, index=False)
    run("merge", old, "--save", new)
    for state in (old, new):
        run("predict", state, data, "--output", state.with_suffix(".csv"))
        predicted = pd.read_csv(state.with_suffix(".csv")).to_numpy()[::20]
        assert_allclose(predicted, KNOWN[f"command: {name}"]["predicted"], 1e-9, 1e-12)


def test_the_files_are_of_both_format_versions():
    assert {STORED[member][8] for member in STORED if member.endswith(".gramian")} == {1, 2}


@pytest.mark.parametrize("name", ["formula: large category, clusters", "many: rolling formula"])
def test_an_old_pickle_opens_before_gramian_is_imported(name):
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).names[-1])"
    shown = subprocess.check_output([sys.executable, "-c", code], input=STORED[f"{name}.pickle"])
    assert shown.decode().strip() == KNOWN[name]["own"]["names"]["entries"][-1]


@pytest.mark.parametrize("name", ACCUMULATORS)
def test_an_accumulator_is_saved_as_0_3_0_saved_it(name, tmp_path):
    pickle.loads(STORED[f"{name}.pickle"]).save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == STORED[f"{name}.gramian"]


@pytest.mark.parametrize("member", FORMAT_3)
def test_what_format_3_stored_opens_whole(member, tmp_path):
    name, _, form = member.rpartition(".")
    name = name.removesuffix(".used")
    (tmp_path / "state").write_bytes(FORMAT_3[member])
    model = unpickled(FORMAT_3[member]) if form == "pickle" else gm.load(tmp_path / "state")
    assert_has_figures(model, KNOWN_3[name]["own"], CASES[name].rows)
    assert_has_figures(inner_model(model), KNOWN_3[name]["inner"], CASES[name].rows)


@pytest.mark.parametrize("name", CASES)
def test_every_way_of_storing_keeps_the_figures_and_names_nothing_private(name, tmp_path):
    model, rows = CASES[name].make(), CASES[name].rows
    known, pickled = figures(model, rows), pickle.dumps(model, 2)
    named = [x.split() for code, x, _ in pickletools.genops(pickled) if code.name == "GLOBAL"]
    ours = [(module, cls) for module, cls in named if module.startswith("gramian")]
    assert ours
    for module, cls in ours:
        assert module in ("gramian", "gramian.sklearn")
        assert cls in sys.modules[module].__all__

    joblib.dump(model, buffer := io.BytesIO())
    twins = [pickle.loads(pickled), copy.copy(model), joblib.load(io.BytesIO(buffer.getvalue()))]
    if hasattr(model, "save") and name not in ("formula: own code", "formula: lag"):
        model.save(tmp_path / "state")
        twins.append(gm.load(tmp_path / "state"))
    for twin in twins:
        assert type(twin) is type(model)
        assert_has_figures(twin, known, rows)


@pytest.mark.parametrize("name", ["sgd: named", "sgd: mid-stream, sparse"])
def test_an_sgd_of_format_3_from_before_the_filter_goes_on_learning(name):
    models = go_on(unpickled(FORMAT_3[f"{name}.pickle"]), name), go_on(CASES[name].make(), name)
    resumed, fresh = (np.mean(model.residuals(*CASES[name].more) ** 2) for model in models)
    assert resumed < 1.5 * fresh
