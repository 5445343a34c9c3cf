"""The part of their plain state that `Fit` and `RobustFit` share."""

from gramian import _core
from gramian._data import Schema
from gramian._formulas.stored import restore_schema, store_schema
from gramian._storage.state import State


def store_solved(solution: _core.Solution, schema: Schema) -> State:
    return {"schema": store_schema(schema), "solution": solution.state()}


def restore_solved(state: State) -> tuple[_core.Solution, Schema]:
    schema, moments = restore_schema(state["schema"]), state["solution"]["moments"]
    terms = schema.basis.degree if schema.basis else schema.x.width
    if (terms, schema.y.width) != (moments["terms"], moments["targets"]):
        raise ValueError("the columns do not match the moments")
    return _core.Solution.from_state(state["solution"]), schema
