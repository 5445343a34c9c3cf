"""Fits of files, from Python and by the command."""

import compileall
import subprocess
import sys

import polars as pl
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet
import pytest

import gramian as gm
from designs import FLIGHT_FORMULA, FLIGHT_NUMBERS, flight_table
from harness import fitting, peak_extra_megabytes, scaled, sizes
from peers import polars_ds
from results import Memory

READERS = {"CSV": pyarrow.csv.read_csv, "Parquet": pyarrow.parquet.read_table}
WRITERS = {"CSV": pl.DataFrame.write_csv, "Parquet": pl.DataFrame.write_parquet}


def write_flights(folder, kind, rows, columns=FLIGHT_NUMBERS):
    path = folder / f"flights.{kind.lower()}"
    WRITERS[kind](pl.from_pandas(flight_table(rows, *columns)), path)
    return path


def repeat_file(path, count):
    """A pattern for `count` files that share the bytes of one."""
    for k in range(1, count):
        path.with_stem(f"flights{k}").hardlink_to(path)
    return str(path.with_stem("flights*"))


@pytest.mark.parametrize("kind", READERS)
@sizes(2_000_000)
def test_file(bench, rows, folder, kind):
    path = write_flights(folder, kind, rows)
    ours = fitting(FLIGHT_FORMULA, path)
    bench.cost(f"a {kind} file", ours, "pyarrow's read", lambda: READERS[kind](path), 1.15)


@pytest.mark.parametrize("kind", READERS)
def test_memory_of_files(record, folder, kind):
    """The table would take 1.8 GB in memory. The imports of the readers count too."""
    rows, count = scaled(2_000_000), 10
    pattern = repeat_file(write_flights(folder, kind, rows), count)
    statement = f"assert gm.fit({FLIGHT_FORMULA!r}, {pattern!r}).nobs == {rows * count}"
    record(Memory(f"{count} {kind} files", rows * count, peak_extra_megabytes("", statement), 500))


@sizes(1_000_000)
def test_few_columns_of_many_files(bench, rows, folder):
    pattern = repeat_file(write_flights(folder, "CSV", rows // 20), 20)

    def theirs():
        table = pl.scan_csv(pattern).select("arr_delay", "dep_delay", "air_time").collect()
        fit = polars_ds.lin_reg("dep_delay", "air_time", target="arr_delay", add_bias=True)
        return table.select(fit)

    ours = fitting("arr_delay ~ dep_delay + air_time", pattern)
    others = {"Polars and polars-ds": polars_ds and theirs}
    bench.race("3 of the 11 columns of 20 CSV files", ours, others, 2)


def process(*arguments):
    compileall.compile_dir(gm.__path__[0], quiet=1)  # As installing does.
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL
    )


FITTING = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""
PREDICTING = """
import sys, polars as pl
total = -4.83 + 1.019 * pl.col("dep_delay") - 0.00705 * pl.col("air_time")
pl.scan_csv(sys.argv[1]).select(total).collect().write_csv(sys.stdout.buffer)
"""


@sizes(300_000)
def test_fit_command(bench, rows, folder):
    path = write_flights(folder, "CSV", rows, ["dep_delay", "air_time", "origin"])
    formula = "arr_delay ~ dep_delay + air_time + origin"
    others = {"a statsmodels script": process("-c", FITTING, path, formula)}
    ours = process("-m", "gramian", "fit", path, formula)
    bench.race("`gramian fit`, the whole process", ours, others, 2)


@sizes(1_000_000)
def test_predict_command(bench, rows, folder):
    path, model = write_flights(folder, "CSV", rows), folder / "model.gramian"
    process("-m", "gramian", "fit", path, "arr_delay ~ dep_delay + air_time", "--save", model)()
    others = {"a Polars script": process("-c", PREDICTING, path)}
    ours = process("-m", "gramian", "predict", model, path)
    bench.race("`gramian predict`, the whole process", ours, others, 1)


@sizes(2_000_000)
def test_folder(bench, rows, folder):
    repeat_file(write_flights(folder, "Parquet", rows // 10), 10)

    def read():
        return sum(map(len, pyarrow.dataset.dataset(folder).to_batches()))

    ours = fitting(FLIGHT_FORMULA, folder)
    bench.cost("a folder of 10 Parquet files", ours, "reading its batches", read, 1.2)


@sizes(2_000_000)
def test_lazy_frame(bench, rows, folder):
    query = pl.scan_parquet(write_flights(folder, "Parquet", rows))

    def read():
        return sum(map(len, query.collect_batches()))

    bench.cost("a LazyFrame", fitting(FLIGHT_FORMULA, query), "reading its batches", read, 1.2)


@sizes(1_000_000)
def test_stream_of_tables(bench, rows):
    formula = "arr_delay ~ dep_delay + air_time + C(origin)"
    table = flight_table(rows, "dep_delay", "air_time", "origin")
    tables = [table[start : start + 1000] for start in range(0, rows, 1000)]

    def ours():
        accumulator = gm.Accumulator(formula)
        for each in tables:
            accumulator.update(each)
        return accumulator.fit()

    bench.cost("updates of 1,000 rows with a category", ours, "one fit", fitting(formula, table), 3)
