"""The plain state of moments, labels and the schemas of arrays.

Each field is spelt out, so that a change to these classes cannot change the format.
"""

import numpy as np

from gramian import _core
from gramian._base.options import check_choice, check_flag, check_integer
from gramian._data import Labels, Schema
from gramian._data.times import TIME_UNITS
from gramian._storage.state import State


def restore_moments(state: State) -> _core.Moments:
    if not all(np.isfinite(value).all() for value in state.values()):
        raise ValueError("the moments are not finite")
    return _core.Moments.from_state(state)


def store_labels(labels: Labels) -> State:
    return {"flat": labels.flat, "names": labels.names, "kinds": labels.kinds}


def restore_labels(state: State, width: int) -> Labels:
    names, kinds = texts(state["names"]), texts(state["kinds"])
    for listed in (names, kinds):
        if listed is not None:
            check_integer("the number of labels", len(listed), width, width)
    for kind in set(kinds or ()):
        check_choice("a column's kind", kind, ("number", "datetime", "duration"))
    return Labels(width, check_flag("flat", state["flat"]), names, kinds)


def store_array_schema(schema: Schema) -> State:
    return {
        "x": store_labels(schema.x) | {"width": schema.x.width},
        "y": store_labels(schema.y) | {"width": schema.y.width},
        "time_unit": schema.time_unit,
        "drop": schema.drop,
        "basis": schema.basis and schema.basis.state(),
    } | ({"stages": schema.stages} if schema.stages else {})


def restore_array_schema(state: State) -> Schema:
    x, y = (restore_labels(state[side], state[side]["width"]) for side in "xy")
    check_choice("time_unit", state["time_unit"], TIME_UNITS)
    basis = state["basis"] and _core.PowerBasis.from_state(state["basis"])
    return Schema(x, y, state["time_unit"], state["drop"], basis, restore_stages(state))


def restore_stages(state: State, key: str = "stages") -> tuple[int, int] | None:
    if key not in state:
        return None
    endogenous, instruments = (check_integer("a count of terms", n, 0) for n in state[key])
    return endogenous, instruments


def texts(values: list[str] | None) -> tuple[str, ...] | None:
    return None if values is None else tuple(map(str, values))
