"""Data frames and formulas, in memory and in Dask."""

import dask
import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import BSpline
from threadpoolctl import ThreadpoolController

import gramian as gm
import peers
from designs import FLIGHT_FORMULA, FLIGHT_NUMBERS, flight_arrays, flight_table
from harness import fitting, sizes
from peers import polars_ds


@pytest.mark.parametrize("library", ["pandas", "Polars"])
@sizes(2_000_000)
def test_data_frame(bench, rows, library):
    X = flight_table(rows, *FLIGHT_NUMBERS)
    y = X.pop("arr_delay").to_numpy()
    if library == "Polars":
        X = pl.from_pandas(X)
    job = f"a {library} frame of integers and floats"
    bench.race(job, fitting(X, y), peers.normal_equations(X, y), 3)


@sizes(2_000_000)
def test_formula_of_numbers(bench, rows):
    table = flight_table(rows, *FLIGHT_NUMBERS)
    plain = fitting(table[FLIGHT_NUMBERS], table.arr_delay)
    bench.cost("a formula of ten columns", fitting(FLIGHT_FORMULA, table), "`gm.fit`", plain, 1.2)


@sizes(1_000_000)
def test_formula_with_categories(bench, rows):
    table = flight_table(rows, "dep_delay", "air_time", "carrier", "dest")
    ours = fitting("arr_delay ~ dep_delay + air_time + carrier + dest", table)
    others = peers.absorbing("arr_delay ~ dep_delay + air_time | carrier + dest", table)
    bench.race("a formula with categories of 16 and 104 levels", ours, others, 2)


@sizes(2_000_000)
def test_formula_with_computed_terms(bench, rows):
    table = pl.from_pandas(flight_table(rows, "dep_delay", "distance", "time_hour"))
    table = table.with_columns(pl.col("time_hour").str.to_datetime("%Y-%m-%dT%H:%M:%SZ"))
    delay, length = pl.col("dep_delay"), pl.col("distance").log()
    month = pl.col("time_hour").dt.month().cast(float)
    terms = [delay, length, (delay * length).alias("both"), month]
    theirs = polars_ds and polars_ds.lin_reg(*terms, target="arr_delay", add_bias=True)
    ours = fitting("arr_delay ~ dep_delay * np.log(distance) + I(time_hour.dt.month)", table)
    others = {"polars-ds": polars_ds and (lambda: table.select(theirs))}
    bench.race("a formula with a logarithm, a product and a date's month", ours, others, 2)


@sizes(2_000_000)
def test_formula_with_a_spline(bench, rows):
    table = flight_table(rows, "dep_time")
    x, y = table.dep_time.to_numpy(), table.arr_delay.to_numpy()

    def theirs():
        knots = np.pad(np.quantile(x, np.linspace(0, 1, 4)), 3, "edge")
        basis = BSpline.design_matrix(x, knots, 3, extrapolate=True)
        return np.linalg.solve((basis.T @ basis).toarray(), basis.T @ y)

    ours = fitting("arr_delay ~ bs(dep_time, df=5)", table)
    bench.race("a formula with a spline", ours, {"SciPy": theirs}, 2)


@sizes(3_000_000)
def test_predict_with_a_formula(bench, rows):
    table = flight_table(rows, "dep_delay", "carrier")
    table["carrier"] = pd.Categorical(table.carrier)
    fit = gm.fit("arr_delay ~ dep_delay + carrier", table)
    slope, *effects = fit.coef
    intercepts = fit.intercept + np.array([0, *effects])

    def theirs():
        return slope * table.dep_delay.to_numpy() + intercepts[table.carrier.cat.codes]

    job = "`predict` with a formula and a pandas categorical"
    bench.race(job, lambda: fit.predict(table), {"a NumPy expression": theirs}, 1)


def summed_products(blocks):
    """The normal equations of Dask's blocks of [X | y], with and without BLAS's own threads."""

    @dask.delayed
    def products(block):
        columns = np.column_stack([np.ones(len(block)), block])
        return columns.T @ columns

    def solve():
        total = sum(dask.compute(*map(products, blocks)))
        return np.linalg.solve(total[:-1, :-1], total[:-1, -1])

    single = ThreadpoolController().wrap(limits=1)(solve)
    return {"XᵀX of each block": solve, "XᵀX of each block, 1 BLAS thread": single}


@sizes(4_000_000)
def test_dask_array(bench, rows):
    data = np.column_stack(flight_arrays(rows))
    lazy = dask.array.from_array(data, (rows // 8, -1), name=False)
    others = summed_products(lazy.to_delayed().ravel())
    bench.race("a Dask array of 8 blocks", fitting(lazy[:, :-1], lazy[:, -1]), others, 2)


@sizes(4_000_000)
def test_dask_frame(bench, rows):
    table = flight_table(rows, *FLIGHT_NUMBERS)
    lazy = dask.dataframe.from_pandas(table, npartitions=8).persist()
    others = summed_products(lazy.to_delayed())
    bench.race("a Dask frame of 8 partitions", fitting(FLIGHT_FORMULA, lazy), others, 2)
