"""The mean of many fits, with the errors of Fama and MacBeth (1973)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._base.named import NamedArray
from gramian._base.options import check_alpha
from gramian._base.types import Floats
from gramian._models.result import ratio
from gramian._storage.state import State, fields_of
from gramian._storage.stored import Saved


@dataclass(frozen=True, repr=False, eq=False)
class MeanFit(Saved):
    """What `Fits.mean` returns. With several targets, each array has a first axis for them."""

    __module__ = "gramian"
    _KIND = "mean fit"

    _params: Floats
    nobs: Any  # The fits that were averaged.
    lags: int
    names: tuple[str, ...]
    _covariance: Floats
    _targets: tuple[str, ...]

    @property
    def params(self) -> Floats:
        """The mean of the fits' parameters."""
        return self._named(self._params.copy())

    def cov_params(self) -> Floats:
        """The covariance matrix of `params`."""
        return self._covariance.copy()

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        return self._named(np.sqrt(np.diagonal(self._covariance, axis1=-2, axis2=-1)))

    @property
    def tvalues(self) -> Floats:
        """`params / bse`."""
        return self._named(ratio(self.params, self.bse))

    @property
    def pvalues(self) -> Floats:
        """Two-sided, from Student's t with `nobs - 1` degrees of freedom."""
        from scipy.special import stdtr

        return self._named(2 * stdtr(self._degrees, -np.abs(self.tvalues)))

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lower and upper limit, along a last axis, of each parameter's 1 - alpha interval."""
        from scipy.special import stdtrit

        reach = -stdtrit(self._degrees, check_alpha(alpha) / 2) * self.bse
        return np.stack([self.params - reach, self.params + reach], axis=-1)

    def to_frame(self, alpha: float = 0.05) -> Any:
        """The table of terms, as `Fit.to_frame` has it."""
        pd = require("pandas", "tables")
        index = pd.Index(self.names, name="term")
        if self.params.ndim > 1:
            index = pd.MultiIndex.from_product([self._targets, index], names=["target", "term"])
        columns = {name: getattr(self, name) for name in ("params", "bse", "tvalues", "pvalues")}
        limits = self.conf_int(alpha)
        columns |= {"lower": limits[..., 0], "upper": limits[..., 1]}
        return pd.DataFrame({name: np.ravel(values) for name, values in columns.items()}, index)

    def __repr__(self) -> str:
        lags = f", Newey-West errors with {self.lags} lags" if self.lags else ""
        return f"Mean of {np.max(self.nobs):,} fits{lags}: params {np.asarray(self.params)}"

    @property
    def _degrees(self) -> NDArray[Any]:
        return np.expand_dims(self.nobs - 1, -1)

    def _named(self, values: Floats) -> Floats:
        axes = [lambda: self._targets, lambda: self.names][-values.ndim :]
        return NamedArray.of(values, axes, values.ndim - 1)

    def _state(self) -> State:
        return {name.removeprefix("_"): value for name, value in fields_of(self).items()}

    def _restore(self, state: State) -> None:
        figures = state["params"], state["nobs"], state["lags"], tuple(state["names"])
        MeanFit.__init__(self, *figures, state["covariance"], tuple(state["targets"]))


def average(params: Floats, lags: int) -> tuple[Floats, int, Floats]:
    """The mean of the rows that are complete, their count, and the mean's covariance.

    With T rows, and deviations e from their mean, that is the sum over rows s and t of
    (1 - |s - t| / (lags + 1)) e_s e_t' / (T (T - 1)), for |s - t| up to `lags`.
    """
    rows = params[np.isfinite(params).all(axis=1)]
    count, width = rows.shape
    if count < 2:
        return rows[0] if count else np.full(width, np.nan), count, np.full((width, width), np.nan)
    shifted = rows - rows[0]
    offset = shifted.mean(axis=0)
    deviations = shifted - offset
    products = deviations.T @ deviations
    for lag in range(1, min(lags, count - 1) + 1):
        lagged = deviations[lag:].T @ deviations[:-lag]
        products += (1 - lag / (lags + 1)) * (lagged + lagged.T)
    return rows[0] + offset, count, products / (count * (count - 1))
