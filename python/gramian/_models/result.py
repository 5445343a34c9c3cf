"""What every model with standard errors can do, however it was fitted."""

from typing import Any

import numpy as np

from gramian._base.options import check_alpha
from gramian._base.types import Floats
from gramian._display.report import Report
from gramian._display.summary import Description, as_frame, summarise
from gramian._inference.estimate import Covariance, Estimate
from gramian._inference.linear_model import LinearModel


class Result(LinearModel):
    __slots__ = ("_estimate",)

    _estimate: Estimate

    @property
    def _covariance(self) -> Covariance:
        assert self._estimate.covariance is not None
        return self._estimate.covariance

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        return self._estimate.by_target(self._covariance.errors()).copy()

    def cov_params(self) -> Floats:
        """The covariance matrix of `params`; one for each target."""
        return self._estimate.by_target(self._covariance.matrices())

    @property
    def tvalues(self) -> Floats:
        """`params / bse`."""
        return ratio(self.params, self.bse)

    @property
    def pvalues(self) -> Floats:
        """Two-sided, from Student's t."""
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self._covariance.degrees, -np.abs(self.tvalues)))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lower and upper limit, along a last axis, of each parameter's 1 - alpha interval."""
        reach = self._critical_value(alpha) * self.bse
        return np.stack([self.params - reach, self.params + reach], axis=-1)

    def to_frame(self, alpha: float = 0.05) -> Any:
        """The summary's table of terms, as a pandas DataFrame."""
        return as_frame(self._estimate, self._terms(alpha))

    def _critical_value(self, alpha: float) -> float:
        from scipy.special import stdtrit

        return -float(stdtrit(self._covariance.degrees, check_alpha(alpha) / 2))

    def _summary(self, description: Description, alpha: float) -> Report:
        return summarise(self._estimate, description, self._terms(alpha), alpha)

    def _terms(self, alpha: float) -> Floats:
        """Targets by terms by the six columns of the summary's table."""
        columns = np.stack([self.params, self.bse, self.tvalues, self.pvalues], axis=-1)
        table = np.concatenate([columns, self.conf_int(alpha)], axis=-1)
        return table.reshape(*self._estimate.params.shape, 6)


def ratio(numerator: Any, denominator: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.asarray(np.divide(numerator, denominator))
