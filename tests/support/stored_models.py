"""A model of every kind that can be stored, and the figures by which it is known again.

`write_fixtures(label, cases, commands)` writes an archive of those named, with the installed
gramian. An archive is never remade, so the data here must not change.
"""

import contextlib
import io
import json
import pickle
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian as gm
from gramian.sklearn import LinearRegression, Ridge, RobustRegressor, SGDRegressor

FIXTURES = Path(__file__).parents[1] / "fixtures"

ROW = np.arange(204)
X = np.sin(np.outer(ROW**2, [1.0, 2.0, 3.0]))
Y = 1 + X @ [2, -1, 0.5] + np.sin(5.0 * ROW**2) / 4
W = 1.0 + ROW % 3
SPOILT = Y + 30 * (ROW % 17 == 0)
TARGETS = Y[:, None] + np.cos(np.outer(ROW**2, np.arange(1, 52)))
WIDE = np.sin(np.arange(120.0) ** 2).reshape(6, 20)
COLLINEAR = np.c_[X, X[:, 0] + X[:, 1]]
HOLED = np.where((ROW % 50 == 7)[:, None], np.nan, X)
SPARSE = sp.csr_array(
    (
        np.c_[X[:, 0], 1 + X[:, 1:] / 2].ravel(),
        np.c_[0 * ROW, 1 + ROW % 7, 8 + ROW**2 % 311].ravel(),
        3 * np.arange(len(ROW) + 1),
    ),
    (len(ROW), 320),
)
TABLE = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    y=Y,
    z=TARGETS[:, 0],
    spoilt=SPOILT,
    w=W,
    flag=ROW % 5 < 2,
    city=np.array(["Kobe", "Lima", "Oslo"])[ROW // 2 % 3],
    grade=pd.Categorical.from_codes(ROW // 5 % 3, ["low", "mid", "high"], ordered=True),
    firm=ROW % 34,
    year=ROW // 7 % 11,
    plant=ROW % 68,
    half=ROW % 4 / 2,
    when=np.datetime64("2020-01-01", "s") + ROW * np.timedelta64(31, "h"),
    day=np.datetime64("2020-01-01", "s") + ROW % 3 * np.timedelta64(1, "D"),
    wait=ROW % 4 * np.timedelta64(90, "s"),
)
TABLE["zoned"] = TABLE.day.dt.tz_localize("Asia/Tokyo")
NAMED = TABLE[["a", "b", "c"]]
TIMES = TABLE[["a", "when", "wait"]]
FILED = TABLE[["y", "a", "b", "w", "city", "firm", "when"]]
LIMIT, CODES = 0.25, {"Kobe": 1.0, "Lima": 4.0, "Oslo": 2.0}


def cube(values):
    return values**3


class Case(NamedTuple):
    make: Callable
    rows: object = None  # To predict for.
    more: tuple | None = None  # An X and y with which the model can go on.


def fit(rows, y=Y, **options):
    return Case(lambda: gm.fit(rows, y, **options), rows)


def formula(text, **options):
    return Case(lambda: gm.fit(text, TABLE, **options), TABLE)


def from_file(name, write, **options):
    def make():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder) / name)
            return gm.fit("y ~ center(a) + city + when", Path(folder) / name, **options)

    return Case(make, FILED)


def robust(method, **options):
    return Case(lambda: gm.fit_robust(X, SPOILT, method, **options), X)


def groups(by, y=Y, **options):
    return Case(lambda: gm.fit_groups(X[:, :2], y, by=by, **options))


def in_chunks(model, rows, y=Y, size=20, method="update"):
    for first in range(0, 100, size):
        getattr(model, method)(rows[first : first + size], y[first : first + size])
    return model


def streamed(new, rows, y=Y, **how):
    return Case(lambda: in_chunks(new(), rows, y, **how), rows, (rows[100:], y[100:]))


def fitted(new, rows, y=Y):
    return Case(lambda: new().fit(rows[:100], y[:100]), rows, (rows[100:], y[100:]))


def row_by_row():
    accumulator = gm.Accumulator()
    for x, y in zip(X[:9], Y[:9], strict=True):
        accumulator.add(x, y)
    return accumulator


def with_edited_coefficients():
    estimator = LinearRegression().fit(X, Y)
    estimator.coef_[0] = 7.0
    return estimator


def piped(estimator):
    return Case(lambda: make_pipeline(StandardScaler(), estimator).fit(NAMED, Y), NAMED)


COVS = {cov: {"cov": cov} for cov in ("HC0", "HC1", "HC2", "HC3")}
COVS["HAC"] = {"cov": "HAC", "lags": 2}
METHODS = ("mm", "huber", "bisquare", "ransac", "lts", "lmeds")
KEYS = ("firm", "half", "flag", "city", "grade", "day", "zoned", "wait")

FITS = {
    "plain": fit(X),
    "one column": fit(X[:, 0]),
    "float32": fit(X.astype(np.float32)),
    "weights": fit(X, weights=W),
    "frequencies": fit(X, weights=W, weight_kind="frequency"),
    "ridge": fit(X, ridge=2.0),
    "no intercept": fit(X, intercept=False),
    "own constant": fit(np.c_[np.ones(len(X)), X], intercept=False),
    "dropped rows": fit(HOLED, missing="drop"),
    "named": fit(NAMED, TABLE.y),
    "dates": fit(TIMES, time_unit="day"),
    "two targets": fit(NAMED, TABLE[["y", "z"]]),
    "51 targets": fit(X[:, :1], TARGETS),
    "few rows": fit(WIDE, Y[:6]),
    "few rows, ridge": fit(WIDE, Y[:6], ridge=0.5),
    "collinear": fit(COLLINEAR),
    "polyfit": Case(lambda: gm.polyfit(1e3 + ROW, Y, 3), 1e3 + ROW),
    "polyfit of dates": Case(lambda: gm.polyfit(TABLE.when, Y, 2, time_unit="day"), TABLE.when),
    "polyfit, HC1": Case(lambda: gm.polyfit(X[:, 0], Y, 2, cov="HC1"), X[:, 0]),
    **{cov: fit(X, **options) for cov, options in COVS.items()},
    "cluster": fit(X, cov="cluster", cluster=TABLE.firm),
    "two targets, HC1": fit(X, TARGETS[:, :2], cov="HC1", weights=W),
    "collinear, HC1": fit(COLLINEAR, cov="HC1"),
    "nearly collinear, HC1": fit(np.c_[X, X[:, 0] + 1e-4 * TARGETS[:, 0]], cov="HC1"),
}
FORMULAS = {
    "plain": formula("y ~ a + b"),
    "dot": Case(lambda: gm.fit("y ~ .", FILED, weights="w", time_unit="day"), FILED),
    "categories": formula("y ~ a + city + grade + C(flag) + C(half)"),
    "levels of times": formula("y ~ C(day) + C(wait)"),
    "contrasts": formula("y ~ C(city, Treatment('Oslo')) + C(grade, Sum) + C(half, Poly)"),
    "given levels": formula("y ~ 0 + C(city, levels=['Oslo', 'Kobe', 'Lima'])"),
    "interactions": formula("y ~ a * city + flag:b + city:grade"),
    "two targets": formula("y + z ~ a + city", ridge=0.5),
    "splines": formula(
        "y ~ bs(a, df=5) + cr(b, df=3, constraints='center') + cc(c, df=3, constraints='center')"
    ),
    "poly": formula("y ~ poly(a, 3)"),
    "scale": formula("y ~ scale(a) + center(b) + standardize(c)"),
    "dates": formula("y ~ when + wait + C(when.dt.quarter)", time_unit="day"),
    "code": formula("np.exp(y) ~ np.log(w) + I(a**2) + I(b > 0) + Q('c') + I(city == 'Oslo')"),
    "own code": formula("y ~ cube(a) + I(b > LIMIT) + I(city.map(CODES))"),
    "lag": formula("y ~ a + lag(b)"),
    "clusters": formula("y ~ a + city", weights="w", cov="cluster", cluster="firm"),
    "large category": formula("y ~ a + C(firm)"),
    "large category, HC3": formula("y ~ a + C(firm)", cov="HC3"),
    "large category, HAC": formula("y ~ a + C(firm)", cov="HAC", lags=2),
    "large category, clusters": formula("y ~ a + C(firm)", cov="cluster", cluster="plant"),
    "large categories, HC1": formula("y ~ a + C(firm) + C(year)", cov="HC1"),
    "Polars": Case(lambda: gm.fit("y ~ a + city", pl.from_pandas(FILED)), FILED),
    "CSV": from_file("t.csv", lambda path: FILED.to_csv(path, sep=";", index=False), sep=";"),
    "Parquet": from_file("t.parquet", FILED.to_parquet, weights="w"),
}
ROBUST_FITS = {
    **{method: robust(method) for method in METHODS},
    "weights": robust("huber", weights=W, intercept=False),
    "polynomial": Case(lambda: gm.fit_robust(X[:, 0], SPOILT, degree=2), X[:, 0]),
    "formula": Case(lambda: gm.fit_robust("spoilt ~ a + center(b) + city", TABLE), TABLE),
}
BY_DATE = TABLE[:60].sort_values("when")
MANY_FITS = {
    "panel": Case(
        lambda: gm.fit_rolling("y + b ~ a + grade", BY_DATE, "90D", on="when", by="city"), BY_DATE
    ),
    "halflife": Case(lambda: gm.fit_rolling(X[:30], Y[:30], halflife=9, stats=True), X[:30]),
    "mean": Case(lambda: gm.fit_groups(X[:, :2], Y, by=ROW % 7).mean(lags=1)),
    **{f"by {key}": groups(TABLE[key]) for key in KEYS},
    "by an array": groups(ROW % 3, stats=False, weights=W),
    "by two keys": groups(TABLE[["city", "flag"]]),
    "two targets": groups(ROW % 3, TARGETS[:, :2], intercept=False),
    "formula": Case(lambda: gm.fit_groups("y ~ a + grade", TABLE, by=["city", "flag"])),
    "rolling": Case(lambda: gm.fit_rolling(X[:30], Y[:30], window=10)),
    "expanding": Case(lambda: gm.fit_rolling(X[:30], Y[:30], window=None, stats=True)),
    "rolling formula": Case(lambda: gm.fit_rolling("y ~ a", TABLE[:30].set_index("when"), 10)),
}
SGDS = {
    "new": Case(lambda: gm.SGD(ridge=1, seed=3), None, (X, Y)),
    "dense": fitted(gm.SGD, X),
    "named": fitted(lambda: gm.SGD(intercept=False, time_unit="day"), TIMES),
    "sparse": fitted(lambda: gm.SGD(ridge=1), SPARSE),
    "sparse, few rows": Case(
        lambda: gm.SGD(ridge=1).fit(SPARSE[:15], Y[:15]), SPARSE, (SPARSE[15:], Y[15:])
    ),
    "mid-stream": streamed(lambda: gm.SGD(missing="drop"), HOLED),
    "mid-stream, single rows": streamed(gm.SGD, X, size=1),
    "mid-stream, sparse": streamed(lambda: gm.SGD(ridge=1), SPARSE, size=10),
    "textbook": streamed(lambda: gm.SGD(learning_rate=0.05, batch_size=2), X),
    "textbook, sparse": streamed(lambda: gm.SGD(ridge=5, learning_rate=0.05), SPARSE, size=10),
}
ACCUMULATORS = {
    "empty": Case(lambda: gm.Accumulator(intercept=False), None, (X, Y)),
    "plain": streamed(gm.Accumulator, X),
    "buffered rows": Case(row_by_row, X, (X[9:], Y[9:])),
    "halflife": streamed(lambda: gm.Accumulator(halflife=30), X),
    "named": streamed(lambda: gm.Accumulator(time_unit="day"), TIMES, TABLE.y),
    "dropped rows": streamed(lambda: gm.Accumulator(missing="drop"), HOLED),
    "frequencies": Case(lambda: gm.Accumulator(weight_kind="frequency").update(X, Y, W), X, (X, Y)),
    "few rows": Case(lambda: gm.Accumulator().update(WIDE, Y[:6]), WIDE, (WIDE**2, Y[6:12])),
    "51 targets": streamed(gm.Accumulator, X[:, :1], TARGETS),
}
ESTIMATORS = {
    "unfitted": Case(lambda: Ridge(2.0, fit_intercept=False), None, (X, Y)),
    "LinearRegression": fitted(LinearRegression, NAMED),
    "LinearRegression, mid-stream": streamed(LinearRegression, X, method="partial_fit"),
    "LinearRegression, edited": Case(with_edited_coefficients, X),
    "Ridge": fitted(Ridge, X, TARGETS[:, :2]),
    "Ridge, sparse": fitted(Ridge, SPARSE[:, :12]),
    "SGDRegressor": fitted(lambda: SGDRegressor(random_state=0), NAMED),
    "SGDRegressor, mid-stream": streamed(
        lambda: SGDRegressor(random_state=0), X, method="partial_fit"
    ),
    "RobustRegressor": Case(lambda: RobustRegressor().fit(NAMED, SPOILT), NAMED),
    **{
        f"{type(estimator).__name__} in a Pipeline": piped(estimator)
        for estimator in (LinearRegression(), Ridge(), SGDRegressor(), RobustRegressor())
    },
}
RESULTS = {
    "diagnostics": Case(lambda: gm.fit(X, Y).diagnostics(X, Y)),
    "influence": Case(lambda: gm.fit(X[:30], Y[:30]).diagnostics(X[:30], Y[:30], influence=True)),
    "summary": Case(lambda: gm.fit(X, Y).summary(X, Y)),
    "summary of two targets": Case(lambda: gm.fit(X, TARGETS[:, :2], cov="HC1").summary()),
    "robust summary": Case(lambda: gm.fit_robust(X, SPOILT).summary()),
}
CASES = {
    f"{kind}: {name}": case
    for kind, cases in {
        "fit": FITS,
        "formula": FORMULAS,
        "robust": ROBUST_FITS,
        "many": MANY_FITS,
        "sgd": SGDS,
        "accumulator": ACCUMULATORS,
        "estimator": ESTIMATORS,
        "result": RESULTS,
    }.items()
    for name, case in cases.items()
}
# The arguments of `gramian fit --save`, after the name of a CSV file of FILED.
COMMANDS = {
    "plain": ["y ~ a + b", "--no-intercept", "--ridge", "0.5"],
    "categories": ["y ~ a * city + np.sqrt(w)", "--weights", "w", "--weight-kind", "frequency"],
    "large category": ["y ~ a + C(firm)"],
    "transforms": ["y ~ poly(a, 2) + scale(b) + bs(firm, df=4)"],
    "dates": ["y ~ when + C(when.dt.quarter)", "--time-unit", "day"],
    "51 targets": [" + ".join(f"I(y + {k} * b)" for k in range(51)) + " ~ a"],
}

CALLS = {
    "predict": lambda model, rows: model.predict(rows),
    "predict_interval": lambda model, rows: model.predict_interval(rows),
    "conf_int": lambda model, rows: model.conf_int(),
    "cov_params": lambda model, rows: model.cov_params(),
    "to_frame": lambda model, rows: model.to_frame().index.tolist(),
    "get_params": lambda model, rows: sorted(model.get_params(deep=False)),
    "text": lambda model, rows: str(model),
    "html": lambda model, rows: model._repr_html_(),
}


def figure(model, name, rows):
    """An attribute, or what a call returns, for JSON: its shape and up to 40 of its entries."""
    value = CALLS[name](model, rows) if name in CALLS else getattr(model, name)
    array = np.asarray(value)
    entries = array.ravel()[:: array.size // 40 + 1]
    is_number = array.dtype.kind in "fiub"
    return {
        "shape": list(array.shape),
        "entries": entries.tolist() if is_number else [*map(str, entries)],
    }


def figures(model, rows):
    """Every figure that the model has."""
    if type(model).__name__ == "Report":
        return {name: figure(model, name, rows) for name in ("text", "html")}
    found = {}
    for name in dir(model):
        if name.startswith("_") or name in ("steps", "named_steps", "result_"):
            continue
        try:
            if name in CALLS or not callable(getattr(model, name)):
                found[name] = figure(model, name, rows)
        except (AttributeError, TypeError, ValueError):  # Such as the errors of a ridge fit.
            continue
    return found


def inner_model(model):
    """The fit that an accumulator, an estimator or a pipeline holds, if any."""
    if isinstance(model, gm.Accumulator):
        return model.fit() if model.nobs else None
    return getattr(model[-1] if hasattr(model, "steps") else model, "result_", None)


def run_command(*arguments):
    command = [sys.executable, "-m", "gramian", *arguments]
    return subprocess.check_output(command, text=True)


def read_fixtures(label):
    """The files by name, and the figures of each model."""
    with tarfile.open(FIXTURES / f"models-{label}.tar.xz") as archive:
        members = {entry.name: archive.extractfile(entry).read() for entry in archive}
    return members, json.loads(members.pop("figures.json"))


def write_fixtures(label, cases=CASES, commands=COMMANDS):
    path = FIXTURES / f"models-{label}.tar.xz"
    members, known = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        state, data = Path(scratch) / "state", Path(scratch) / "rows.csv"
        for name in cases:
            case = CASES[name]
            model = case.make()
            members[f"{name}.pickle"] = pickle.dumps(model)
            with contextlib.suppress(AttributeError, ValueError):  # Not all go into a file.
                model.save(state)
                members[f"{name}.gramian"] = state.read_bytes()
            inner = inner_model(model)
            known[name] = {
                "class": type(model).__name__,
                "own": figures(model, case.rows),
                "inner": {} if inner is None else figures(inner, case.rows),
            }
            if pickle.dumps(model) != members[f"{name}.pickle"]:  # Use may fill caches.
                members[f"{name}.used.pickle"] = pickle.dumps(model)
        FILED.to_csv(data, index=False)
        for name in commands:
            run_command("fit", data, *COMMANDS[name], "--save", state)
            members[f"command: {name}.gramian"] = state.read_bytes()
            predicted = pd.read_csv(io.StringIO(run_command("predict", state, data)))
            known[f"command: {name}"] = {"predicted": predicted.to_numpy()[::20].tolist()}
    members["figures.json"] = json.dumps(known).encode()
    with tarfile.open(path, "x:xz") as archive:
        for name, contents in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))
