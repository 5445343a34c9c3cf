"""The same effects from arrays, tables, files, Dask and streams, and after storing."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import gramian as gm
from gramian._data.memory_table import LocalTable
from panels import assert_same_fit, panel
from stored_models import FIXTURES, TABLE, run_command

FORMULAS = ["y ~ a + b | firm", "y ~ a + kind | firm + year", "y ~ np.exp(a) | kind^year + firm[t]"]


@pytest.fixture
def data(rng):
    data = panel(rng, rows=900, firms=150).sort_values("year", ignore_index=True)
    data.loc[::40, "a"] = np.nan
    data["region"] = data.region.where(data.index != 5)
    return data


def in_files(data, folder, suffix):
    paths = [folder / f"{k}.{suffix}" for k in range(3)]
    for k, path in enumerate(paths):
        part = pl.from_pandas(data[300 * k : 300 * k + 300])
        part.write_csv(path) if suffix == "csv" else part.write_parquet(path)
    return paths


@pytest.mark.parametrize(
    "options", [{"cluster": "region"}, {"weights": "w", "cov": "HC1"}], ids=str
)
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("kind", ["polars", "arrow", "csv", "parquet", "dask"])
def test_the_container_does_not_matter(data, tmp_path, kind, formula, options):
    makers = {"polars": pl.from_pandas, "arrow": pa.table, "dask": lambda x: dd.from_pandas(x, 4)}
    source = makers[kind](data) if kind in makers else in_files(data, tmp_path, kind)
    fit, expected = gm.fit(formula, source, **options), gm.fit(formula, data, **options)
    assert_same_fit(fit, expected)
    predictions = expected.predict(data, unseen="nan")
    assert_allclose(fit.predict(data, unseen="nan"), predictions, 0, 1e-7)
    assert_allclose(np.asarray(expected.predict(source, unseen="nan")), predictions, 0, 1e-7)


def test_chosen_rows_and_streams(data):
    formula = FORMULAS[1]
    assert_same_fit(gm.fit(formula, data, where="shop > 1"), gm.fit(formula, data[data.shop > 1]))
    with pytest.raises(ValueError, match="only once"):
        gm.fit(formula, iter([data]))


def test_a_file_is_read_three_times(data, tmp_path, monkeypatch):
    reads, frames = [], LocalTable.frames
    monkeypatch.setattr(LocalTable, "frames", lambda *given: reads.append(1) or frames(*given))
    gm.fit(
        "y ~ a * kind + np.exp(b) | firm + year", in_files(data, tmp_path, "csv"), cluster="region"
    )
    assert len(reads) == 3


@pytest.mark.parametrize(
    "convert",
    [
        lambda firm: firm.astype(str),
        lambda firm: firm.astype("category"),
        lambda firm: firm / 2,
        lambda firm: firm + 2**62,
        lambda firm: pd.to_datetime(firm, unit="D", utc=True),
        lambda firm: pd.to_datetime(firm, unit="D").dt.date,
        lambda firm: [(key // 10, str(key % 10)) for key in firm],
    ],
)
def test_keys_of_any_kind(data, tmp_path, convert):
    data = data.dropna()
    keys, X = convert(data.firm), data[["a", "b"]]
    fit, expected = gm.fit(X, data.y, absorb=keys), gm.fit("y ~ a + b | firm", data)
    assert_allclose(fit.bse, expected.bse, 1e-10)
    fit.save(tmp_path / "fit.gramian")
    for model in (fit, gm.load(tmp_path / "fit.gramian"), pickle.loads(pickle.dumps(fit))):
        assert_allclose(model.predict(X, absorb=keys), expected.predict(data), 0, 1e-10)
        assert str(model.summary()) == str(fit.summary())


def test_arrays_agree_with_formulas(data):
    expected = gm.fit("y ~ a + b | firm + year", data, cluster="firm")
    for rows in (data, dd.from_pandas(data, 3)):
        X, keys = rows[["a", "b"]], rows[["firm", "year"]]
        fit = gm.fit(X, rows.y, absorb=keys, cluster=rows.firm, missing="drop")
        assert_same_fit(fit, expected)
    kept = data[data.firm.isin(fit.effects["firm"].index)]
    found = fit.residuals(kept[["b", "a"]], kept.y, absorb=kept[["year", "firm"]])
    assert_allclose(found, expected.residuals(kept), 0, 1e-8)


def test_a_cluster_of_processes_sends_only_sums(rng, monkeypatch):
    data, formula = panel(rng, rows=40_000), "y ~ a + b | firm + year"
    results, gather = [], Client.gather
    monkeypatch.setattr(
        Client, "gather", lambda *a, **k: results.append(gather(*a, **k)) or results[-1]
    )
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        fit = gm.fit(formula, dd.from_pandas(data, 4), cluster="region")
    assert_same_fit(fit, gm.fit(formula, data, cluster="region"))
    assert len(results) == 3
    assert max(len(pickle.dumps(result)) for result in results) < len(data) / 2


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"weights": "w", "weight_kind": "frequency"}]
)
@pytest.mark.parametrize(
    "formula", ["y ~ a + b | firm", "y + z ~ a * kind + C(year, Sum) | firm", "y ~ a | firm^kind"]
)
def test_an_accumulator_streams_merges_and_saves(data, tmp_path, formula, options):
    data["b"] += 1e5 * data.firm
    first, second = gm.Accumulator(formula, **options), gm.Accumulator(formula, **options)
    for begin in range(0, 600, 150):
        first.update(data[begin : begin + 150])
    first.save(tmp_path / "first.gramian")
    second.update(pl.from_pandas(data[600:]))
    total = gm.load(tmp_path / "first.gramian") + pickle.loads(pickle.dumps(second))
    expected = gm.fit(formula, data, **options)
    assert_same_fit(total.fit(), expected, 1e-7)
    assert total.nobs == expected.nobs
    assert_same_fit(first.fit(), gm.fit(formula, data[:600], **options), 1e-7)


def test_an_accumulator_takes_one_effect(data):
    with pytest.raises(ValueError, match="one effect"):
        gm.Accumulator("y ~ a | firm + year").update(data)
    with pytest.raises(ValueError, match="formula"):
        gm.Accumulator("y ~ a | firm").update(data) + gm.Accumulator("y ~ a | year").update(data)


def test_the_files_of_format_3_open():
    fit = gm.load(FIXTURES / "absorbed-v3.gramian")
    expected = gm.fit("y ~ a + grade | firm + city^half + year[b]", TABLE, cluster="firm")
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(TABLE), expected.predict(TABLE), 0, 1e-8)
    stream = gm.load(FIXTURES / "absorbed-stream-v3.gramian").update(TABLE[100:])
    assert_same_fit(stream.fit(), gm.fit("y ~ a + city | firm", TABLE))


def test_the_command_fits_saves_and_predicts(data, tmp_path):
    path, model, formula = tmp_path / "rows.csv", tmp_path / "model.gramian", FORMULAS[1]
    data = data.dropna()
    data.to_csv(path, index=False)
    expected = gm.fit(formula, data, cluster="firm")
    output = run_command("fit", path, formula, "--cluster", "firm", "--json", "--save", model)
    assert_allclose(json.loads(output)["bse"], expected.bse, 1e-9)
    run_command("predict", model, path, "--output", tmp_path / "out.csv")
    assert_allclose(pd.read_csv(tmp_path / "out.csv").predicted_y, expected.predict(data), 0, 1e-8)
