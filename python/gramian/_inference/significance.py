"""Tests and intervals of the parameters of any model that has standard errors."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.caching import Keeper
from gramian._base.options import check_alpha
from gramian._base.types import Floats
from gramian._core.formula import sum_of_dependences
from gramian._inference.linear_model import LinearModel


class Inference(LinearModel, Keeper):
    __slots__ = ()

    _solution: _core.Solution

    @property
    @abstractmethod
    def bse(self) -> Floats:
        """The standard errors of `params`."""

    @property
    @abstractmethod
    def _t_degrees(self) -> float:
        """The degrees of freedom of the t distribution of `tvalues`: infinite for the normal."""

    @property
    def tvalues(self) -> Floats:
        """`params / bse`."""
        return ratio(self.params, self.bse)

    @property
    def pvalues(self) -> Floats:
        """Two-sided, from Student's t."""
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self._t_degrees, -np.abs(self.tvalues)))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lower and upper limit, along a last axis, of each parameter's 1 - alpha interval."""
        reach = self._critical_value(alpha) * self.bse
        return np.stack([self.params - reach, self.params + reach], axis=-1)

    def _dependences(self, threads: int) -> _core.Predictor | None:
        if not (self._schema.has_cells and self._solution.collinear):
            return None
        return self._keep("dependences", sum_of_dependences, self._solution, threads)

    def _critical_value(self, alpha: float) -> float:
        from scipy.special import stdtrit

        return -float(stdtrit(self._t_degrees, check_alpha(alpha) / 2))


def ratio(numerator: Any, denominator: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(numerator, denominator))
