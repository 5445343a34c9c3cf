"""NIST's Statistical Reference Datasets for linear least squares."""

import json

import numpy as np

NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NAMES += [f"Wampler{number}" for number in range(1, 6)]


def fit(reference_data, name, fit_columns, fit_polynomial):
    """Fit one set with whichever function its model calls for; also give the certified values."""
    certified = json.loads((reference_data / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(reference_data / "nist" / certified["file"], delimiter=",", skiprows=1)
    y, X, model = table[:, 0], table[:, 1:], certified["model"]
    if model.get("degree", 1) > 1:
        return fit_polynomial(X[:, 0], y, model["degree"]), certified
    return fit_columns(X, y, intercept=model["intercept"]), certified


def digits(values, certified):
    """The fewest correct digits among the values: relative, or absolute where 0 is certified."""
    certified = np.array(certified, float)
    error = np.abs(values - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(np.maximum(error.max(), 1e-15))
