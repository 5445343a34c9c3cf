"""What 0.3.0 pickled for each kind of model, as plain state."""

from collections.abc import Callable
from typing import Any

from gramian._migration.covariance import covariance_state
from gramian._migration.old_names import CORE_FIELDS, Inert, Lines, Pairs, Table
from gramian._migration.schemas import basis_state, schema_state
from gramian._migration.sgd import ledger_state
from gramian._storage.container import Container
from gramian._storage.state import Foreign, State

_FINDINGS = "predictor ssr tss ess centred rank ill_conditioned collinear"
_OUTCOME = """
    method weights inliers outliers raw_params objective scale threshold rows h steps converged
    covariance_root deviation df_resid
"""
_DIAGNOSTICS = """
    omnibus omnibus_pvalue durbin_watson jarque_bera jarque_bera_pvalue skew kurtosis
    leverage standardized_residuals studentized_residuals cooks_distance
"""
_BLOCKS: dict[type, tuple[str, str]] = {
    Lines: ("lines", "paragraphs breaks"),
    Pairs: ("pairs", "left right"),
    Table: ("table", "header digits names values"),
}


def _named(names: str, values: Any) -> State:
    return dict(zip(names.split(), values, strict=True))


def _solution(old: object) -> State:
    moments, intercept, ridge, frequency, basis, nobs, *by_rows = CORE_FIELDS[old]
    state = {
        "moments": moments.state(),
        "intercept": intercept,
        "ridge": ridge,
        "frequency": frequency,
        "basis": basis_state(basis),
        "nobs": nobs,
    }
    if by_rows:
        params, findings = by_rows
        predictor = _named("centre slopes", CORE_FIELDS[findings[0]])
        state["findings"] = _named(_FINDINGS, findings) | {"params": params, "predictor": predictor}
    return state


def _fit(old: tuple[None, State]) -> State:
    fields = old[1]
    solution = _solution(fields["_solution"])
    if fields["_robust"]:
        solution["retry"] = False  # The covariance is in the axes of the factor that 0.3.0 made.
    return {
        "schema": schema_state(fields["_schema"]),
        "solution": solution,
        "covariance": fields["_robust"] and covariance_state(fields["_robust"]),
    }


def _robust_fit(old: tuple[None, State]) -> State:
    fields = old[1]
    return {
        "schema": schema_state(fields["_schema"]),
        "solution": _solution(fields["_solution"]),
        "outcome": _named(_OUTCOME, fields["_outcome"].fields),
    }


def _fits(old: State) -> State:
    return {
        "params": old["_params"],
        "statistics": old["_statistics"],
        "nobs": old["_nobs"],
        "ok": old["_ok"],
        "schema": schema_state(old["_schema"]),
        "intercept": old["_has_intercept"],
        "unit": old["_unit"],
        "keys": old["_keys"],
        "key_name": Foreign(old["_key_name"], ""),
    }


def _sgd(old: State) -> State:
    return {
        "options": old["options"],
        "schema": old["schema"] and schema_state(old["schema"]),
        "ledger": old["model"] and ledger_state(old["model"]),
        "history": old["history"],
        "converged": old["converged"],
    }


def _accumulator(old: tuple[bytes, int | None]) -> State:
    data, threads = old
    return Container.from_bytes(data, "the pickle").state | {"threads": threads}


def _estimator(old: State) -> State:
    attributes = dict(old)
    state = {
        "accumulator": attributes.pop("_accumulator", None),
        "ridge": attributes.pop("_ridge", None),
        "began_with": attributes.pop("_began_with", None),
        "learnt_coef": attributes.pop("_coef_as_learnt", None),
        "learnt_intercept": attributes.pop("_intercept_as_learnt", None),
    }
    return state | {"attributes": Foreign(attributes, "")}


def _report(old: list[Any]) -> State:
    sections = [section.fields for section in old[0]]
    return {
        "sections": [
            {"title": title, "blocks": list(map(_block, blocks))} for title, blocks in sections
        ]
    }


def _block(old: Inert) -> State:
    kind, names = _BLOCKS[type(old)]
    return {"kind": kind} | _named(names, old.fields)


UPGRADES: dict[str, Callable[[Any], State]] = {
    "accumulator": _accumulator,
    "diagnostics": lambda old: _named(_DIAGNOSTICS, old),
    "estimator": _estimator,
    "fit": _fit,
    "fits": _fits,
    "report": _report,
    "robust fit": _robust_fit,
    "sgd": _sgd,
}
