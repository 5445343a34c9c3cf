"""Opens a saved model of any kind."""

import os
from typing import Any

from gramian._models.absorbed import AbsorbedFit, CompactAbsorbedFit
from gramian._models.compact import CompactFit
from gramian._models.fit import Fit
from gramian._models.many import Fits, MeanFit
from gramian._models.penalties import PenaltyPath
from gramian._models.robust import RobustFit
from gramian._models.sgd import SGD
from gramian._models.streams import Accumulator
from gramian._models.streams.formula_accumulator import FormulaAccumulator
from gramian._storage.container import Container


def load(path: str | os.PathLike[str]) -> Any:
    """The model that `save` wrote, or the fit that `gramian fit --save` did. It runs no code."""
    container, what = Container.load(path), repr(os.fspath(path))
    if container.kind == FormulaAccumulator._KIND and "options" not in container.state:
        fit = FormulaAccumulator._from_file(container, what).fit()
        if covariance := container.state.get("covariance"):
            state = fit._state() | {"covariance": covariance}
            if "stages" in state:
                state["stages"]["covariance"] = container.state.get("stages_covariance")
            return Fit._from_file(Container(Fit._KIND, state), what)
        return fit
    fits = AbsorbedFit, CompactAbsorbedFit, CompactFit, Fit, Fits, MeanFit, RobustFit
    for model in (Accumulator, FormulaAccumulator, *fits, PenaltyPath, SGD):
        if container.kind == model._KIND:
            return model._from_file(container, what)
    raise ValueError(f"{what} holds a state of the unknown kind {container.kind!r}")
