"""Linear least squares for huge arrays and streams: one pass, no copy, every attainable digit."""

from gramian import datasets
from gramian._api import fit, polyfit
from gramian._diagnostics import Diagnostics
from gramian._errors import ConditionWarning, ConvergenceWarning, RankWarning
from gramian._fit import Fit
from gramian._many import Fits, fit_groups, fit_rolling
from gramian._robust import RobustFit, fit_robust
from gramian._sgd import SGD
from gramian._streams import Accumulator

__version__ = "0.3.0"
__all__ = [
    "SGD",
    "Accumulator",
    "ConditionWarning",
    "ConvergenceWarning",
    "Diagnostics",
    "Fit",
    "Fits",
    "RankWarning",
    "RobustFit",
    "datasets",
    "fit",
    "fit_groups",
    "fit_robust",
    "fit_rolling",
    "polyfit",
]
