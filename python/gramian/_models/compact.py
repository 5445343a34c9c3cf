"""A fit cut down to what its predictions need."""

from dataclasses import replace

import numpy as np

from gramian import _core
from gramian._display.summary import as_repr
from gramian._formulas.stored import restore_schema, store_schema
from gramian._inference.estimate import Estimate
from gramian._inference.linear_model import LinearModel
from gramian._storage.state import State
from gramian._storage.stored import Saved


class CompactFit(LinearModel, Saved):
    """It predicts as its fit does. It has no sums, and so no standard errors or statistics."""

    __slots__ = ("_estimate",)
    __module__ = "gramian"
    _KIND = "compact fit"

    _estimate: Estimate

    def __init__(self, estimate: Estimate) -> None:
        # The predictor is copied, and the dependences are found now: both hold on to the sums.
        predictor = _core.Predictor.from_state(estimate.predictor.state())
        found = estimate.dependences(0) if estimate.dependences else None
        self._estimate = replace(
            estimate, predictor=predictor, covariance=None, dependences=lambda threads: found
        )

    def compact(self) -> "CompactFit":
        """Itself."""
        return self

    def _state(self) -> State:
        estimate = self._estimate
        dependences = estimate.dependences(0) if estimate.dependences else None
        return {
            "schema": store_schema(estimate.schema),
            "intercept": estimate.intercept,
            "params": estimate.params,
            "predictor": estimate.predictor.state(),
            "dependences": dependences and dependences.state(),
        }

    def _restore(self, state: State) -> None:
        schema, intercept = restore_schema(state["schema"]), bool(state["intercept"])
        params = np.asarray(state["params"], np.float64)
        terms = schema.basis.degree if schema.basis else schema.x.width
        if params.shape != (schema.y.width, intercept + terms):
            raise ValueError("the columns do not match the parameters")
        predictor = _core.Predictor.from_state(state["predictor"])
        dependences = state["dependences"] and _core.Predictor.from_state(state["dependences"])
        self._estimate = Estimate(
            schema, intercept, params, predictor, None, lambda threads: dependences
        )

    def __repr__(self) -> str:
        return as_repr("CompactFit", self._estimate.equations())
