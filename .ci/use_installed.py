"""Use an installed gramian with nothing but the extra that the argument names."""

import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np

import gramian as gm

x, y = gm.datasets.make_line(size=200_000, noise=0.1)


def check(params: object) -> None:
    np.testing.assert_allclose(params, [1, 2], atol=0.01)


def base() -> None:
    fit = gm.fit(x, y, cov="HC1")
    for model in (
        fit,
        gm.Accumulator().update(x, y).fit(),
        gm.SGD().fit(x, y),
        gm.fit_robust(x, y),
    ):
        check(model.params)
    check(gm.fit_groups(x, y, by=np.where(x > 5, "high", "low")).params[1])
    assert "Durbin-Watson" in str(fit.summary(x, y))
    assert (files("gramian") / "py.typed").is_file()
    assert (files("gramian") / "_core" / "__init__.pyi").is_file()
    try:
        fit.plot(x, y)
    except ImportError as error:
        message = str(error)
    assert 'pip install ".[plot]"' in message


def plot() -> None:
    gm.fit(x, y).plot(x, y).figure.savefig("line.png")


def sklearn() -> None:
    from gramian.sklearn import LinearRegression

    check(LinearRegression().fit(x[:, None], y).result_.params)


def tables() -> None:
    for name in "line.csv", "line.csv.gz":
        np.savetxt(name, np.column_stack([x, y]), delimiter=",", header="x,y", comments="")
        check(gm.fit("y ~ np.abs(x)", name).params)
    command = Path(sys.executable).with_name("gramian")
    assert "R-squared" in subprocess.check_output([command, "fit", "line.csv", "y ~ x"], text=True)
    subprocess.check_output([command, "fit", "line.csv", "y ~ x", "--save", "line.gm"])
    subprocess.check_call(
        [command, "predict", "line.gm", "line.csv", "--keep", "x", "--output", "line.parquet"]
    )
    check(gm.fit("predicted_y ~ I(x.astype(float))", "line.parquet").params)


def dask() -> None:
    import dask.array as da

    check(gm.fit(da.from_array(x, 50_000), da.from_array(y, 50_000)).params)


if __name__ == "__main__":
    {use.__name__: use for use in (base, plot, sklearn, tables, dask)}[sys.argv[1]]()
