"""A table gives the same terms and figures from any container, and predicts for any other."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from gramian.sklearn import LinearRegression

ROWS = 60


class Kind(NamedTuple):
    values: pa.Array  # Three, in ascending order.
    numbers: list | None = None  # What they count as in a term, but for an offset.
    top: str | None = None  # Code that is true for all but the first.
    lacking: tuple[str, ...] = ()  # The containers that have no such type.


def ordered(values):
    return pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.int8()), values, ordered=True)


def numbers(values, arrow_type, lacking=()):
    offsets = [float(value - values[0]) for value in values]
    return Kind(pa.array(values, arrow_type), offsets, f"k > {values[0]}", lacking)


def times(start, steps, unit, zone=None, top=None):
    ticks = np.datetime64(start, unit) + np.array(steps)
    seconds = (ticks - ticks[0]) / np.timedelta64(1, "s")
    return Kind(pa.array(ticks, pa.timestamp(unit, zone)), list(seconds), top)


def texts(arrow_type, lacking=()):
    return Kind(pa.array(["Lima", "Oslo", "Århus"], arrow_type), None, "k >= 'Oslo'", lacking)


DAYS = [dt.date(1969, 12, 31), dt.date(2024, 1, 1), dt.date(2024, 2, 29)]
DAY_SECONDS = [(day - DAYS[0]).total_seconds() for day in DAYS]
MONTHS = pd.PeriodIndex(["2023-12", "2024-01", "2024-02"], freq="M")
KINDS = {
    "int8": numbers([-3, 9, 10], pa.int8()),
    "uint32": numbers([2, 10, 4_000_000_000], pa.uint32()),
    "long integers": numbers([2**60, 2**60 + 1, 2**60 + 3], pa.int64())._replace(top=None),
    "float16": Kind(pa.array(np.array([0.5, 2, 3], np.float16)), [0.5, 2, 3], "k > 1"),
    "float32": Kind(pa.array([0.1, 2, 10.25], pa.float32()), None, "k > 1"),
    "float64": numbers([-0.1, 2, 10.25], pa.float64()),
    "decimal": numbers([Decimal(x) for x in ("0.35", "2.00", "10.25")], pa.decimal128(9, 2)),
    "bool": Kind(pa.array([False, True, True]), [0, 1, 1], "~~k"),
    "bool8": Kind(pa.array([0, 1, 5], pa.int8()).cast(pa.bool8()), [0, 1, 1], "~~k", ("csv",)),
    "string": texts(pa.string()),
    "string_view": texts(pa.string_view(), ("csv",)),
    "json": texts(pa.json_(), ("csv",)),
    "binary": texts(pa.binary())._replace(top=None),
    "dictionary": texts(pa.dictionary(pa.int8(), pa.string())),
    "ordered": Kind(ordered(["low", "mid", "high"]), None, "k >= 'mid'", ("csv",)),
    "date32": Kind(pa.array(DAYS), DAY_SECONDS, "k.dt.year > 2000"),
    "date64": Kind(pa.array(DAYS, pa.date64()), DAY_SECONDS, "k.dt.day < 30"),
    "seconds": times("2024-01-01", [0, 60, 3600], "s", top="k > '2024-01-01 00:00:30'"),
    "milliseconds": times("2024-01-01", [0, 1500, 2250], "ms", top="k.dt.second > 0"),
    "nanoseconds": times("2024-01-01", [0, 1, 1000], "ns"),
    # The clocks go back between the last two, which both show 02:30.
    "zoned": times("2024-10-26T23:30", [0, 3600, 7200], "s", "Europe/Paris"),
    "local hours": times(
        "2024-01-01T06", [0, 3600, 7200], "s", "Asia/Kolkata", "k.dt.hour >= 12"
    )._replace(lacking=("csv",)),
    "duration": Kind(
        pa.array([-1500, 9000, 10**8], pa.duration("ms")),
        [-1.5, 9, 1e5],
        "k.dt.total_seconds() > 0",
        ("csv",),
    ),
    "short duration": Kind(
        pa.array([1, 2, 1000], pa.duration("ns")), [1e-9, 2e-9, 1e-6], None, ("csv",)
    ),
    "time of day": Kind(pa.array([dt.time(hour) for hour in (9, 10, 17)], pa.time32("s"))),
    "period": Kind(pa.array(MONTHS.array), [0, 31 * 86400, 62 * 86400], "k.dt.month < 3", ("csv",)),
}


def in_chunks(table):
    return pa.Table.from_batches(table.to_batches(max_chunksize=23))


def with_run_ends(table):
    runs = pa.RunEndEncodedArray.from_arrays(np.arange(1, ROWS + 1), table["k"].chunk(0))
    return in_chunks(table.set_column(0, "k", runs))


def as_pandas(table):
    """Where Arrow's own conversion would change the values, they are put right."""
    frame, column = table.to_pandas(), table["k"]
    if column.type in (pa.bool8(), pa.int64()):
        frame["k"] = pd.array(column.to_pylist())
    if pa.types.is_dictionary(column.type) and not column.type.ordered:
        frame["k"] = frame.k.astype("str").mask(frame.k.isna())
    return frame


def as_polars(table):
    frame, arrow_type = pl.from_arrow(in_chunks(table), rechunk=False), table["k"].type
    if pa.types.is_dictionary(arrow_type) and arrow_type.ordered:
        return frame.cast({"k": pl.Enum(table["k"].chunk(0).dictionary.to_pylist())})
    return frame


def containers(table, lacking, folder):
    with dask.config.set({"dataframe.convert-string": False}):
        partitioned = dd.from_pandas(as_pandas(table), npartitions=3)
    held = {
        "arrow": in_chunks(table),
        "run ends": with_run_ends(table),
        "pandas": as_pandas(table),
        "pandas on arrow": in_chunks(table).to_pandas(types_mapper=pd.ArrowDtype),
        "polars": as_polars(table),
        "dask": partitioned,
        "parquet": folder / "table.parquet",
    }
    pq.write_table(table, held["parquet"], row_group_size=23)
    if "csv" not in lacking:
        held["csv"] = folder / "table.csv"
        pyarrow.csv.write_csv(table, held["csv"])
    return held


def designs(kind, codes):
    """Each way to use the column in a formula, with the columns that it stands for."""
    distinct = 2 if kind.numbers == [0, 1, 1] else 3
    yield "C(k)", np.eye(distinct)[np.minimum(codes, distinct - 1), 1:]
    if kind.numbers:
        yield "k", np.array(kind.numbers)[codes]
    if kind.top:
        yield f"I({kind.top})", codes > 0


@pytest.mark.parametrize("name", KINDS)
def test_the_container_does_not_matter(rng, tmp_path, name):
    kind, codes, gaps = KINDS[name], rng.integers(3, size=ROWS), rng.random(ROWS) < 0.1
    x, y = rng.standard_normal((2, ROWS))
    choices = pa.concat_arrays([kind.values, pa.nulls(1, kind.values.type)])
    column = pa.concat_arrays([choices[j : j + 1] for j in np.where(gaps, 3, codes)])
    held = containers(pa.table({"k": column, "x": x, "y": y}), kind.lacking, tmp_path)

    for term, columns in designs(kind, codes):
        X = np.column_stack([np.ones(ROWS), x, columns])
        sizes = abs(X).max(axis=0)
        params = np.linalg.lstsq(X[~gaps] / sizes, y[~gaps])[0] / sizes
        fitted, names = np.where(gaps, np.nan, X @ params), None
        for source, target in zip(held, rng.permutation(list(held)), strict=True):
            case = f"{term} from {source}, for {target}"
            fit = gm.fit(f"y ~ x + {term}", held[source])
            found = [name.replace(".0]", "]") for name in fit.names]  # Floats keep their point.
            names = names or found
            assert (found, fit.n_dropped) == (names, gaps.sum()), case
            assert_allclose(fit.coef, params[1:], rtol=1e-9, err_msg=case)
            assert_allclose(fit.predict(held[target]), fitted, rtol=0, atol=1e-9, err_msg=case)


TIMES_OF_DAY = [dt.time(9), dt.time(10, microsecond=500_000), dt.time(11, second=10)]


def fit_of(term, column):
    y = np.arange(len(column)) ** 2.0
    return gm.fit(f"y ~ {term}", {"k": column, "y": y})


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["01", "02", "10"], [1, 2, 10]),
        (["01", "02", "10"], ["01", "02", "10"]),
        (["+0.50", "1e1", "12.25"], [0.5, 10, 12.25]),
        ([f"0{2**62 + j}" for j in range(3)], [2**62 + j for j in range(3)]),
        (["e\u0301", " f", "g "], ["e\u0301", " f", "g "]),
        (["09:00:00.000000000", "10:00:00.500", "11:00:10"], TIMES_OF_DAY),
        (["TRUE", "FALSE", "TRUE"], ["TRUE", "FALSE", "TRUE"]),
    ],
)
def test_a_level_is_found_however_a_file_spells_it(tmp_path, written, values):
    frame = pd.DataFrame({"k": values * 2, "y": [1.0, 2, 4, 3, 6, 8]})
    frame.assign(k=written * 2).to_csv(path := tmp_path / "table.csv", index=False)
    means = frame.groupby("k").y.transform("mean")
    assert_allclose(gm.fit("y ~ C(k)", path).predict(frame), means)
    assert_allclose(gm.fit("y ~ C(k)", frame).predict(path), means)


def test_a_baseline_and_stated_levels_are_found_among_padded_ones(tmp_path):
    (path := tmp_path / "table.csv").write_text("k,y\n01,1\n02,5\n01,3\n02,7\n")
    assert_allclose(gm.fit("y ~ C(k, Treatment(2))", path).params, [6, -4])
    assert_allclose(gm.fit("y ~ C(k, levels=[2, 1])", path).params, [6, -4])


def test_spellings_that_both_occur_stay_apart(tmp_path):
    (path := tmp_path / "table.csv").write_text("k,y\n01,1\n1,5\n01,3\n1,7\n")
    assert_allclose(gm.fit("y ~ C(k)", path).predict({"k": [1]}), 6)
    with pytest.raises(ValueError, match="has not seen"):
        fit_of("C(k)", ["1.1", "1.2"] * 2).predict({"k": ["1.10"]})


@pytest.mark.parametrize(
    "columns",
    [
        [np.array(["2024-01-01T10:30", "2024-01-02"], f"M8[{u}]") for u in ("m", "s", "ms", "ns")],
        [np.array([2, 48], "m8[h]").astype(f"m8[{u}]") for u in ("h", "s", "us", "ns")],
        [
            pd.to_datetime(["2024-01-01 04:00Z", "2024-07-01 00:00Z"]).tz_convert(zone)
            for zone in ("America/Lima", "Asia/Tokyo", None)
        ],
    ],
)
def test_neither_resolution_nor_zone_names_a_level(columns):
    assert len({fit_of("C(k)", column.repeat(2)).names for column in columns}) == 1


def test_the_hour_that_a_clock_repeats_is_two_levels():
    instants = KINDS["zoned"].values.take([0, 1, 2] * 2)
    assert fit_of("C(k)", instants.to_pylist()).names == fit_of("C(k)", instants).names


@pytest.mark.parametrize(
    "values",
    [[30, 10, 20], DAYS[::-1], KINDS["zoned"].values[::-1]],
    ids=["numbers", "dates", "zoned"],
)
def test_ordered_levels_that_are_not_text(values):
    column = ordered(values).take([0, 1, 2] * 2)
    for held in column, column.to_pandas(), pd.Series(pd.arrays.ArrowExtensionArray(column)):
        assert_allclose(fit_of("k", held).params, [4.5, 4, 10])


@pytest.mark.parametrize("index_type", [pa.int8(), pa.uint32()])
def test_chunks_that_list_only_some_of_the_ordered_levels(index_type):
    def chunk(*levels):
        indices = pa.array([*range(len(levels))] * 2, index_type)
        return pa.DictionaryArray.from_arrays(indices, list(levels), ordered=True)

    parts = [chunk("mid", "high"), chunk("low", "mid", None)]
    expected = ("Intercept", "k[T.mid]", "k[T.high]")
    assert fit_of("k", pa.chunked_array(parts)).names == expected
    frames = [
        pd.DataFrame({"k": pd.Categorical(k, k), "y": [1, 2]})
        for k in (["mid", "high"], ["low", "mid"])
    ]
    assert (
        gm.fit("y ~ k", dd.from_map(lambda j: frames[j], [0, 1], enforce_metadata=False)).names
        == expected
    )


def test_dictionaries_that_together_outgrow_their_indices():
    indices = pa.array(np.arange(200) % 100, pa.int8())
    words = [[f"{letter}{j}" for j in range(100)] for letter in "ba"]
    column = pa.chunked_array([pa.DictionaryArray.from_arrays(indices, part) for part in words])
    fit, plain = fit_of("k", column), fit_of("k", column.to_pylist())
    assert fit.names == plain.names
    assert_allclose(fit.params, plain.params)


def test_intervals_of_pandas_in_arrow():
    bands = pd.Series(pd.cut([1, 5, 12] * 2, [0, 2, 10, 20]))
    assert fit_of("k", pa.array(bands)).names == fit_of("k", bands).names


IDS = pa.array([uuid.UUID(int=j).bytes for j in (2, 1)] * 3, pa.uuid())
SECRET = pa.opaque(pa.int64(), "secret", "somebody").wrap_array(pa.array([2, 1] * 3))


@pytest.mark.parametrize(
    "column",
    [
        IDS,
        SECRET,
        pa.array(["b", "a"] * 3, pa.string_view()),
        pa.array([b"b", b"a"] * 3, pa.binary_view()),
        pa.array([Decimal(2), Decimal(1)] * 3, pa.decimal32(3, 0)),
        pa.array([2000, 1000] * 3, pa.time64("ns")),
        pa.array([1, 0, 7, 0, 1, 0], pa.int8()).cast(pa.bool8()),
        pa.RunEndEncodedArray.from_arrays(range(1, 8), pa.array(list("abababa")))[1:],
        pa.array(pd.PeriodIndex(["2024", "2023"] * 3, freq="Y").array),
    ],
    ids=lambda column: str(column.type),
)
@pytest.mark.parametrize("in_pandas", [False, True])
def test_keys_of_rare_types(column, in_pandas):
    keys = pd.Series(pd.arrays.ArrowExtensionArray(column)) if in_pandas else column
    x = np.arange(6.0)
    fits = gm.fit_groups(x, x * [3, 2, 3, 2, 3, 2], keys)
    assert_allclose(fits.coef[:, 0], [2, 3])
    if in_pandas and (column is IDS or column is SECRET):
        pytest.importorskip("pandas", "3")  # Before it, pandas cannot list such values.
    assert len(set(fits.keys)) == 2


def test_extension_types_that_only_a_field_names():
    def table(name, details):
        metadata = {"ARROW:extension:name": name, "ARROW:extension:metadata": details}
        return pa.table(
            [[0, 1, 2]], schema=pa.schema([pa.field("k", pa.int64(), metadata=metadata)])
        )

    fit = gm.fit(table("pandas.period", '{"freq": "M"}'), [0, 31, 59], time_unit="day")
    assert_allclose(fit.params, [0, 1], atol=1e-14)
    unknown = table("somebody.secret", "")
    for X in unknown, pl.from_arrow(unknown), pa.table({"k": SECRET[:3]}):
        with pytest.raises(TypeError, match=r"column 'k' of X holds values of type .*secret"):
            gm.fit(X, [1, 2, 4])


def test_keys_that_are_lists_are_refused_by_name():
    with pytest.raises(TypeError, match="keys in column 'k'"):
        fit_of("C(k)", pa.array([[1], [2]]))


def test_decimals_are_the_nearest_doubles(rng):
    prices = [Decimal(int(cents)) / 100 for cents in rng.integers(10**6, size=200)]
    for arrow_type in pa.decimal128(9, 2), pa.decimal128(38, 18), pa.decimal256(50, 30):
        fit = gm.fit(pa.array(prices, arrow_type), np.array(prices, float))
        assert (fit.coef[0], fit.ssr) == (1, 0)


@pytest.mark.parametrize("name", ["float8_e5m2", "bfloat16", "int4"])
def test_dtypes_of_other_packages_are_refused(name):
    odd = np.arange(6).astype(getattr(pytest.importorskip("ml_dtypes"), name))
    y = np.arange(6.0)
    fit = gm.fit(y, y)
    for call in (
        lambda: gm.fit(odd, y),
        lambda: gm.fit(y, odd),
        lambda: gm.fit(y, y, weights=odd),
        lambda: gm.fit({"a": odd}, y),
        lambda: gm.fit("y ~ a", {"a": odd, "y": y}),
        lambda: fit.predict(odd),
        lambda: gm.SGD().update(odd, y),
    ):
        with pytest.raises(TypeError, match=name):
            call()


@pytest.mark.parametrize("make", [pa.array, lambda values: pa.chunked_array([values])])
def test_estimators_take_arrow_targets_and_weights(make):
    X, y = pa.table({"x": [0.0, 1, 2, 3]}), make([1.0, 3, 5, 0])
    model = LinearRegression().fit(X, y, make([1, 1, 1, 0]))
    assert_allclose([model.intercept_, *model.coef_], [1, 2])
    assert model.score(X, y, make([1, 1, 1, 0])) == pytest.approx(1)
