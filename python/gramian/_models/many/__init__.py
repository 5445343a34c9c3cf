"""Many small fits in one call: one for each group, or for each window."""

from gramian._models.many.api import fit_groups, fit_rolling
from gramian._models.many.fits import Fits
from gramian._models.many.mean import MeanFit

__all__ = ["Fits", "MeanFit", "fit_groups", "fit_rolling"]
