"""The schemas and formulas in the pickles of 0.3.0, as plain state."""

from gramian._migration.old_names import CORE_FIELDS, Inert, Module
from gramian._storage.state import Foreign, State


def schema_state(old: Inert) -> State:
    fields = old.fields
    state = {
        "x": _labels(fields["x"]),
        "y": _labels(fields["y"]),
        "time_unit": fields["time_unit"],
        "drop": fields["drop"],
        "basis": basis_state(fields["basis"]),
    }
    if "reader" not in fields:
        return state
    formula, _, _, file_keywords, weights, keys, joint_keys, _, shapes = fields["reader"].fields
    text, factors, targets, terms, intercept = formula.fields
    levels, products, _, _ = fields["layout"].fields
    return state | {
        "formula": text,
        "factors": [_factor(factor) for factor in factors],
        "targets": targets,
        "terms": terms,
        "intercept": intercept,
        "file_keywords": file_keywords,
        "weights": weights,
        "keys": keys,
        "joint_keys": joint_keys,
        "shapes": [[f, *shape.fields] for f, shape in shapes.items()],
        "levels": [[f, *_levels(each)] for f, each in levels.items()],
        "products": products,
    }


def basis_state(old: object) -> State | None:
    names = "degree", "centre", "low_centre", "gain", "rounding"
    return None if old is None else dict(zip(names, CORE_FIELDS[old], strict=True))


def _labels(old: Inert) -> State:
    return dict(zip(("width", "flat", "names", "kinds"), old.fields, strict=True))


def _levels(old: Inert) -> tuple[list[object], list[str]]:
    fitted, unfitted = old.fields
    return [level.fields for level in fitted], sorted(unfitted)


def _factor(old: Inert) -> State:
    fields, expression = old.fields, old.fields["expression"]
    state = {"text": fields["text"], "columns": fields["columns"]}
    if expression is None:
        return state | {"code": fields["marked"], "learned": []}
    held = expression.fields["held"].items()
    return state | {
        "code": True,
        "learned": [Foreign(call.fields[-1], "") for call in expression.fields["learners"]],
        "variables": Foreign({name: x for name, x in held if not isinstance(x, Module)}, ""),
        "modules": {name: x.fields[0] for name, x in held if isinstance(x, Module)},
        "minds_missing": expression.fields["minds_missing"],
        "fingerprint": fields["fingerprint"],
    }
