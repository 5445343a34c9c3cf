"""Fits that resist outliers."""

from gramian._models.robust.api import fit_robust
from gramian._models.robust.result import RobustFit

__all__ = ["RobustFit", "fit_robust"]
