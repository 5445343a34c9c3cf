"""Fits that resist outliers."""

from gramian._robust.api import fit_robust
from gramian._robust.result import RobustFit

__all__ = ["RobustFit", "fit_robust"]
