"""What the benchmarks of `gm.fit` share: the timed call, and the speed-up aimed for."""

from typing import Any

import numpy as np

import gramian as gm
from harness import Job

# Columns and the speed-up aimed for. It falls with width, as everyone nears the limit of the FMAs.
TARGETS = {1: 10, 4: 4, 10: 3, 50: 3, 200: 1.5, 1000: 1}


def target(columns: int) -> float:
    """Between two listed widths, interpolate on logarithmic scales."""
    logs = np.log(list(TARGETS.items())).T
    return round(float(np.exp(np.interp(np.log(columns), *logs))), 1)


def shape(rows: int, columns: int) -> str:
    count = f"{rows:.0e}".replace("e+0", "e") if rows >= 10_000 else rows
    return f"{count} x {columns}"


def fitting(*data: Any, function: Any = gm.fit, **options: Any) -> Job:
    """A fit with its standard errors and R², which are computed on first use."""

    def job() -> object:
        fit = function(*data, **options)
        return fit.params, fit.bse, fit.rsquared

    return job
