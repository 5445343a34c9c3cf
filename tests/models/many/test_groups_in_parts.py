"""`fit_groups` of files and Dask, whose groups' moments merge across parts."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gramian as gm
from many_cases import CASES, OPTIONS, assert_own_fit


@pytest.mark.filterwarnings("ignore::gramian.ConditionWarning")
@pytest.mark.parametrize("case", [case for case in CASES if case != "no columns"])
def test_each_group_of_dask_arrays_is_its_own_fit(rng, case):
    X, y = CASES[case](rng, 300)
    by, options = rng.integers(0, 12, 300), OPTIONS[rng.choice(list(OPTIONS))](rng, 300)
    fits = gm.fit_groups(da.from_array(X, (70, -1)[: X.ndim]), y, by, **options)
    for key in range(12):
        assert_own_fit(fits, key, X, y, by == key, **options)


@pytest.mark.parametrize("by", ["firm", "day", ["name", "firm"], None], ids=str)
@pytest.mark.parametrize("formula", ["y ~ x", "y + u ~ scale(x) * kind"])
def test_parts_give_the_fits_of_the_whole(rng, tmp_path, formula, by):
    data = pd.DataFrame(rng.normal(size=(900, 3)), columns=["x", "y", "u"])
    data["firm"] = np.sort(rng.integers(5, 15, 900))
    data["name"] = rng.choice(["b", "a", None], 900)
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 9, 900), "D")
    data["kind"] = np.where(
        data.firm > 9, rng.choice(list("pqr"), 900), rng.choice(list("qr"), 900)
    )
    data.loc[::7, "u"] = np.nan
    expected = gm.fit_groups(formula, data, by=by)
    for k in range(3):
        data[300 * k :][:300].to_csv(tmp_path / f"{k}.csv", index=False)
        data[300 * k :][:300].to_parquet(tmp_path / f"{k}.parquet")
    files = [sorted(tmp_path.glob(pattern)) for pattern in ("*.csv", "*.parquet")]
    for source in *files, dd.from_pandas(data, 7):
        fits = gm.fit_groups(formula, source, by=by)
        assert fits.to_frame().index.tolist() == expected.to_frame().index.tolist()
        for name in "params", "bse", "rsquared", "nobs", "ok":
            np.testing.assert_allclose(getattr(fits, name), getattr(expected, name), 2e-9)
        np.testing.assert_allclose(fits.predict(data), expected.predict(data), atol=1e-9)


def test_a_missing_key_of_a_file_is_named(tmp_path):
    (tmp_path / "rows.csv").write_text("y,x,g\n1,2,a\n2,3,\n3,5,a\n", encoding="utf-8")
    with pytest.raises(ValueError, match=r"line 3.*key is missing"):
        gm.fit_groups("y ~ x", tmp_path / "rows.csv", by="g", missing="raise")
