"""The plain state of a formula, and of any schema.

A file may come from anyone. So a factor is kept as its text, and compiled again, which runs
nothing. Code beyond the portable vocabulary needs a Foreign entry, which no file can hold.
"""

from typing import Any

import numpy as np

from gramian._base.options import check_choice, check_flag, check_integer
from gramian._data import Schema
from gramian._formulas import scope
from gramian._formulas.coding import Levels, ModelColumns
from gramian._formulas.expression import StatefulCall
from gramian._formulas.factor import Factor
from gramian._formulas.levels import Level
from gramian._formulas.model import FactorReader, Formula
from gramian._formulas.schema import FormulaSchema
from gramian._formulas.values import Shape
from gramian._storage.parts import restore_array_schema, restore_stages, store_array_schema, texts
from gramian._storage.state import Foreign, State


def store_schema(schema: Schema) -> State:
    state = store_array_schema(schema)
    if not isinstance(schema, FormulaSchema):
        return state
    reader, layout = schema.reader, schema.layout
    return state | {
        **store_formula(reader.formula),
        "file_keywords": reader.file_keywords,
        "where": reader.where and store_factor(reader.where),
        "weights": reader.weights,
        "keys": reader.keys,
        "joint_keys": reader.joint_keys,
        "shapes": [[f, *shape] for f, shape in (reader.shapes or {}).items()],
        "levels": [
            [f, store_levels(levels.fitted), sorted(levels.unfitted)]
            for f, levels in layout.levels.items()
        ],
        "shares": [[f, levels.shares] for f, levels in layout.levels.items()],
        "products": layout.products,
    }


def restore_schema(state: State) -> Schema:
    schema = restore_array_schema(state)
    if "formula" not in state:
        return schema
    reader = FactorReader(
        restore_formula(state),
        schema.time_unit,
        schema.drop,
        state["file_keywords"],
        state["weights"],
        tuple(keys) if isinstance(keys := state["keys"], list) else keys,
        tuple(state["joint_keys"]),
        shapes={f: restore_shape(*shape) for f, *shape in state["shapes"]},
        where=state.get("where") and restore_factor(state["where"]),
    )
    shares = dict(state.get("shares", ()))
    levels = {
        f: Levels(restore_levels(fitted), frozenset(unfitted), shares.get(f))
        for f, fitted, unfitted in state["levels"]
    }
    products = [[(f, coding) for f, coding in product] for product in state["products"]]
    return FormulaSchema.of(reader, ModelColumns(levels, products, schema.x, schema.y))


def store_levels(levels: Any) -> list[Any]:
    return [[level.key, level.name, level.value] for level in levels]


def restore_levels(entries: list[Any]) -> tuple[Level, ...]:
    return tuple(
        Level(str(key), str(name), None if value is None else float(value))
        for key, name, value in entries
    )


def restore_shape(kind: str, fields: list[str] | None, orders: Any = ()) -> Shape:
    check_choice("a kind", kind, ("category", "number", "datetime", "duration"))
    return Shape(kind, texts(fields), tuple((int(j), texts(x) or ()) for j, x in orders))


def store_formula(formula: Formula) -> State:
    return {
        "formula": formula.text,
        "factors": [store_factor(factor) for factor in formula.factors],
        "targets": formula.targets,
        "terms": formula.terms,
        "intercept": formula.intercept,
    } | ({"stage_terms": formula.stages} if formula.stages else {})


def restore_formula(state: State) -> Formula:
    factors = tuple(map(restore_factor, state["factors"]))
    targets, terms = (
        tuple(tuple(check_integer("a factor", f, 0, len(factors) - 1) for f in t) for t in side)
        for side in (state["targets"], state["terms"])
    )
    intercept = check_flag("intercept", state["intercept"])
    return Formula(
        str(state["formula"]),
        factors,
        targets,
        terms,
        intercept,
        restore_stages(state, "stage_terms"),
    )


def check_portable(factor: Factor) -> None:
    if factor.expression is not None and not factor.expression.portable:
        raise ValueError(
            f"a saved state cannot hold {factor.text}: only arithmetic, comparisons, NumPy's "
            "element-wise functions and the formula language's own are safe to run on loading"
        )


def store_factor(factor: Factor) -> State:
    expression = factor.expression
    state: State = {
        "text": factor.text,
        "code": factor.marked or expression is not None,
        "columns": factor.columns,
        "learned": [_store_learned(call) for call in expression.learners] if expression else [],
    }
    if expression and not expression.numpy_rules:
        state["numpy_rules"] = False
    if expression and not expression.portable:
        held = expression.held.items()
        values = {name: x for name, x in held if not isinstance(x, scope.Module)}
        state["variables"] = Foreign(values, f"the code {factor.text}")
        state["modules"] = {name: x.name for name, x in held if isinstance(x, scope.Module)}
        state["minds_missing"] = expression.minds_missing  # Later releases know more ways to.
        state["fingerprint"] = factor.fingerprint
    return state


def restore_factor(state: State) -> Factor:
    held, trusted = {}, isinstance(state.get("variables"), Foreign)
    if trusted:
        modules = {name: scope.Module(module) for name, module in state["modules"].items()}
        held = state["variables"].value | modules
    columns = tuple(map(str, state["columns"]))
    factor = Factor.compile(
        str(state["text"]),
        state["code"],
        columns.__contains__,
        str,
        lambda name: scope.release(held.get(name, scope.ABSENT)),
    )
    if not trusted:
        check_portable(factor)
    if len(columns) == len(factor.columns):  # A file may spell them otherwise than the text.
        factor.columns = columns
    factor.fingerprint = state.get("fingerprint")
    if expression := factor.expression:
        expression.columns = list(factor.columns)
        expression.numpy_rules = bool(state.get("numpy_rules", True))
        expression.minds_missing = state.get("minds_missing", expression.minds_missing)
        for call, learned in zip(expression.learners, state["learned"], strict=True):
            call.state.update(_restore_learned(learned))
    return factor


def _store_learned(call: StatefulCall) -> State | Foreign:
    if call.name is None:
        return Foreign(call.state, "what a transform of the caller's has learned")
    return {key: x.tolist() if isinstance(x, np.ndarray) else x for key, x in call.state.items()}


def _restore_learned(learned: State | Foreign) -> Any:
    if isinstance(learned, Foreign):
        return learned.value
    if learned.get("constraints") is None:
        return learned
    return learned | {"constraints": np.array(learned["constraints"], np.float64)}
