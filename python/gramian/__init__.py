"""Linear least squares for huge arrays and streams: one pass, no copy, every attainable digit."""

from gramian._api import fit, polyfit
from gramian._errors import ConditionWarning, ConvergenceWarning, RankWarning
from gramian._fit import Fit

__version__ = "0.1.0"
__all__ = ["ConditionWarning", "ConvergenceWarning", "Fit", "RankWarning", "fit", "polyfit"]

_HOMES = {
    "Accumulator": "_streams",
    "SGD": "_sgd",
    "Fits": "_many",
    "fit_groups": "_many",
    "fit_rolling": "_many",
    "RobustFit": "_robust",
    "fit_robust": "_robust",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'gramian' has no attribute {name!r}")
    return getattr(import_module(f"gramian.{_HOMES[name]}"), name)
