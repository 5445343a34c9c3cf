"""pandas, Polars and Arrow input: read column by column, with names and nulls."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import gramian as gm
from reference import assert_digits, exact_fit
from synthetic import problem


def in_chunks(table):
    """Cut each column at rows of its own, off any byte boundary, with an empty chunk too."""
    columns = {}
    for k, name in enumerate(table.column_names):
        whole, cut = table[name].combine_chunks(), 3 + 2 * k
        columns[name] = pa.chunked_array([whole[:cut], whole[:0], whole[cut:29], whole[29:]])
    return pa.table(columns)


def sliced(table):
    """The same rows, starting 5 rows into their buffers."""
    return pa.concat_tables([table[-5:], table]).combine_chunks()[5:]


def pandas_nullable(table):
    masked = {pa.int64(): "Int64", pa.uint8(): "UInt8", pa.bool_(): "boolean"}
    masked |= {pa.float32(): "Float32", pa.float64(): "Float64"}
    dtypes = {arrow: pd.api.types.pandas_dtype(name) for arrow, name in masked.items()}
    return table.to_pandas(types_mapper=dtypes.get)


KEEP_NULLS = {
    "arrow": lambda table: table,
    "arrow batch": lambda table: table.combine_chunks().to_batches()[0],
    "arrow chunked": in_chunks,
    "arrow sliced": sliced,
    "polars": pl.from_arrow,
    "polars chunked": lambda table: pl.from_arrow(in_chunks(table), rechunk=False),
    "polars sliced": lambda table: pl.from_arrow(sliced(table), rechunk=False),
    "pandas nullable": pandas_nullable,
    "pandas on arrow": lambda table: in_chunks(table).to_pandas(types_mapper=pd.ArrowDtype),
}
CONTAINERS = KEEP_NULLS | {"pandas": lambda table: table.to_pandas()}


def mixed_columns(rng, rows):
    """One array could not hold these: the integers and times would lose their last digits."""
    return {
        "size": rng.standard_normal(rows),
        "ratio": rng.random(rows, np.float32),
        "serial": 1_700_000_000_000_000_000 + rng.integers(0, 100, rows),
        "grade": rng.integers(0, 256, rows, np.uint8),
        "flag": rng.random(rows) < 0.5,
        "when": np.datetime64("2024-05-01", "ns") + rng.integers(0, 1000, rows),
        "wait": rng.integers(0, 1000, rows).astype("timedelta64[ms]"),
    }


@pytest.mark.parametrize("rows", [61, 10_001])
@pytest.mark.parametrize("container", CONTAINERS)
def test_mixed_columns(rng, container, rows):
    columns, y = mixed_columns(rng, rows), rng.standard_normal(rows)
    fit = gm.fit(CONTAINERS[container](pa.table(columns)), y)
    assert fit.names == ("const", *columns)
    assert_digits(fit, exact_fit(columns, y))


@pytest.mark.parametrize("rows", [101, 10_001])
@pytest.mark.parametrize("container", KEEP_NULLS)
def test_nulls_are_missing(rng, container, rows):
    columns = mixed_columns(rng, rows) | {"y": rng.standard_normal(rows), "w": rng.random(rows)}
    null = {name: rng.random(rows) < 0.04 for name in columns}
    kept = ~np.any(list(null.values()), axis=0)
    table = pa.table({name: pa.array(columns[name], mask=null[name]) for name in columns})
    X = CONTAINERS[container](table.drop_columns(["y", "w"]))
    rest = CONTAINERS[container](table.select(["y", "w"]))

    fit = gm.fit(X, rest["y"], weights=rest["w"], missing="drop")
    complete = {name: values[kept] for name, values in columns.items()}
    y, weights = complete.pop("y"), complete.pop("w")
    assert (fit.nobs, fit.n_dropped) == (kept.sum(), rows - kept.sum())
    assert_digits(fit, exact_fit(complete, y, weights=weights))
    gaps = np.any([null[name] for name in complete], axis=0)
    assert (np.isnan(fit.predict(X)) == gaps).all()


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_null_is_reported_by_row_and_name(rng, container):
    age = pa.array(rng.integers(0, 90, 50), mask=np.arange(50) == 41)
    X = CONTAINERS[container](pa.table({"size": rng.random(50), "age": age}))
    with pytest.raises(ValueError, match=r"(?s)(?=.*row 41)(?=.*age)"):
        gm.fit(X, rng.random(50))


@pytest.mark.parametrize("container", CONTAINERS)
def test_series_and_tables_of_targets(rng, container):
    x, y = problem(rng, 50, 1)
    table = CONTAINERS[container](pa.table({"dose": x[:, 0], "effect": y}))
    exact = exact_fit(x, y)
    assert_digits(gm.fit(table["dose"], table["effect"]), exact)
    assert_digits(gm.polyfit(table["dose"], table["effect"], 1), exact)
    assert_allclose(gm.fit(x, table).params, [[0, 1], exact.params], atol=1e-13)


@pytest.mark.parametrize("series", [pd.Series, pl.Series])
def test_a_series_keeps_its_name(series):
    assert gm.fit(series([0, 1, 2]).rename("dose"), [1, 3, 4]).names == ("const", "dose")


@pytest.mark.parametrize("container", CONTAINERS)
def test_times_in_a_zone_are_instants(rng, container):
    """The hours span a change to summer time, which a wall clock would count as a jump."""
    instants = np.datetime64("2024-03-30T00", "us") + np.arange(50) * np.timedelta64(1, "h")
    table = pa.table({"when": pa.array(instants, pa.timestamp("us", "Europe/Paris"))})
    y = rng.standard_normal(50)
    assert_digits(gm.fit(CONTAINERS[container](table), y), exact_fit(instants, y))


@pytest.mark.parametrize("container", ["arrow", "polars", "pandas on arrow"])
def test_dates(rng, container):
    days, y = np.datetime64("2024-01-01") + np.arange(50), rng.standard_normal(50)
    assert_digits(gm.fit(CONTAINERS[container](pa.table({"day": days})), y), exact_fit(days, y))


@pytest.mark.parametrize("container", CONTAINERS)
def test_predict_matches_columns_by_name(rng, container):
    X, y = problem(rng, 50, 2)
    table, convert = pa.table({"north": X[:, 0], "east": X[:, 1]}), CONTAINERS[container]
    fit = gm.fit(convert(table), y)
    assert_allclose(fit.predict(convert(table.select(["east", "north"]))), fit.predict(X))
    with pytest.raises(ValueError, match="east"):
        fit.predict(convert(table.rename_columns(["north", "west"])))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("encode", [lambda a: a, pa.Array.dictionary_encode], ids=["text", "codes"])
def test_a_text_column_is_refused_by_name(rng, encode, container):
    table = pa.table({"size": rng.random(50), "city": encode(pa.array(["1", "2"] * 25))})
    with pytest.raises((TypeError, ValueError), match="city"):
        gm.fit(CONTAINERS[container](table), rng.random(50))


def test_pandas_rows_in_any_order_with_the_same_labels(rng):
    X, y = problem(rng, 50, 2)
    table = pd.DataFrame(X).assign(y=y).sample(frac=1, random_state=0)[::-1]
    assert_digits(gm.fit(table[[0, 1]], table.y), exact_fit(X, y))


def test_pandas_labels_must_agree_for_weights_and_residuals(rng):
    table = pd.DataFrame(rng.random((20, 3)), columns=["x", "y", "w"])
    with pytest.raises(ValueError, match="index"):
        gm.fit(table.x, table.y, weights=table.w[::-1])
    with pytest.raises(ValueError, match="index"):
        gm.fit(table.x, table.y).residuals(table.x, table.y[::-1])


@pytest.mark.parametrize("names", ["abc", "ca"])
@pytest.mark.parametrize("layout", ["one array", "an array a column", "mixed", "masked"])
def test_pandas_frames_are_not_copied(rng, layout, names):
    X, y = problem(rng, 200_000, 3)
    frame = pd.DataFrame(dict(zip("abc", X.T, strict=True)), copy=layout == "one array")
    if dtypes := {"mixed": {"a": "float32"}, "masked": "Float64"}.get(layout):
        frame = frame.astype(dtypes)
    fit = gm.fit(frame[list(names)], y)
    tracemalloc.start()
    predicted = fit.predict(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * predicted.nbytes
    assert_allclose(predicted, frame[list(names)].to_numpy(float) @ fit.coef + fit.intercept)


@pytest.mark.parametrize("rows", [50, 20_000])
@pytest.mark.parametrize("extra", ["none", "text", "long", "masked"])
@pytest.mark.parametrize("joined", [False, True])
def test_a_wide_pandas_frame_fits_as_its_columns_do(rng, rows, extra, joined):
    columns = {name: rng.normal(size=rows) for name in "abcdefgy"}
    counts = rng.integers(0, 9, rows)
    columns |= {
        "none": {},
        "text": {"k": counts, "flag": counts > 4, "city": rng.choice(["Lima", "Oslo"], rows)},
        "long": {"k": 2**60 + counts, "short": rng.normal(size=rows).astype(np.float32)},
        "masked": {"k": pd.Series(counts, dtype="Int64").mask(counts == 0)},
    }[extra]
    frame = pd.DataFrame(columns, copy=joined)
    fit, expected = gm.fit("y ~ .", frame), gm.fit("y ~ .", columns)
    np.testing.assert_allclose(fit.params, expected.params, rtol=1e-12)
    np.testing.assert_allclose(fit.predict(frame.iloc[:, ::-1]), expected.predict(columns), 1e-9)
    assert list(frame.columns) == list(columns)
