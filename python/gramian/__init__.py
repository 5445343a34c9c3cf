"""Linear least squares for huge arrays and streams: one pass, no copy, every attainable digit."""

from gramian import _migration, datasets
from gramian._base.errors import ConditionWarning, ConvergenceWarning, RankWarning
from gramian._display.report import Report
from gramian._inference.diagnostics import Diagnostics
from gramian._models.absorbed import AbsorbedFit, CompactAbsorbedFit
from gramian._models.compact import CompactFit
from gramian._models.fit import Fit
from gramian._models.least_squares import fit, polyfit
from gramian._models.loading import load
from gramian._models.many import Fits, MeanFit, fit_groups, fit_rolling
from gramian._models.penalties import PenaltyPath, fit_path
from gramian._models.robust import RobustFit, fit_robust
from gramian._models.sgd import SGD
from gramian._models.streams import Accumulator

_migration.install()

__version__ = "0.4.0"
__all__ = [
    "SGD",
    "AbsorbedFit",
    "Accumulator",
    "CompactAbsorbedFit",
    "CompactFit",
    "ConditionWarning",
    "ConvergenceWarning",
    "Diagnostics",
    "Fit",
    "Fits",
    "MeanFit",
    "PenaltyPath",
    "RankWarning",
    "Report",
    "RobustFit",
    "datasets",
    "fit",
    "fit_groups",
    "fit_path",
    "fit_robust",
    "fit_rolling",
    "load",
    "polyfit",
]
