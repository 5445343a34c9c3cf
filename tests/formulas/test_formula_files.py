"""Formulas on files give what they give on the same rows in memory."""

import io

import numpy as np
import pandas as pd
import pytest

import gramian as gm
from gramian._files import blocks, delimited, joining, typed
from gramian._formulas import model
from tables import assert_same_fit, sales

FORMULAS = [
    "y ~ a * city + np.log(b) + C(n)",
    "y ~ n + C(n > 5) + kind:a",
    "y ~ C(n, Treatment(10)) + C(flag) + when",
    "y ~ center(a) + scale(b) + poly(w, 3)",
    "y ~ bs(b, df=4) + I(a - a.mean())",
    "y ~ bs(b, knots=[5], lower_bound=0, upper_bound=10) + C(when.dt.month)",
]


@pytest.fixture(autouse=True)
def _small_frames(monkeypatch):
    monkeypatch.setattr(blocks, "HEAD_BYTES", 20_000)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 20_000)
    monkeypatch.setattr(typed, "_FRAME_BYTES", 100_000)
    monkeypatch.setattr(joining, "_SMALL_BYTES", 0)


@pytest.fixture
def data(rng):
    table = sales(rng, 1500)
    table.loc[1490:, "city"] = "Aarau"  # The baseline comes last.
    table.loc[[9, 700], ["a", "kind"]] = None
    days = pd.to_timedelta(rng.integers(0, 90, len(table)), "D")
    return table.assign(flag=table.b > 4, when=pd.Timestamp("2024-01-01") + days)


@pytest.fixture(params=["data.csv", "data.csv.gz", "data.parquet", "part*.csv"])
def path(request, data, tmp_path):
    path = tmp_path / request.param
    if "*" in path.name:
        data[:800].to_csv(tmp_path / "part1.csv", index=False)
        data[800:][data.columns[::-1]].to_csv(tmp_path / "part2.csv", index=False, sep=";")
    else:
        (data.to_parquet if path.suffix == ".parquet" else data.to_csv)(path, index=False)
    return path


@pytest.mark.parametrize("formula", FORMULAS)
def test_as_in_memory(formula, data, path):
    options = {"weights": "w", "cov": "cluster", "cluster": "shop", "time_unit": "day"}
    fit, expected = gm.fit(formula, path, **options), gm.fit(formula, data, **options)
    assert_same_fit(fit, expected, 1e-9)
    assert fit.diagnostics(path).to_dict() == pytest.approx(expected.diagnostics(data).to_dict())
    np.testing.assert_allclose(fit.predict(data), expected.predict(path), atol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_one_pass_over_a_stream(formula, data):
    stream = io.BytesIO(data.to_csv(index=False).encode())
    assert_same_fit(gm.fit(formula, stream), gm.fit(formula, data), 1e-9)


def test_a_stream_has_no_second_pass(data):
    stream = io.BytesIO(data.to_csv(index=False).encode())
    with pytest.raises(ValueError, match="read only once"):
        gm.fit("y ~ a", stream, cov="HC1")


def test_large_files_are_never_gathered_for_a_transform(data, path, monkeypatch):
    monkeypatch.setattr(model, "MAX_GATHERED_ROWS", 1000)
    cube = np.vectorize(lambda x: x**3)
    for formula in FORMULAS[3], FORMULAS[5], "y ~ cube(b)":
        assert_same_fit(gm.fit(formula, path), gm.fit(formula, data), 1e-9)
    for term in "bs(b, df=4)", "I(a - a.min())", "lag(a)", "I(cube(b).cumsum())", "np.cumsum(b)":
        with pytest.raises(ValueError, match="needs all the rows at once"):
            gm.fit(f"y ~ {term}", path)
    assert cube(2) == 8


def test_faults_name_the_file_and_line(data, tmp_path):
    path = tmp_path / "data.csv"
    data.loc[1200, "b"] = 0
    data.to_csv(path, index=False)
    with pytest.raises(ValueError, match=r"data\.csv, line 1202: 'np\.log\(b\)' is infinite"):
        gm.fit("y ~ np.log(b) + city", path)
    with pytest.raises(ValueError, match=r"data\.csv, line 11: 'a' is missing"):
        gm.fit("y ~ a", path, missing="raise")
    with pytest.raises(ValueError, match=r"line 1492: city has the level 'Aarau'"):
        gm.fit("y ~ city", data[:1000]).predict(path)
    with pytest.raises(ValueError, match="no column 'citty', but has 'city'"):
        gm.fit("y ~ citty", path)
    with pytest.raises(TypeError, match="name of a column"):
        gm.fit("y ~ a", path, weights=data.w)


def test_options_are_kept_for_later_passes(data, tmp_path):
    path = tmp_path / "data.csv"
    data = data.rename(columns={"a": "Fläche"})
    data.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252", na_rep="-")
    fit = gm.fit("Y ~ Fläche", path, encoding="cp1252", na="-")
    np.testing.assert_allclose(fit.residuals(path), gm.fit("y ~ Fläche", data).residuals(data))


def test_parquet_keeps_its_time_zone(data, tmp_path):
    data["when"] = (data.when + pd.to_timedelta(data.n, "h")).dt.tz_localize("Asia/Tokyo")
    data.to_parquet(path := tmp_path / "a.parquet")
    fit = gm.fit("y ~ I(when.dt.hour) + when", data)
    assert_same_fit(gm.fit("y ~ I(when.dt.hour) + when", path), fit)
    data.assign(when=data.when.dt.tz_convert("Europe/Oslo")).to_parquet(tmp_path / "b.parquet")
    data.to_csv(tmp_path / "c.csv")
    fits = gm.fit_groups("y ~ when", tmp_path / "*", by="kind")
    np.testing.assert_allclose(fits.params, gm.fit_groups("y ~ when", data, by="kind").params)


def test_a_file_without_rows(data, tmp_path):
    path = tmp_path / "empty.csv"
    data[:0].to_csv(path, index=False)
    with pytest.raises(ValueError, match="no rows to fit"):
        gm.fit("y ~ a + city", path)
    assert gm.fit("y ~ a + city", data).predict(path).shape == (0,)


def test_a_column_that_is_whole_at_first(tmp_path):
    x = np.append(np.arange(20_000) * 100_000, 0.5)
    path = tmp_path / "data.csv"
    path.write_text("x,y\n" + "".join(f"{value:.15g},{value**3 / 1e27}\n" for value in x))
    assert gm.fit("y ~ I(x**3)", path).coef[0] == pytest.approx(1e-27, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "formula", "reading"),
    [
        ("penguins.csv", "body_mass_g ~ flipper_length_mm * species + sex + C(year)", {}),
        ("winequality-white.csv", "quality ~ alcohol + `residual sugar` + pH", {"sep": ";"}),
        ("bike_hour.csv", "cnt ~ temp + C(hr) * workingday", {"encoding_errors": "replace"}),
        ("co2_mm_mlo.csv", "average ~ poly(`decimal date`, 2) + C(month)", {"comment": "#"}),
        (
            "auto-mpg.data",
            "column1 ~ np.log(column4) + C(column8)",
            {"sep": r"\s+", "na_values": "?", "names": [f"column{k}" for k in range(1, 10)]},
        ),
    ],
)
def test_real_files(name, formula, reading, reference_data):
    path = reference_data / "real" / name
    assert_same_fit(gm.fit(formula, path), gm.fit(formula, pd.read_csv(path, **reading)))
