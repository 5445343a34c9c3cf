"""Plain state: what JSON can hold, and NumPy arrays. Files and pickles both hold it as JSON.

Tuples come back as lists. Any change to what a model's state holds needs a new VERSION.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

VERSION = 3
ARRAY_KINDS = "biufmMSU"  # Those whose values are all in their bytes.

State: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Foreign:
    """An object of the caller's. A pickle carries it beside the state, and a file cannot."""

    value: Any
    what: str  # Names it in messages.


def fields_of(record: Any) -> State:
    """Those of a dataclass, not copied. Their names become part of the format."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def check_version(version: int, what: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"{what} has format version {version}, but this release of gramian reads up to "
            f"version {VERSION}: it comes from a newer release, or is damaged"
        )


def encode(state: State) -> tuple[str, list[NDArray[Any]], list[Foreign]]:
    """The JSON, and the arrays and objects that it refers to, in its order."""
    arrays, objects = [], []

    def refer(value: Any) -> Any:
        if isinstance(value, np.number | np.bool_) and not isinstance(value, np.longdouble):
            return value.item()
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in ARRAY_KINDS:
            arrays.append(np.asarray(value))
            return {"$array": value.dtype.newbyteorder("<").str, "shape": value.shape}
        if isinstance(value, Foreign):
            objects.append(value)
            return {"$foreign": len(objects) - 1, "what": value.what}
        objects.append(Foreign(value, f"a value of type {type(value).__name__}"))
        return {"$object": len(objects) - 1}

    return json.dumps(state, default=refer), arrays, objects


def decode(
    text: str, next_array: Callable[[str, list[int]], NDArray[Any]], objects: Sequence[Any]
) -> State:
    """`next_array` is given a dtype and a shape."""

    def follow(entry: State) -> Any:
        if "$array" in entry:
            array = next_array(entry["$array"], entry["shape"])
            return array if array.ndim else array[()]
        if "$foreign" in entry:
            return Foreign(objects[entry["$foreign"]], entry["what"])
        return objects[entry["$object"]] if "$object" in entry else entry

    state: State = json.loads(text, object_hook=follow)
    return state
