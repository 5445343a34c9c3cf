"""The `gramian` command."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from gramian import _cli
from gramian._base import progress
from gramian._storage.container import Container
from processes import needs_posix
from tables import sales

COMMAND = [sys.executable, "-m", "gramian"]


@pytest.fixture(autouse=True)
def data(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = sales(rng).sort_values("city", ascending=False)
    table.to_csv("data.csv", index=False)
    return table


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = _cli.run(arguments)
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return json.loads(out, parse_constant=pytest.fail) if "--json" in arguments else out

    return run


@pytest.fixture
def fails(capsys):
    def fails(*arguments):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert _cli.run(arguments) in (1, 2)
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return err

    return fails


def test_the_whole_summary(run, data):
    fit = gm.fit("y ~ a + C(city)", data, weights="w", cov="HC1")
    arguments = "fit", "data.csv", "y ~ a + C(city)", "--weights", "w", "--cov", "HC1"
    assert run(*arguments) == f"{fit.summary(data)}\n"
    printed = run(*arguments, "--json")
    np.testing.assert_allclose(printed["bse"], fit.bse)
    assert printed["diagnostics"] == pytest.approx(fit.diagnostics(data).to_dict())


def test_options(run, data):
    data.to_csv("other.csv", index=False, sep="|", header=False, encoding="utf-16")
    reading = "--sep", "|", "--header", "no", "--encoding", "utf-16", "--na", "-"
    solving = "--ridge", "3", "--no-intercept", "--json"
    printed = run("fit", "other.csv", "column8 ~ column1", *reading, *solving)
    np.testing.assert_allclose(printed["params"], gm.fit("y ~ a - 1", data, ridge=3).params)
    assert printed["bse"] == [None]
    assert run("fit", "data.csv", "y ~ a", "--cluster", "shop", "--json")["n_clusters"] == 30


def test_groups_and_robust_fits(run, data):
    printed = run("fit", "data.csv", "y ~ a", "--by", "n", "--json")
    assert printed["keys"] == [0, 5, 10, 15]
    np.testing.assert_allclose(printed["params"], gm.fit_groups(data.a, data.y, data.n).params)
    assert len(run("fit", "data.csv", "y ~ a + kind", "--by", "city").splitlines()) == 6
    printed = run("fit", "data.csv", "y ~ a", "--robust", "huber", "--json")
    np.testing.assert_allclose(printed["params"], gm.fit_robust(data.a, data.y, "huber").params)


@pytest.mark.parametrize("more", [(), ("--robust", "mm")])
def test_plot(more, run):
    run("fit", "data.csv", "y ~ a", "--weights", "w", "--plot", "fit.png", *more)
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "formula",
    ["y ~ a + city", "y ~ a * C(city, Sum) + np.log(b) + C(n):I(a**2)", "y + b ~ city - 1"],
)
def test_days_with_different_levels_merge(formula, run, data):
    for day, rows in enumerate((data[:100], data[100:400], data[400:])):
        rows.to_csv("day.csv", index=False)
        run("fit", "day.csv", formula, "--weights", "w", "--save", f"{day}.gm")
    run("merge", "0.gm", "1.gm", "--save", "0.gm")
    printed, fit = run("merge", "0.gm", "2.gm", "--json"), gm.fit(formula, data, weights="w")
    assert printed["names"] == list(fit.names)
    np.testing.assert_allclose(printed["params"], fit.params, rtol=1e-10)
    np.testing.assert_allclose(printed["bse"], fit.bse, rtol=1e-10)


def test_what_cannot_be_merged(run, fails, data):
    data[:99].to_csv("day.csv", index=False)
    run("fit", "data.csv", "y ~ center(a)", "--save", "all.gm")
    for arguments, message in [
        (["y ~ a"], "its formula is"),
        (["y ~ center(a)"], "learned other values"),
    ]:
        run("fit", "day.csv", *arguments, "--save", "day.gm")
        assert message in fails("merge", "all.gm", "day.gm", "--save", "out.gm")
    run("fit", "data.csv", "y ~ center(a)", "--weights", "w", "--save", "day.gm")
    assert "weights" in fails("merge", "all.gm", "day.gm")
    assert "twice" in fails("merge", "all.gm", "./all.gm")
    assert "not a state" in fails("merge", "data.csv")


@pytest.mark.parametrize("terms", ["scale(a)", "poly(a, 2)"])
def test_states_that_learned_from_the_same_values_merge(terms, run, fails, data):
    """Version 0.1 summed otherwise, and kept a second alpha for `scale`."""
    again = data.assign(y=data.y[::-1].to_numpy())
    again[::-1].to_csv("again.csv", index=False)
    run("fit", "data.csv", f"y ~ {terms}", "--save", "old.gm")
    run("fit", "again.csv", f"y ~ {terms}", "--save", "new.gm")
    old = Container.load("old.gm")
    (learned,) = old.state["factors"][1]["learned"]
    learned["alpha"] = [np.nextafter(x, 9e9) for x in [*learned["alpha"], 0.5]][
        : len(learned["norms2"])
    ]
    Path("old.gm").write_bytes(old.to_bytes())
    run("merge", "old.gm", "new.gm", "--save", "both.gm")
    predicted = pd.read_csv(io.StringIO(run("predict", "both.gm", "data.csv"))).predicted_y
    both = pd.concat([data, again])
    line = np.polynomial.Polynomial.fit(both.a, both.y, len(learned["norms2"]) - 1)
    np.testing.assert_allclose(predicted, line(data.a), rtol=1e-10)

    learned["alpha"][0] += 1e-9
    Path("old.gm").write_bytes(old.to_bytes())
    assert "learned other values" in fails("merge", "old.gm", "new.gm")


def test_predict(run, fails, data):
    formula = "y ~ poly(a, 2) + bs(b, df=4) + cr(w, df=3, constraints='center') + city"
    run("fit", "data.csv", formula, "--save", "model.gm")
    new = data[:9].drop(columns="y").reset_index(drop=True)
    new.loc[2, "city"] = None
    new.to_csv("new.csv", index=False)
    printed = run("predict", "model.gm", "new.csv", "--keep", "shop")
    table = pd.read_csv(io.StringIO(printed))
    assert list(table.shop) == list(new.shop)
    np.testing.assert_allclose(table.predicted_y, gm.fit(formula, data).predict(new))
    run("predict", "model.gm", "new.csv", "--keep", "shop", "--output", "out.csv")
    assert Path("out.csv").read_text() == printed
    new.assign(city="Graz").to_csv("new.csv", index=False)
    assert "line 2" in fails("predict", "model.gm", "new.csv", "--output", "out.csv")


@pytest.mark.parametrize("name", ["out.parquet", "out.csv.gz", "out.tsv"])
def test_the_output_is_what_its_name_says(name, run, data):
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    data.loc[data.index[0], "a"] = np.nan
    data.to_csv("new.csv", index=False)
    run("predict", "model.gm", "new.csv", "--keep", "city", "--output", name)
    sep = "\t" if name == "out.tsv" else ","
    written = pd.read_parquet(name) if name == "out.parquet" else pd.read_csv(name, sep=sep)
    assert list(written.city) == list(data.city)
    np.testing.assert_allclose(written.predicted_y, gm.fit("y ~ a", "data.csv").predict(data))


def test_a_short_write_is_a_failure(run):
    resource = pytest.importorskip("resource")
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    with open("out.csv", "wb") as out:
        done = subprocess.run(
            [*COMMAND, "predict", "model.gm", "data.csv"],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)),
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


@pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away"
)
def test_saving_over_a_file_keeps_its_owner(run):
    Path("model.gm").touch(0o640)
    os.chown("model.gm", 1234, 5678)
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    status = os.stat("model.gm")
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


def test_a_repr_escapes_the_names_of_columns(data):
    x, y = data[["a"]].rename(columns={"a": "\x1b[2J"}), data.y.rename("\x1b[1m")
    models = gm.fit(x, y), gm.fit_robust(x, y), gm.SGD().fit(x, y), gm.fit_groups(x, y, data.n)
    assert not any("\x1b" in repr(model) for model in (*models, gm.Accumulator().update(x, y)))


def test_kept_columns_are_copied_as_written(run):
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    lines = [
        ["a", "land", "day", "v", "word"],
        ["1.50", "NA", "01/02/2024", "-1e-05", "Auf\u200clage"],
        ["2", "na", "03/02/2024", "7.0", "a\tb\xa0c"],
    ]
    Path("new.csv").write_text("".join(",".join(line) + "\n" for line in lines), "utf-8")
    printed = run("predict", "model.gm", "new.csv", *(f"--keep={name}" for name in lines[0]))
    assert [row[:-1] for row in csv.reader(io.StringIO(printed))] == lines


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_predictions_line_up_with_empty_rows(columns, run, data):
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    new = data[columns][:5].copy()
    new.iloc[[0, 3]] = np.nan
    new.to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(run("predict", "model.gm", "new.csv")))
    np.testing.assert_allclose(printed.predicted_y, gm.fit("y ~ a", data).predict(new))


def test_text_from_a_file_stays_text(run, data):
    code = "__import__('os').mkdir('ran')"
    labels = ["=1+1", "@SUM(A1)", "\x1b[2J", code, "-2+3", "\t=1"]
    table = pd.DataFrame({"y": data.y, code: data.a, "=A1\x1b": np.resize(labels, len(data))})
    table.to_csv("odd.csv", index=False)
    printed = run("fit", "odd.csv", "y ~ .", "--save", "model.gm") + run("merge", "model.gm")
    printed += run("fit", "odd.csv", f"y ~ `{code}`", "--by", "=A1\x1b")
    predicted = run("predict", "model.gm", "odd.csv", "--keep", "=A1\x1b")
    assert "\x1b" not in printed + predicted
    assert not any(row[0].startswith(tuple("=@-+\t")) for row in csv.reader(io.StringIO(predicted)))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "code",
    [
        "I(a + open('ran', 'w').close())",
        "I(a + np.save('ran', a))",
        "I(a.to_csv('ran'))",
        "I(a.map(lambda x: open('ran', 'w')))",
        "I(a.map(open))",
        "I(a + np.sys.exit())",
        "I(a.__class__)",
        "C(a, open('ran', 'w'))",
        "C(a, np.save('ran', 1))",
        "center(a, _state=open('ran', 'w'))",
        "I(a + 9**9**9)",
        "I(a +",
    ],
)
def test_a_state_holds_only_safe_code(code, run, fails):
    fails("fit", "data.csv", f"y ~ {code}", "--save", "model.gm")
    run("fit", "data.csv", "y ~ np.exp(a)", "--save", "model.gm")
    state = Container.load("model.gm")
    state.state["factors"][1]["text"] = code
    state.save("model.gm")
    assert "invalid" in fails("predict", "model.gm", "data.csv")
    assert "invalid" in fails("merge", "model.gm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit data.csv", "FORMULA"),
        ("fit data.csv y~a --nonsense", "--nonsense"),
        ("fit absent.csv y~a", "no file matches"),
        ("fit data.csv y~citty", "'city'; if those are not its names, pass --sep or --header"),
        ("fit data.csv y~a --cov HC9", "HC3"),
        ("fit data.csv y~a --cov cluster", "--cluster"),
        ("fit data.csv y~a --by city --save m.gm", "does not go with --save"),
        ("fit data.csv y~a --robust best", "huber"),
        ("fit data.csv y~a --by n --plot a.png", "does not go with --plot"),
        ("fit data.csv y~a --save data.csv", "overwritten"),
        ("fit data.csv y~a --save absent/m.gm", f"absent{os.sep}m.gm: No such file"),
        ("fit data.csv y~a --save m.gm --plot a.doc", "'png'"),
        ("fit data.csv y~np.log(n) --save m.gm", "is infinite"),
        ("fit data.csv y~a --by n --by shop", "--by can be given only once"),
        ("fit data.csv y~a --weights n --weights shop", "--weights can be given only once"),
        ("fit data.csv y~a --nrows 0", "nrows must be at least 1"),
        ("fit data.csv y~a --header perhaps", "yes or no"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(arguments, message, fails):
    assert message in fails(*arguments.split())


def test_a_warning_is_one_line_on_stderr(capsys):
    assert _cli.run(["fit", "data.csv", "y ~ a + I(2 * a)", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["rank"] == 2
    assert err.startswith("gramian: warning: collinear")
    assert err.count("\n") == 1


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY", 0)
    gm.fit("y ~ a", "data.csv", progress=True)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    gm.fit("y ~ a", "data.csv", progress=True)
    out, err = capsys.readouterr()
    assert (out, "600 rows" in err) == ("", True)


def test_standard_input(data):
    with open("data.csv") as file:
        out = subprocess.check_output([*COMMAND, "fit", "-", "y ~ city", "--json"], stdin=file)
    np.testing.assert_allclose(json.loads(out)["params"], gm.fit("y ~ city", data).params)


@pytest.mark.parametrize("arguments", [["predict", "model.gm", "data.csv"], ["--help"]])
def test_a_closed_pipe_ends_it_quietly(run, arguments):
    run("fit", "data.csv", "y ~ a", "--save", "model.gm")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, *arguments], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@needs_posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly_and_leaves_no_file(number):
    command = [*COMMAND, "fit", "-", "y ~ x", "--save", "model.gm"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)

    def listen():  # A shell's background jobs inherit an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=listen, **pipes) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n2,5\n3,5\n" * 500_000)
        process.send_signal(number)
        assert process.communicate(timeout=30) == (b"", b"")
    assert process.returncode == 128 + number
    assert os.listdir() == ["data.csv"]
