"""The ledger of an `SGD` in the pickles of 0.3.0, as plain state."""

from typing import Any

import numpy as np


def ledger_state(old: dict[str, Any]) -> dict[str, Any]:
    """An old array of the variables ends with y, and a lone number is an array of one."""
    mean, low_mean = old["mean"].reshape(2, -1)
    level, low_level = old["centre"].reshape(2, -1)[:, -1]
    variables = {"mean": mean, "low_mean": low_mean}
    variables |= {name: old[name] for name in ("squares", "peak", "rounding")}
    new = {name: old[name] for name in ("rows", "dropped", "passes", "scale", "centred")}
    new |= {"coef": old["coef"], "weight": float(old["weight"][0])}
    for name, values in variables.items():
        new[name], new[f"y_{name}"] = values[:-1], float(values[-1])
    for name in ("coef_level", "penalty"):
        new[f"rest_{name}"] = float(old[name][0])
    new |= {"level": float(level), "low_level": float(low_level)}
    new |= {"stamp": old["stamps"], "pool": np.array(old["pool"], float)}
    new["columns"] = np.arange(len(old["coef"]), dtype=float)
    if len(old["stamps"]) == 0:
        _take_uncommon_columns_about_zero(new)
    new["entries"] = _least_entries(new)
    return new


def _take_uncommon_columns_about_zero(new: dict[str, Any]) -> None:
    """A model of dense or long chunks took every column about its mean, and kept no totals."""
    weight, mean, squares = new["weight"], new["mean"], new["squares"]
    uncommon = 16 * weight * (mean * mean) <= squares
    new["stamp"] = np.full(len(mean), weight)
    mean, coef = mean[uncommon], new["coef"][uncommon]
    new["rest_coef_level"] = weight * float(mean @ coef)
    new["rest_penalty"] = float(np.vdot(coef, coef))
    if new["centred"]:
        level, fall = new["level"], float(mean @ coef)
        new["level"] = level - fall
        new["low_level"] += (level - new["level"]) - fall


def _least_entries(new: dict[str, Any]) -> Any:
    """Entries were not counted. There are at least squares / peak², and sum² / squares."""
    of_mean = new["stamp"] * new["mean"] ** 2
    squares = new["squares"] + of_mean
    with np.errstate(all="ignore"):
        rows = new["rows"] * (new["stamp"] / new["weight"])
        entries = np.maximum(squares / new["peak"] ** 2, rows * (of_mean / squares))
    return np.nan_to_num(np.minimum(entries, rows))
