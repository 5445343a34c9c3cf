"""The result of many fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import listing, require
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._formulas.stored import restore_schema, store_schema
from gramian._storage.state import Foreign, State
from gramian._storage.stored import Stored


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Stored):
    """A fit for each group or window. Every array has a row for each."""

    __module__ = "gramian"
    _KIND = "fits"

    _params: Floats
    _statistics: tuple[Floats, Floats] | None
    _nobs: NDArray[Any] | int  # The window's length, if every row counts.
    _ok: NDArray[np.bool_]
    _schema: Schema
    _has_intercept: bool
    _unit: str
    _keys: Any  # An array or a pandas Index; None for the rows' positions.
    _key_name: Any  # A list, for keys from several columns.

    @cached_property
    def keys(self) -> NDArray[Any]:
        """The groups' keys in order; or the label of each window's last row, else its position."""
        return np.arange(len(self)) if self._keys is None else np.asarray(self._keys)

    @property
    def ok(self) -> NDArray[np.bool_]:
        """Whether there is a fit. Where there is none, every figure but `nobs` is NaN."""
        return self._ok

    @cached_property
    def nobs(self) -> NDArray[Any]:
        """The rows of positive weight, or the sum of the weights if they are frequencies."""
        if isinstance(self._nobs, int):
            return np.minimum(np.arange(1, len(self) + 1), self._nobs)
        return self._nobs

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each entry on the last axis of `params`."""
        return self._schema.parameter_names(self._has_intercept)

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients.

        The shape is (fits, parameters), or (fits, targets, parameters) if y had two dimensions.
        """
        return self._by_target(self._params)

    @property
    def coef(self) -> Floats:
        """`params` without the intercept."""
        return self.params[..., int(self._has_intercept) :]

    @property
    def intercept(self) -> Floats:
        """The intercepts, which are 0 if none was fitted."""
        if self._has_intercept:
            return self.params[..., 0]
        zeros = np.zeros(self.params.shape[:-1])
        zeros[~self.ok] = np.nan
        return zeros

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        return self._statistic("bse", 0)

    @property
    def rsquared(self) -> Floats:
        """R², as `Fit.rsquared` defines it."""
        return self._statistic("rsquared", 1)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each fit, indexed by the keys or the caller's index.

        It has a column for each parameter; `bse_<name>` and `rsquared` if they were computed;
        then `nobs` and `ok`. Several targets add an outer level of columns.
        """
        pd = require("pandas", "tables")
        blocks, names = [self._params], list(self.names)
        if self._statistics is not None:
            blocks += [self._statistics[0], self._statistics[1][..., None]]
            names += [*(f"bse_{name}" for name in self.names), "rsquared"]
        flat, index = self._schema.y.flat, self._keys
        if isinstance(self._key_name, list) and isinstance(index, np.ndarray):
            index = pd.MultiIndex.from_tuples(index, names=self._key_name)
        elif isinstance(index, np.ndarray):
            index = pd.Index(index, name=self._key_name or None)
        frame = pd.DataFrame(
            np.concatenate(blocks, axis=2).reshape(len(self), -1),
            index,
            names if flat else pd.MultiIndex.from_product([self._schema.target_names, names]),
            copy=False,
        )
        for name, values in (("nobs", self.nobs), ("ok", self.ok)):
            label = name if flat else (name, "")
            frame.insert(frame.shape[1], label, values, allow_duplicates=True)
        return frame

    def __len__(self) -> int:
        return len(self.ok)

    def __repr__(self) -> str:
        counts = f"{len(self):,} {self._unit}{'s' * (len(self) != 1)}, {self.ok.sum():,} ok"
        targets = listing(self._schema.target_names, 4)
        return f"Fits of {counts}: {targets} on {listing(self.names, 8)}"

    def _state(self) -> State:
        return {
            "params": self._params,
            "statistics": self._statistics,
            "nobs": self._nobs,
            "ok": self._ok,
            "schema": store_schema(self._schema),
            "intercept": self._has_intercept,
            "unit": self._unit,
            "keys": self._keys,
            "key_name": Foreign(self._key_name, "the name of the keys"),  # pandas allows any.
        }

    def _restore(self, state: State) -> None:
        Fits.__init__(
            self,
            state["params"],
            state["statistics"] and tuple(state["statistics"]),
            state["nobs"],
            state["ok"],
            restore_schema(state["schema"]),
            state["intercept"],
            state["unit"],
            state["keys"],
            state["key_name"].value,
        )

    def _by_target(self, values: Floats) -> Floats:
        return values[:, 0] if self._schema.y.flat else values

    def _statistic(self, name: str, place: int) -> Floats:
        if self._statistics is None:
            raise AttributeError(f"{name} was not computed: pass stats=True")
        return self._by_target(self._statistics[place])
