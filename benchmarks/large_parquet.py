"""Time and memory of a fit as a Parquet data set grows to 10 GB. Linux only.

    python benchmarks/large_parquet.py FOLDER [GIGABYTES]

The files are written to a temporary folder inside FOLDER, and deleted at the end.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

ROWS, COLUMNS, LEVELS = 2_000_000, 10, 50
FORMULA = "y ~ " + " + ".join(f"x{k}" for k in range(COLUMNS)) + " + C(city)"
FIT = r"""
import pathlib, re, sys, time
import gramian as gm
start = time.perf_counter()
fit = gm.fit(sys.argv[1], sys.argv[2:])
seconds = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[1])
print(fit.nobs, seconds, peak * 1024 / 1e6, abs(fit.coef[:10] - 1).max())
"""


def write(path: Path, rng: np.random.Generator) -> None:
    X = rng.random((COLUMNS, ROWS))
    cities = pl.Series([f"city{k}" for k in range(LEVELS)]).gather(rng.integers(0, LEVELS, ROWS))
    columns = {f"x{k}": x for k, x in enumerate(X)}
    pl.DataFrame(columns | {"city": cities, "y": X.sum(0) + rng.random(ROWS)}).write_parquet(path)


def main(folder: str, gigabytes: str = "10") -> None:
    rng, paths, sizes = np.random.default_rng(0), [], [0.0]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        while sizes[-1] < float(gigabytes):
            paths.append(Path(scratch, f"{len(paths)}.parquet"))
            write(paths[-1], rng)
            sizes.append(sizes[-1] + paths[-1].stat().st_size / 1e9)
        print("| GB | rows | seconds | seconds per GB | peak MB of the process | slopes' error |")
        print("|---|---|---|---|---|---|")
        for count in sorted({-(-len(paths) // share) for share in (8, 4, 2, 1)}):
            output = subprocess.check_output([sys.executable, "-c", FIT, FORMULA, *paths[:count]])
            rows, seconds, peak, error = map(float, output.split())
            size = sizes[count]
            timing = f"{seconds:.1f} | {seconds / size:.2f}"
            print(f"| {size:.1f} | {rows:,.0f} | {timing} | {peak:.0f} | {error:.0e} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
