"""Formulas on tables, files and Dask arrays, and the command."""

import compileall
import gzip
import io
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

import gramian as gm
from fitting import shape
from harness import optional, peak_extra_megabytes
from synthetic import problem

smf, pyfixest = optional("statsmodels.formula.api"), optional("pyfixest")
da, pds = optional("dask.array"), optional("polars_ds")
MILLION = 1_000_000


def table(rng, rows, columns, levels=0):
    """A pandas frame, and the formula for its numbers."""
    X, y = problem(rng, rows, columns)
    frame = pd.DataFrame({f"x{k}": c for k, c in enumerate(X.reshape(rows, -1).T)} | {"y": y})
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    if levels:
        names = pd.Series([f"city{k}" for k in range(levels)])
        frame["city"] = names.take(rng.integers(0, levels, rows)).reset_index(drop=True)
    return frame, formula


def test_numeric_formula(bench, rng):
    frame, formula = table(rng, 2 * MILLION, 10)
    X, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
    job = "numeric formula on a data frame, 2e6 x 10"
    bench.within(job, lambda: gm.fit(formula, frame), lambda: gm.fit(X, y), 1.2, of="arrays")


@pytest.mark.parametrize(
    ("rows", "columns", "levels", "target"),
    [(2 * MILLION, 10, 50, 5), (300_000, 3, 8, 2), (200_000, 5, 500, 2), (200, 2, 3, 1)],
)
def test_category(bench, rng, rows, columns, levels, target):
    frame, formula = table(rng, rows, columns, levels)
    absorbed = {"vcov": "iid", "copy_data": False, "store_data": False, "lean": True}
    peers = {
        "pyfixest (absorbs the category)": pyfixest
        and (lambda: pyfixest.feols(f"{formula} | city", frame, **absorbed)),
    }
    if levels <= 50:
        peers["statsmodels"] = smf and (lambda: smf.ols(f"{formula} + C(city)", frame).fit())
    job = f"formula, {shape(rows, columns)} and a category of {levels} levels"
    bench.race(job, lambda: gm.fit(f"{formula} + C(city)", frame).bse, peers, target)


@pytest.mark.parametrize(
    ("rows", "levels", "cov"),
    [(200_000, 500, "cluster"), (2 * MILLION, 1000, "HC1"), (200_000, 1000, "HC1")],
)
def test_category_with_robust_errors(bench, rng, rows, levels, cov):
    frame, formula = table(rng, rows, 2, levels)
    cluster, vcov = ("city", {"CRV1": "city"}) if cov == "cluster" else (None, cov)
    absorbed = {"vcov": vcov, "copy_data": False, "store_data": False, "lean": True}
    peer = pyfixest and (lambda: pyfixest.feols(f"{formula} | city", frame, **absorbed))
    bench.race(
        f"formula, {shape(rows, 2)} and a category of {levels} levels, {cov} errors",
        lambda: gm.fit(f"{formula} + C(city)", frame, cov=cov, cluster=cluster).bse,
        {"pyfixest (absorbs the category)": peer},
        2,
    )


@pytest.mark.parametrize(("rows", "firms", "years"), [(200_000, 1000, 50), (500_000, 60, 50)])
def test_two_categories(bench, rng, rows, firms, years):
    frame, formula = table(rng, rows, 2, firms)
    frame["year"] = rng.integers(0, years, rows)
    absorbed = {"vcov": "iid", "copy_data": False, "store_data": False, "lean": True}
    peer = pyfixest and (lambda: pyfixest.feols(f"{formula} | city + year", frame, **absorbed))
    bench.race(
        f"formula, {shape(rows, 2)} and categories of {firms} and {years} levels",
        lambda: gm.fit(f"{formula} + C(city) + C(year)", frame).bse,
        {"pyfixest (absorbs the categories)": peer},
        2,
    )


X0, X1 = pl.col("x0"), pl.col("x1")
# The peer is told the levels, and takes plain powers for the orthogonal ones.
COMPUTED = {
    "x0 + x1": [X0, X1],
    "x0 * x1 + np.exp(x1)": [X0, X1, (X0 * X1).alias("a"), X1.exp().alias("b")],
    "scale(x0) + center(x1)": [(X0 - X0.mean()) / X0.std(), X1 - X1.mean()],
    "poly(x0, 3)": [X0, (X0 * X0).alias("a"), (X0 * X0 * X0).alias("b")],
    "x0 + city": [X0, *((pl.col("city") == f"city{k}").cast(float).alias(f"d{k}") for k in (1, 2))],
}


@pytest.mark.parametrize(("rows", "target"), [(1000, 1), (2 * MILLION, 2)])
@pytest.mark.parametrize("terms", COMPUTED)
def test_computed_terms(bench, rng, terms, rows, target):
    frame = pl.from_pandas(table(rng, rows, 2, 3 * ("city" in terms))[0])
    peer = pds and (lambda: frame.select(pds.lin_reg(*COMPUTED[terms], target="y", add_bias=True)))
    job = f"formula y ~ {terms}, {shape(rows, 2)}"
    bench.race(job, lambda: gm.fit(f"y ~ {terms}", frame).params, {"polars-ds": peer}, target)


@pytest.mark.parametrize("rows", [1000, 2 * MILLION])
def test_predict(bench, rng, rows):
    frame, terms = pl.from_pandas(table(rng, rows, 2)[0]), "x0 * x1 + np.exp(x1)"
    fit = gm.fit(f"y ~ {terms}", frame)
    slopes = fit.coef[[0, 1, 3, 2]].tolist()
    total = sum((b * x for b, x in zip(slopes, COMPUTED[terms], strict=True)), fit.intercept)
    peers = {"a Polars expression": lambda: frame.select(total)}
    bench.race(f"predict, y ~ {terms}, {shape(rows, 2)}", lambda: fit.predict(frame), peers, 1)


@pytest.mark.parametrize(
    ("name", "count", "rows"),
    [
        *[("csv", 200, 500), ("csv", 20, 10_000), ("parquet", 200, 500)],
        *[("csv", 1, 5000), ("csv", 1, 300_000), ("csv.gz", 1, 100_000)],
    ],
)
def test_three_columns_of_files(bench, rng, tmp_path, name, count, rows):
    frame = pl.from_pandas(table(rng, rows, 9)[0])
    (frame.write_parquet if name == "parquet" else frame.write_csv)(content := io.BytesIO())
    packed = gzip.compress(content.getvalue(), 1) if "gz" in name else content.getvalue()
    for k in range(count):
        (tmp_path / f"{k}.{name}").write_bytes(packed)
    scan, paths = pl.scan_parquet if name == "parquet" else pl.scan_csv, tmp_path / f"*.{name}"

    def peer():
        rows = scan(paths).select("y", "x0", "x1").collect()
        return rows.select(pds.lin_reg("x0", "x1", target="y", add_bias=True))

    bench.race(
        f"fit from {count} {name} file{'s' * (count > 1)} of {shape(rows, 10)}, 3 columns used",
        lambda: gm.fit("y ~ x0 + x1", paths).params,
        {"Polars + polars-ds": pds and peer},
        2 if count * rows > 5000 else 1,
    )


@pytest.mark.parametrize(("kind", "factor"), [("csv", 1.15), ("parquet", 1.3)])
def test_file(bench, rng, tmp_path, kind, factor):
    frame, formula = table(rng, 2 * MILLION, 11)
    path = tmp_path / f"data.{kind}"
    getattr(pl.from_pandas(frame), f"write_{kind}")(path)
    read, job = getattr(pl, f"read_{kind}"), f"fit from {kind}, 2e6 x 12"
    try:
        bench.within(
            job, lambda: gm.fit(formula, path), lambda: read(path), factor, of="Polars' reading"
        )
        memory = peak_extra_megabytes("", f"gm.fit({formula!r}, {str(path)!r})")
        bench.limit(f"{job}: memory", memory, 500, "MB")
    finally:
        path.unlink()


@pytest.mark.skipif(da is None, reason="needs Dask")
def test_dask(bench, rng):
    """The blocks are in memory, and share it: what is timed is the fit, not the making of data."""
    X, y = problem(rng, 4 * MILLION, 10)
    blocks = [da.from_array(x, (MILLION, *x.shape[1:]), name=False) for x in (X, y)]
    lazy_X, lazy_y = (da.concatenate([x] * 10) for x in blocks)

    def lstsq():
        with threadpool_limits(1):  # Twice as quick as with BLAS threads inside Dask's.
            return da.linalg.lstsq(lazy_X, lazy_y)[0].compute()

    peers = {"dask.array.linalg.lstsq": lstsq}
    bench.race("Dask array, 4e7 x 10", lambda: gm.fit(lazy_X, lazy_y).params, peers, 10)


@pytest.mark.skipif(da is None, reason="needs Dask")
@pytest.mark.parametrize(("rows", "partitions", "target"), [(2000, 4, 1), (4 * MILLION, 8, 2)])
def test_dask_frame(bench, rng, rows, partitions, target):
    frame, formula = table(rng, rows, 4)
    dask = optional("dask")
    lazy = optional("dask.dataframe").from_pandas(frame, npartitions=partitions).persist()

    @dask.delayed
    def products(part):
        columns = np.column_stack([np.ones(len(part)), part])
        return columns.T @ columns

    def normal_equations():
        with threadpool_limits(1) if rows > MILLION else nullcontext():
            total = sum(dask.compute(*map(products, lazy.to_delayed())))
        return np.linalg.solve(total[:-1, :-1], total[:-1, -1])

    job = f"Dask data frame, {shape(rows, 4)} in {partitions} partitions"
    peers = {"XᵀX of each partition, by NumPy": normal_equations}
    bench.race(job, lambda: gm.fit(formula, lazy).params, peers, target)


def process(*arguments):
    compileall.compile_dir(gm.__path__[0], quiet=1)  # As installing does.
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""


@pytest.mark.parametrize(
    ("formula", "target"),
    [("y ~ x0 + x1 + C(city)", 2), ("y ~ x0 * city + np.exp(x1)", 2), ("y ~ bs(x0, df=4)", 1)],
)
def test_command(bench, rng, tmp_path, formula, target):
    path = tmp_path / "small.csv"
    table(rng, 200, 2, 3)[0].to_csv(path, index=False)
    script = SCRIPT if "np." not in formula else f"import numpy as np{SCRIPT}"
    peers = {"pandas + statsmodels script": smf and process("-c", script, path, formula)}
    job = f"`gramian fit` of {formula}, 200 rows, whole process"
    bench.race(job, process("-m", "gramian", "fit", path, formula), peers, target)


PREDICTING = """
import sys, polars as pl
total = 1 + 2 * pl.col("x0") + 3 * pl.col("x1")
pl.scan_csv(sys.argv[1]).select(total).collect().write_csv(sys.stdout.buffer)
"""


def test_predict_command(bench, rng, tmp_path):
    path, state = tmp_path / "small.csv", tmp_path / "state"
    frame, formula = table(rng, 200, 2)
    frame.to_csv(path, index=False)
    process("-m", "gramian", "fit", path, formula, "--save", state)()
    peers = {"Polars script with the coefficients written in": process("-c", PREDICTING, path)}
    job = "`gramian predict`, 200 rows, whole process"
    bench.race(job, process("-m", "gramian", "predict", state, path), peers, 1)
