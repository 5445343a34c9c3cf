"""Moments and labels as the parts of a Container.

Each field is spelt out, so that a change to these classes cannot change the format.
"""

from typing import Any

import numpy as np

from gramian import _core
from gramian._base.options import check_choice, check_flag, check_integer
from gramian._base.types import Floats
from gramian._data import Labels

_COUNTS = ("terms", "targets", "rows", "dropped", "careful")
_ARRAYS = ("weight", "mean", "cross", "unpaired", "rounding")  # With "cross" or "unpaired".


def store_moments(moments: _core.Moments) -> tuple[dict[str, Any], dict[str, Floats]]:
    """An entry for the header, and the arrays."""
    state = moments.state()
    arrays = {key: state[key] for key in _ARRAYS if key in state}
    return {key: state[key] for key in _COUNTS}, arrays


def restore_moments(entry: dict[str, Any], arrays: dict[str, Floats]) -> _core.Moments:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("the moments are not finite")
    return _core.Moments.from_state(entry | arrays)


def store_labels(labels: Labels) -> dict[str, Any]:
    return {"flat": labels.flat, "names": labels.names, "kinds": labels.kinds}


def restore_labels(entry: dict[str, Any], width: int) -> Labels:
    names, kinds = (
        None if entry[key] is None else tuple(map(str, entry[key])) for key in ("names", "kinds")
    )
    for listed in (names, kinds):
        if listed is not None:
            check_integer("the number of labels", len(listed), width, width)
    for kind in kinds or ():
        check_choice("a column's kind", kind, ("number", "datetime", "duration"))
    return Labels(width, check_flag("flat", entry["flat"]), names, kinds)
