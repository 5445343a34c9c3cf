"""The result of many fits."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gramian._base.caching import cached_property
from gramian._base.errors import listing
from gramian._base.named import NamedArray, Names, without_intercept
from gramian._base.options import check_alpha, check_choice, check_integer, check_threads
from gramian._base.types import Floats
from gramian._core import many
from gramian._data import Labels, Sample, Schema
from gramian._data.keys import read_keys
from gramian._data.libraries import is_instance
from gramian._data.records import as_rows
from gramian._display.plots import target_index
from gramian._formulas.schema import FormulaSchema
from gramian._formulas.stored import restore_schema, store_schema
from gramian._models.many import forecast, labels
from gramian._models.many.figures import Figures
from gramian._models.many.labels import Panel
from gramian._models.many.mean import MeanFit, average
from gramian._models.many.plot import MOST_CURVES, MOST_PANELS, Curve, draw, places_of
from gramian._storage.container import Container
from gramian._storage.state import State
from gramian._storage.stored import Saved


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Saved):
    """A fit for each group or window. Every array has a row for each."""

    __module__ = "gramian"
    __iter__ = None  # Python would otherwise try the keys 0, 1, ...
    _KIND = "fits"

    _figures: Figures
    _schema: Schema
    _has_intercept: bool
    _unit: str  # "group" or "window"; or "fit" for one of either, whose arrays lose their rows.
    _keys: Any = None  # An array or a pandas Index; None for the rows' positions.
    _key_name: Any = None  # A list, for keys from several columns.
    _panel: Panel | None = None
    _times: NDArray[Any] | None = None  # Those of `on`.
    _finds_keys: bool = True  # False if `by` gave values: a column of their name may hold others.

    @cached_property
    def keys(self) -> NDArray[Any]:
        """The groups' keys in order; or the label of each window's last row, else its position."""
        return np.arange(len(self)) if self._keys is None else np.asarray(self._keys)

    @property
    def ok(self) -> NDArray[np.bool_]:
        """Whether there is a fit. Where there is none, every figure but `nobs` is NaN."""
        return self._shaped(self._figures.ok)

    @cached_property
    def nobs(self) -> NDArray[Any]:
        """The rows of positive weight, or the sum of their frequencies or discounts."""
        return self._shaped(self._figures.counts())

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each entry on the last axis of `params`."""
        return self._schema.parameter_names(self._has_intercept)

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients.

        The shape is (fits, parameters), or (fits, targets, parameters) if y had two dimensions.
        It also takes names, as in `params["market"]`.
        """
        return self._named(self._figures.params)

    @property
    def coef(self) -> Floats:
        """`params` without the intercept."""
        return without_intercept(self.params) if self._has_intercept else self.params

    @property
    def intercept(self) -> Floats:
        """The intercepts, which are 0 if none was fitted."""
        figures = self._figures
        if self._has_intercept:
            return self._shaped(figures.params[..., 0])
        return self._shaped(np.where(figures.by_target(figures.ok), 0.0, np.nan))

    @property
    def bse(self) -> Floats:
        """The standard errors of `params`."""
        return self._named(self._statistics("bse")[0])

    @property
    def rsquared(self) -> Floats:
        """R², as `Fit.rsquared` defines it."""
        return self._shaped(self._statistics("rsquared")[1])

    def predict(
        self,
        X: Any,
        by: Any = None,
        *,
        lag: int | None = None,
        unseen: Literal["raise", "nan"] = "raise",
        threads: int | None = None,
    ) -> Floats:
        """Each row's fitted value from its own fit. NaN where there is none, or a value is missing.

        Args:
            X: For windows, a row for each that was fitted. After a formula, the data.
            by: For groups, each row's key. After a formula, by default the columns that it named.
            lag: For windows, a row takes the fit that ended so many rows earlier in its group. The
                default is 1, so that no row is predicted from itself.
            unseen: What a key or a level gives that was not fitted: an error, or "nan".
        """
        X, is_single = as_rows(X, self._schema.input_names)
        if is_single and by is not None and not isinstance(self._schema, FormulaSchema):
            by = [by]
        values = self._evaluate(X, None, False, by, lag, unseen, check_threads(threads))
        return values[0] if is_single else values

    def residuals(
        self,
        X: Any,
        y: Any = None,
        by: Any = None,
        *,
        lag: int | None = None,
        unseen: Literal["raise", "nan"] = "raise",
        threads: int | None = None,
    ) -> Floats:
        """`y - predict(X)`. After a formula, the data stands for both X and y."""
        return self._evaluate(X, y, True, by, lag, unseen, check_threads(threads))

    def mean(self, lags: int = 0) -> MeanFit:
        """The Fama-MacBeth estimates: the mean of the fits, with errors from their scatter.

        Fits that lack any parameter are left out.

        Args:
            lags: How many fits apart they may be correlated, for Newey-West errors.
        """
        lags = check_integer("lags", lags, 0)
        if self._unit == "window" and self._has_groups:
            raise TypeError("these windows are of several groups: use fits[key].mean() for one")
        each = [average(params, lags) for params in self._figures.params.swapaxes(0, 1)]
        figures = each[0] if self._schema.y.flat else map(np.array, zip(*each, strict=True))
        params, nobs, covariance = figures
        return MeanFit(params, nobs, lags, self.names, covariance, self._schema.target_names)

    def plot(
        self,
        terms: str | Sequence[str] | None = None,
        *,
        target: int | str = 0,
        alpha: float = 0.05,
        ax: Any = None,
    ) -> Any:
        """Draw each parameter over time or by group, with 1 - alpha bands if there are `bse`.

        Args:
            terms: The names of those to draw; by default all.
            target: The position or name of the target to draw.
            ax: Matplotlib axes, one for each term, which are returned; new ones if None.
        """
        terms = list(self.names if terms is None else [terms] if isinstance(terms, str) else terms)
        if not set(terms) <= set(self.names) or not 0 < len(terms) <= MOST_PANELS:
            raise ValueError(f"terms must be 1 to {MOST_PANELS} of {listing(self.names)}")
        k, alpha = target_index(self._schema, target), check_alpha(alpha)
        parts = {None: self}
        if (panel := self._panel) and panel.keys is not None:
            if len(panel.keys) > MOST_CURVES:
                raise ValueError(
                    f"there are {len(panel.keys):,} groups: draw one, by fits[key].plot()"
                )
            parts = {key: self._group(code) for code, key in enumerate(panel.keys)}
        columns = list(map(self.names.index, terms))
        curves = [part._curve(key, k, columns, alpha) for key, part in parts.items()]
        bands = f", with {100 * (1 - alpha):.6g}% intervals" if self._figures.statistics else ""
        title = f"{self._schema.target_names[k]} by {self._unit}{bands}"
        return draw(curves, terms, title, str(self._key_name or ""), ax)

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each fit, indexed by the keys or the caller's index.

        It has a column for each parameter; `bse_<name>` and `rsquared` if they were computed;
        then `nobs` and `ok`. Several targets add an outer level of columns.
        """
        targets = None if self._schema.y.flat else self._schema.target_names
        frame = self._figures.to_frame(self.names, targets)
        if self._keys is not None:
            frame.index = labels.as_index(self._keys, self._key_name)
        return frame

    def __getitem__(self, key: Any) -> "Fits":
        """A group's fit, or its windows; without groups, the window that ends at a row's label.

        The arrays of a single fit have no axis for the fits, and it predicts any rows. Unless there
        was a formula, the name of one of several targets gives its fits, if no group has that key.
        """
        schema = self._schema
        is_target = isinstance(key, str) and not schema.y.flat and key in schema.target_names
        if is_target and type(schema) is Schema and not (self._has_groups and key in self._codes):
            k = schema.target_names.index(key)
            y = Labels(1, True, (key,), schema.y.kinds and schema.y.kinds[k : k + 1])
            return replace(self, _figures=self._figures.of_target(k), _schema=replace(schema, y=y))
        if not self._has_groups:
            return self._of_rows(key)
        if (code := self._codes.get(labels.spelling(key))) is None:
            raise KeyError(f"no group has the key {key!r}; there are {listing(self._codes)}")
        return self._group(code) if self._panel else self._take(np.array([code]), "fit")

    def __contains__(self, key: Any) -> bool:
        try:
            self[key]
        except KeyError:
            return False
        return True

    def __len__(self) -> int:
        return len(self._figures.ok)

    def __repr__(self) -> str:
        counts = f"{len(self):,} {self._unit}{'s' * (len(self) != 1)}"
        if self._unit == "fit":
            counts = "one group or window"
        if self._figures.ok[0].size > 1:
            counts += f" for each of {self._schema.y.width:,} targets"
        targets, terms = listing(self._schema.target_names, 4), listing(self.names, 8)
        return f"Fits of {counts}, {self.ok.sum():,} ok: {targets} on {terms}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fits to a file that `gramian.load` reads. The write is atomic."""
        state = self._state()
        for part in filter(None, (state, state["panel"])):
            part["keys"] = labels.plain_keys(part["keys"])
        Container(self._KIND, state).save(path)

    def _state(self) -> State:
        panel = self._panel
        return self._figures.state() | {
            "schema": store_schema(self._schema),
            "intercept": self._has_intercept,
            "unit": self._unit,
            "keys": self._keys,
            "key_name": labels.store_name(self._key_name),
            "panel": panel and panel._asdict() | {"name": labels.store_name(panel.name)},
            "times": self._times,
            "finds_keys": self._finds_keys,
        }

    def _restore(self, state: State) -> None:
        if panel := state.get("panel"):
            keys, name = labels.restore_keys(panel["keys"]), labels.restore_name(panel["name"])
            panel = Panel(panel["codes"], keys, name)
        Fits.__init__(
            self,
            Figures.restore(state),
            restore_schema(state["schema"]),
            state["intercept"],
            state["unit"],
            labels.restore_keys(state["keys"]),
            labels.restore_name(state["key_name"]),
            panel,
            state.get("times"),
            state.get("finds_keys", True),
        )

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        if self._schema.y.flat and values.ndim > 1:
            values = values[:, 0]
        return values[0] if self._unit == "fit" else values

    def _named(self, values: Floats) -> Floats:
        values, schema = self._shaped(values), self._schema
        axes: list[Names | None] = [] if self._unit == "fit" else [None]
        if not schema.y.flat:
            axes.append(lambda: schema.target_names)
        terms = partial(schema.parameter_names, self._has_intercept)
        return NamedArray.of(values, [*axes, terms], len(axes))

    def _statistics(self, name: str) -> tuple[Floats, Floats]:
        if self._figures.statistics is None:
            raise AttributeError(f"{name} was not computed: pass stats=True")
        return self._figures.statistics

    @property
    def _has_groups(self) -> bool:
        return self._panel.keys is not None if self._panel else self._unit == "group"

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        """The number of each group, by the spelling of its key."""
        keys = self._panel.keys if self._panel else self.keys if self._keys is None else self._keys
        return dict(zip(labels.spellings(keys), count()))

    def _take(self, fits: NDArray[np.intp], unit: str) -> "Fits":
        return replace(
            self,
            _figures=self._figures.take(fits),
            _unit=unit,
            _keys=fits if self._keys is None else self._keys[fits],
            _panel=None,
            _times=None if self._times is None else self._times[fits],
        )

    def _group(self, code: int) -> "Fits":
        assert self._panel is not None
        return self._take(np.flatnonzero(self._panel.codes == code), "window")

    def _of_rows(self, key: Any) -> "Fits":
        """A key is a label if the rows have an index, and else a position."""
        if is_instance(self._keys, "pandas", "Index") and not isinstance(key, slice):
            key = self._keys.get_loc(key)
        try:
            rows = np.arange(len(self))[key]
        except IndexError:
            raise KeyError(f"{key!r} is not the position of one of {len(self):,} rows") from None
        if rows.size == 0:
            raise KeyError(f"{key!r} selects no rows")
        return self._take(np.ravel(rows), "window" if rows.ndim else "fit")

    def _evaluate(
        self, X: Any, y: Any, residual: bool, by: Any, lag: int | None, unseen: str, threads: int
    ) -> Floats:
        check_choice("unseen", unseen, ("raise", "nan"))
        if lag is not None and self._unit != "window":
            raise TypeError(f"lag= is for windows, and not for a {self._unit}")
        sample = forecast.read_rows(self._schema, X, y, residual, self._unit == "window", unseen)
        if self._unit == "group" and self._keys is not None:
            if by is None and self._finds_keys and isinstance(self._schema, FormulaSchema):
                by = self._key_name
            keys = forecast.matched_by_name(forecast.find_keys(self._schema, X, by), self._key_name)
            fits = self._by_key(sample, keys, unseen, threads)
        elif by is not None:
            raise TypeError("by= is for fits of groups: windows remember the groups of their rows")
        elif self._unit == "window":
            self._check_groups(sample, X, threads)
            fits = self._by_lag(sample, 1 if lag is None else check_integer("lag", lag, 0), threads)
        else:
            fits = np.zeros(sample.x.rows, np.int64)
        values = forecast.evaluate(self._figures, sample, fits, threads)
        return values[:, 0] if self._schema.y.flat else values

    def _by_key(self, sample: Sample, by: Any, unseen: str, threads: int) -> NDArray[np.int64]:
        keys = read_keys(by, "by", sample, threads)
        fits = [self._codes.get(key, -1) for key in labels.spellings(keys.distinct)]
        if unseen == "raise" and -1 in fits:
            raise ValueError(
                f"by has the key {keys.values.tolist()[fits.index(-1)]!r}, which no group that was "
                'fitted has; pass unseen="nan" to get NaN for such rows'
            )
        return np.array([*fits, -1], np.int64)[keys.coder.codes(threads)]

    def _check_groups(self, sample: Sample, data: Any, threads: int) -> None:
        """Rows that were sorted anew would take the fits of other groups, if no index shows it."""
        panel = self._panel
        if not panel or panel.keys is None or sample.x.rows != len(self):
            return
        by = forecast.fitted_keys(self._schema, data, panel.name)
        if by is None:
            return
        found = self._by_key(sample, by, "nan", threads)
        moved = found != panel.codes
        # A column that only shares the keys' name has other counts of them.
        if moved.any() and np.array_equal(np.bincount(found + 1), np.bincount(panel.codes + 1)):
            raise ValueError(
                f"windows predict the rows that were fitted, in their order, but row "
                f"{moved.argmax()} is of another group. Sort the data as it was then"
            )

    def _by_lag(self, sample: Sample, lag: int, threads: int) -> NDArray[np.int64]:
        index, panel = sample.x.index, self._panel
        has_indexes = index is not None and is_instance(self._keys, "pandas", "Index")
        if sample.x.rows != len(self) or (has_indexes and not index.equals(self._keys)):
            cause = "another index" if sample.x.rows == len(self) else f"{sample.x.rows:,} rows"
            raise ValueError(
                f"windows predict the {len(self):,} rows that were fitted, in their order, but the "
                f"data has {cause}. For other rows, choose one window: fits[key].predict(X)"
            )
        codes, groups = (panel.codes, panel.count_groups()) if panel else (None, 1)
        return many.earlier_rows(len(self), codes, groups, lag, threads)

    def _curve(self, label: Any, target: int, columns: list[int], alpha: float) -> Curve:
        keys = self.keys if self._keys is None else self._keys
        places = places_of(keys if self._times is None else self._times)
        if self._unit == "window" and places.dtype.kind == "U":
            places = np.arange(len(self))
        reach = self._figures.reach(target, columns, alpha)
        return Curve(label, places, self._figures.params[:, target, columns], reach)
