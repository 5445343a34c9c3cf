"""Folders, Feather, workbooks and Stata files give the fit of the same table in memory."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import gramian as gm
from gramian._cli import run
from orders import orders
from tables import assert_same_fit

FORMULA = "y ~ x + C(city) + year"


@pytest.fixture
def data():
    return orders()


@pytest.fixture
def folder(data, tmp_path):
    pq.write_to_dataset(pa.table(data), tmp_path / "sales", partition_cols=["year", "city"])
    for name in "_SUCCESS", ".part.crc", "year=2022/_metadata":
        (tmp_path / "sales" / name).write_text("no data", encoding="utf-8")
    return tmp_path / "sales"


@pytest.mark.parametrize("formula", [FORMULA, "y ~ x * city + C(year)", "year ~ city"])
def test_names_of_folders_are_columns(formula, data, folder):
    assert_same_fit(gm.fit(formula, folder, cov="HC1"), gm.fit(formula, data, cov="HC1"))


def test_partitions_serve_as_keys_and_in_conditions(data, folder):
    fits, expected = (gm.fit_groups("y ~ x", each, by="year") for each in (folder, data))
    assert fits.keys.tolist() == expected.keys.tolist()
    np.testing.assert_allclose(fits.params, expected.params, rtol=1e-10)
    options = {"where": "year > 2022 and city != 'Oslo'", "cov": "cluster", "cluster": "city"}
    assert_same_fit(gm.fit(FORMULA, folder, **options), gm.fit(FORMULA, data, **options))


def test_a_dot_takes_only_the_partitions_below_a_folder(folder):
    def variables(source):
        return {name.partition("[")[0] for name in gm.fit("y ~ . - day", source).names[1:]}

    own = {"x", "w", "status"}
    assert variables(folder) == own | {"year", "city"}
    assert variables(folder / "year=2023") == own | {"city"}
    assert variables(folder / "*" / "*" / "*.parquet") == own


def test_a_missing_partition_drops_its_rows(data, tmp_path):
    data.loc[:9, "city"] = None
    for k, (city, rows) in enumerate(data.groupby("city", dropna=False)):
        name = "__HIVE_DEFAULT_PARTITION__" if pd.isna(city) else city.replace("/", "%2F")
        (tmp_path / f"city={name}").mkdir()
        rows.drop(columns="city").to_csv(tmp_path / f"city={name}" / f"{k}.csv", index=False)
    assert_same_fit(gm.fit(FORMULA, tmp_path), gm.fit(FORMULA, data))


def test_folders_that_are_refused(data, folder, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(FileNotFoundError, match="no files of data"):
        gm.fit(FORMULA, tmp_path / "empty")
    data[["y", "x"]].to_parquet(folder / "stray.parquet")
    with pytest.raises(ValueError, match=r"stray\.parquet is in no folder named"):
        gm.fit(FORMULA, folder)
    (folder / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="deleted rows"):
        gm.fit(FORMULA, folder)


def test_the_command_takes_several_paths(data, folder, tmp_path, capsys):
    paths, model = [str(path) for path in sorted(folder.glob("year=*"))], str(tmp_path / "m.gm")
    assert run(["fit", *paths, FORMULA, "--where", "x > 0", "--json", "--save", model]) == 0
    fit = gm.fit(FORMULA, data[data.x > 0])
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["params"], fit.params, rtol=1e-9)
    output = str(tmp_path / "out.parquet")
    keep = ["--keep", "x", "--keep", "year", "--keep", "city", "--where", "w == 1"]
    assert run(["predict", model, *paths, *keep, "--output", output]) == 0
    written = pd.read_parquet(output)
    assert len(written) == (data.w == 1).sum()
    np.testing.assert_allclose(written.predicted_y, fit.predict(written), atol=1e-9)


@pytest.mark.parametrize("compression", ["uncompressed", "lz4"])
def test_feather(compression, data, tmp_path):
    data["city"] = data.city.astype("category")
    data.to_feather(path := tmp_path / "data", compression=compression, chunksize=70)
    assert_same_fit(gm.fit(FORMULA, path, cov="HC1"), gm.fit(FORMULA, data, cov="HC1"))
    assert_same_fit(gm.fit("x ~ y", path, nrows=100), gm.fit("x ~ y", data[:100]))


@pytest.mark.parametrize("version", [114, 118])
def test_stata(version, data, tmp_path):
    data["city"] = pd.Categorical(data.city, ["Rome", "Oslo", "A/B"])
    data.loc[:4, "status"], data.loc[5:9, "x"] = "", np.nan
    path, labels = tmp_path / "data.dta", {"w": {3: "three or more"}}
    data.to_stata(path, write_index=False, version=version, value_labels=labels)
    data.loc[:4, "status"] = None
    formula = "y ~ x + w + city + status + day"
    assert_same_fit(gm.fit(formula, path), gm.fit(formula, data))


def write_workbook(path, rows, sheet=None, corner=(0, 0)):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        if sheet:
            book.add_worksheet("Notes")
        page = book.add_worksheet(sheet)
        for i, row in enumerate(rows):
            page.write_row(corner[0] + i, corner[1], row)
    return path


def test_a_workbook_keeps_every_digit(data, tmp_path):
    data["x"] *= 1e-11
    data["flag"] = data.w > 1
    path = write_workbook(tmp_path / "a.xlsx", [list(data), *data.to_numpy().tolist()], "Data")
    formula = f"{FORMULA} + day + flag"
    assert_same_fit(gm.fit(formula, path, sheet="Data"), gm.fit(formula, data))
    with pytest.raises(ValueError, match="sheet is empty; pass sheet="):
        gm.fit(formula, path)
    with pytest.raises(ValueError, match="no sheet 'data', but has 'Notes', 'Data'"):
        gm.fit(formula, path, sheet="data")


def test_a_workbook_with_decimal_commas_in_text(data, tmp_path):
    rows = [[y, f"{x!r}".replace(".", ",")] for y, x in data[["y", "x"]].to_numpy().tolist()]
    path = write_workbook(tmp_path / "a.xlsx", [["y", "x"], *rows])
    with pytest.raises(ValueError, match="unclear decimal mark"):
        gm.fit("y ~ x", path)
    assert_same_fit(gm.fit("y ~ x", path, decimal=","), gm.fit("y ~ x", data))


def test_a_dataset_keeps_its_partitions(data, folder):
    source = ds.dataset(folder, partitioning="hive")
    assert_same_fit(gm.fit(FORMULA, source), gm.fit(FORMULA, data))
    filtered = source.filter(ds.field("w") > 1)
    assert_same_fit(gm.fit(FORMULA, filtered), gm.fit(FORMULA, data[data.w > 1]))


def test_a_workbook_as_people_keep_it(data, tmp_path):
    rows = data[["city", "x", "y", "year"]].to_numpy().tolist()
    total = ["Total", data.x.sum(), data.y.sum()]
    sheet = [["Sales,\nby city"], [], ["City", "X", "Y", "YEAR"], *rows[:9], [], *rows[9:], total]
    path = write_workbook(tmp_path / "a.xlsx", sheet, corner=(2, 1))
    with pytest.warns(UserWarning, match=f"line {2 + len(sheet)}: left out a last row of totals"):
        assert_same_fit(gm.fit(FORMULA, path), gm.fit(FORMULA, data))
    sheet[5][1] = "12 kg"
    with pytest.raises(ValueError, match="line 8: column 'X' holds numbers, but '12 kg'"):
        gm.fit(FORMULA, write_workbook(path, sheet, corner=(2, 1)))


@pytest.mark.parametrize("kind", ["Feather", "Stata", "workbook"])
def test_a_file_that_is_cut_off_names_its_format(kind, data, tmp_path):
    path = tmp_path / "data.xlsx"
    write = {"Feather": data.to_feather, "Stata": data.to_stata}.get(kind)
    write(path) if write else write_workbook(path, [list(data), *data.to_numpy().tolist()])
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(ValueError, match=kind):
        gm.fit(FORMULA, path)
