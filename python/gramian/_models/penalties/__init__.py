"""Paths of penalties, and the choice among them by cross-validation."""

from gramian._models.penalties.api import fit_path
from gramian._models.penalties.path import PenaltyPath

__all__ = ["PenaltyPath", "fit_path"]
