"""The robust covariances in the pickles of 0.3.0, as plain state."""

import math
from typing import Any

import numpy as np

from gramian._base.types import Floats
from gramian._migration.old_names import Inert
from gramian._storage.state import State

_NOTHING = np.empty((0, 0))


def covariance_state(old: Inert) -> State:
    kind, lags, clusters, shared, inner, units, *by_level = old.fields
    arrays = {
        "clusters": clusters or 0,
        "middles": [_middle(each) for each in shared],
        "cells": _cells(np.empty(0, np.int32), np.empty(0, np.int32), _NOTHING),
        "blind": _middle(_NOTHING),
        "correlations": [],
    }
    if by_level:
        arrays["errors"] = np.sqrt(inner) * units
        _add_levels(arrays, *by_level[0].fields[1:])
    else:
        roots = np.sqrt(np.diagonal(inner, axis1=1, axis2=2))
        gains = np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0)
        arrays["errors"] = roots * units
        arrays["correlations"] = list(inner * gains[:, :, None] * gains[:, None, :])
    omitted = by_level[-1] if by_level else None
    return {"kind": kind, "lags": lags, "omitted": omitted, "arrays": arrays, "first_axes": None}


def _middle(shared: Floats) -> State:
    return {"shared": shared, "by_level": _NOTHING, "among": _NOTHING}


def _cells(clusters: Any, levels: Any, sums: Floats) -> State:
    return {"width": sums.shape[1], "clusters": clusters, "levels": levels, "sums": sums.ravel()}


def _add_levels(arrays: State, across: Floats, own: Floats, among: Any, factor: float) -> None:
    """The old blocks have no row or column for level 0, and `among` lacks its factor."""
    for y, middle in enumerate(arrays["middles"]):
        middle["by_level"] = np.pad(np.column_stack([across[y], own[y]]), [(1, 0), (0, 0)])
        if isinstance(among, np.ndarray):
            middle["among"] = np.pad(among[y] * factor, (1, 0))
    if isinstance(among, Inert):
        clusters, levels, sums = among.fields
        arrays["cells"] = _cells(clusters, levels, sums * math.sqrt(factor))
