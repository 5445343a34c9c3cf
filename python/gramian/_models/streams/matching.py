"""Matches rows, chunks, other accumulators and chosen columns to a stream's columns."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import listing
from gramian._data import Labels, Schema
from gramian._data.arrays import plain_labels
from gramian._data.frames import table_parts
from gramian._data.libraries import is_instance, library_of


def from_series(row: Any, role: str, expected: Labels | None) -> Any:
    """A pandas Series as a dict, unless its values can be taken by position.

    It comes as an array if its labels are the columns' own, in order, or are
    default ones that name none of them. Other rows are unchanged.
    """
    if not is_instance(row, "pandas", "Series"):
        return row
    labels = row.index
    names = expected and expected.names
    default = is_instance(labels, "pandas", "RangeIndex") and labels.step == 1
    if default and names and set(names).isdisjoint(map(str, labels)):
        return row.to_numpy()
    plain = isinstance(row.dtype, np.dtype) and row.dtype.kind not in "mM"
    if not labels.is_unique:
        raise ValueError(f"the values of {role} cannot be matched by name: some share one")
    if plain and row.dtype.kind != "O" and tuple(map(str, labels.tolist())) == names:
        return row.values
    return dict(zip(labels.tolist(), row.to_numpy() if plain else row.array, strict=True))


def labels_of_row(row: Any) -> Labels | None:
    """The labels that a row of the commonest types has, if it holds numbers."""
    if isinstance(row, float | int):
        return plain_labels(())
    flat = type(row) in (dict, list, tuple) or (type(row) is np.ndarray and row.ndim == 1)
    if not flat or not 0 < len(row) <= _core.MAX_COLUMNS:
        return None
    return Labels(len(row), False, tuple(map(str, row)) if type(row) is dict else None)


def row_as_chunk(row: Any, role: str, expected: Labels | None) -> Any:
    """One row, in a form that `update` takes."""
    if _is_reordered(row, expected):
        row = row._asdict()
    if isinstance(row, Mapping):
        return {key: _cells([value]) for key, value in row.items()}
    if isinstance(row, np.ndarray) and row.dtype.kind == "O":
        row = row.tolist()
    if isinstance(row, list | tuple):
        if any(type(value) not in (float, int) and np.ndim(value) for value in row):
            raise _not_one_row(role)
        return _cells(row)[None]
    if isinstance(row, np.void):
        return np.array([row])
    if np.ndim(row) == 0 and not isinstance(row, np.ndarray):
        return _cells([row])
    if np.ndim(row) < 2:
        return np.asanyarray(row)[None]
    if len(row) != 1:
        raise _not_one_row(role)
    return row


def _is_reordered(row: Any, expected: Labels | None) -> bool:
    """Whether `row` is a named tuple that has one of the columns' names in another place."""
    names = expected.names if expected and expected.names and isinstance(row, tuple) else ()
    pairs = zip(getattr(row, "_fields", ()), names, strict=False)
    return any(field != name and field in names for field, name in pairs)


def _not_one_row(role: str) -> ValueError:
    return ValueError(f"add takes one row, but {role} has two dimensions: use update for a chunk")


def _cells(values: list[Any] | tuple[Any, ...]) -> Any:
    """As objects, the values keep their own types."""
    return np.fromiter(values, object, len(values))


def refuse_extra_columns(source: Any, role: str, expected: Labels) -> None:
    """A model picks its columns from a wider table, but a stream would lose the others' values."""
    if library_of(source.__class__) and source.shape[1] == expected.width:
        return
    table = table_parts(source)
    if table is not None and len(table[0]) > expected.width:
        known = set(expected.shown(role))
        raise ValueError(
            f"{role} has columns that the accumulator lacks: "
            f"{listing(name for name in table[0] if str(name) not in known)}"
        )


def with_names(schema: Schema, x: Labels, y: Labels) -> Schema:
    """The schema, with the names that it lacked: the first names given are the ones to match."""
    if x.names and not schema.x.names:
        schema = replace(schema, x=replace(schema.x, names=x.names))
    if y.names and not schema.y.names:
        schema = replace(schema, y=replace(schema.y, names=y.names))
    return schema


def order_of(theirs: Labels, mine: Labels, role: str) -> list[int]:
    """Where each of my columns is among theirs. Only those of X may be in another order."""
    order = list(range(theirs.width))
    agree = theirs.width == mine.width
    if agree and mine.names and theirs.names and mine.names != theirs.names:
        found = {name: j for j, name in enumerate(theirs.names)}
        agree = role == "X" and len(found) == mine.width and found.keys() == set(mine.names)
        order = [found.get(name, 0) for name in mine.names]
    if not agree:
        raise ValueError(
            f"cannot merge accumulators of different columns: {role} has {mine.width} in one "
            f"({listing(mine.shown(role))}) and {theirs.width} in the other "
            f"({listing(theirs.shown(role))})"
        )
    return order


def with_kinds(schema: Schema, x: Labels, y: Labels) -> Schema:
    """The schema, with its times where these columns have them."""
    if (x.kinds, y.kinds) == (schema.x.kinds, schema.y.kinds):
        return schema
    return replace(schema, x=replace(schema.x, kinds=x.kinds), y=replace(schema.y, kinds=y.kinds))


def check_kinds(theirs: Labels, mine: Labels, role: str) -> None:
    for j, name in enumerate(mine.shown(role)):
        if mine.kind(j) != theirs.kind(j):
            raise TypeError(
                f"cannot merge: column {name!r} of {role} holds {mine.kind(j)}s "
                f"in one accumulator and {theirs.kind(j)}s in the other"
            )


def choose(labels: Labels, columns: Any) -> tuple[list[int], Labels]:
    """The positions and labels of the columns of X that are listed by name or position."""
    names = labels.shown("X")
    listed = [columns] if isinstance(columns, str) or not np.iterable(columns) else columns
    kept = [_position(column, names) for column in listed]
    if len(set(kept)) < len(kept):
        raise ValueError(f"columns lists a column twice: {listing(names[j] for j in kept)}")
    kinds = tuple(labels.kind(j) for j in kept)
    chosen = tuple(names[j] for j in kept)
    return kept, Labels(len(kept), False, chosen, None if set(kinds) <= {"number"} else kinds)


def _position(column: Any, names: tuple[str, ...]) -> int:
    if isinstance(column, str):
        if names.count(column) != 1:
            problem = "several columns are" if column in names else "no column is"
            raise ValueError(f"{problem} named {column!r}: X has {listing(names)}")
        return names.index(column)
    if isinstance(column, bool | np.bool_) or not hasattr(column, "__index__"):
        raise TypeError(f"columns must list names or positions, not {column!r}")
    position = operator.index(column)
    if not -len(names) <= position < len(names):
        raise ValueError(f"there is no column {position}: X has {len(names)}")
    return position % len(names)


def instrumented(
    schema: Schema, columns: Any, endog: Any, instruments: Any
) -> tuple[list[int], Schema]:
    """The positions of the exogenous columns, the endogenous ones and the instruments, in turn."""
    if endog is None or instruments is None:
        raise ValueError("endog= and instruments= go together, but only one was given")
    inner, outer = (choose(schema.x, chosen)[0] for chosen in (endog, instruments))
    if columns is None:
        columns = [j for j in range(schema.x.width) if j not in (*inner, *outer)]
    kept, labels = choose(schema.x, [*choose(schema.x, columns)[0], *inner, *outer])
    return kept, replace(schema, x=labels, stages=(len(inner), len(outer)))
