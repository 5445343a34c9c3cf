"""The `SGD` class."""

import threading
from array import array
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np

from gramian import _core
from gramian._base.errors import ConvergenceWarning, RankWarning, listing, require, warn
from gramian._base.options import check_flag, check_threads
from gramian._base.types import Floats, Missing
from gramian._core import sgd
from gramian._data import Schema, sparse
from gramian._inference.estimate import Estimate, named
from gramian._inference.linear_model import LinearModel, Unseen
from gramian._models.sgd.options import Options
from gramian._storage.parts import restore_array_schema, restore_moments, store_array_schema
from gramian._storage.state import State
from gramian._storage.stored import Saved

Start = tuple[float, Floats]  # An intercept and coefficients.


class NotFittedError(ValueError, AttributeError):
    """An AttributeError too, so that `hasattr` and tab completion work on a new model."""


class SGD(LinearModel, Saved):
    """Least squares by stochastic gradient descent, in memory proportional to the columns.

    X may be anything that `fit` takes, or a SciPy sparse matrix. It needs no scaling.

    Args:
        epochs: The most passes of steps that `fit` takes.
        tol: `fit` stops once the loss is within this fraction of the least possible.
        learning_rate: "auto", or a number for textbook SGD: constant steps on the raw columns.
        batch_size: Rows a step of `fit` or of textbook SGD. By default it suits the data, or is 1.
        shuffle: Whether a pass takes blocks of rows in random order.
        seed: Fixes that order, and with it every bit of the result.
        keep_rows: Whether a file or pickle gets the rows that a stream of over 256 columns holds.
            Unless it is given they are left out, and an update that would have used them warns.

    The other keywords are those of `gramian.fit`.
    """

    __module__ = "gramian"
    _KIND = "sgd"

    def __init__(
        self,
        *,
        intercept: bool = True,
        ridge: float = 0.0,
        epochs: int = 200,
        tol: float = 1e-6,
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        keep_rows: bool | None = None,
        missing: Missing = "raise",
        time_unit: str = "second",
        threads: int | None = None,
    ) -> None:
        options = Options(
            intercept=intercept,
            ridge=ridge,
            epochs=epochs,
            tol=tol,
            learning_rate=learning_rate,
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            missing=missing,
            time_unit=time_unit,
            threads=threads,
        )
        self._start(options)
        self.keep_rows = keep_rows

    def _start(self, options: Options) -> None:
        self._configure(options)
        self._lock = threading.RLock()  # Readers hold it too: an update works in place.
        self._model: sgd.Ledger | None = None
        self._history = array("d")
        self._converged = False
        self._keep_rows: bool | None = None
        self._lost_rows = False  # They were left out of a file, and the user has not been told.

    def _configure(self, options: Options) -> None:
        self._settings, self._options = options.settings(), options

    @property
    def keep_rows(self) -> bool | None:
        """Whether a file or pickle gets the rows that the stream holds. It can be set."""
        return self._keep_rows

    @keep_rows.setter
    def keep_rows(self, keep: bool | None) -> None:
        self._keep_rows = None if keep is None else check_flag("keep_rows", keep)

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Start afresh, and take epochs until `tol` is met. Warns if `epochs` run out first."""
        self._fit(X, y, weights, ConvergenceWarning)
        return self

    def _fit(self, X: Any, y: Any, weights: Any, warning: type[Warning] | None) -> None:
        with self._lock:
            schema, model, patch = self._prepare(X, y, weights, afresh=True)
            model.apply(patch)
            self._warn_of_constants(schema, model, sparse.is_sparse(X))
            if warning and not patch.converged:
                self._warn_of_stopping(patch.losses, warning)
            history = array("d", patch.losses)
            self._schema, self._model = schema, model
            self._history, self._converged = history, patch.converged
            self._lost_rows = False

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Go on from the current model with a chunk, which may have any length."""
        return self._update(X, y, weights, None, ConvergenceWarning)

    def _update(
        self, X: Any, y: Any, weights: Any, start: Start | None, warning: type[Warning]
    ) -> Self:
        with self._lock:
            schema, model, patch = self._prepare(X, y, weights, afresh=False, start=start)
            if patch.is_determined:
                self._warn_of_lost_rows(warning)
            losses = array("d", patch.losses)
            # Python raises KeyboardInterrupt after a call, so the only one here comes last.
            self._history += losses
            self._converged = self._converged and not losses
            self._schema, self._model = schema, model
            model.apply(patch)
        return self

    def _prepare(
        self, X: Any, y: Any, weights: Any, afresh: bool, start: Start | None = None
    ) -> tuple[Schema, sgd.Ledger, sgd.Patch]:
        """All of a fit or an update that can fail. It leaves the patch to be applied."""
        # An empty first chunk, such as [], says nothing of the columns.
        resumes = not afresh and self.nobs + self.n_dropped > 0
        options, model = self._options, self._model if resumes else None
        X, entries = sparse.split(X)
        if y is None:
            raise TypeError("y is needed as well as X")
        if model is None:
            schema, sample = Schema.read(X, y, weights, options.missing, options.time_unit)
            if sample.y is not None and schema.y.width > 1:
                raise ValueError(
                    f"SGD fits one target, but y has shape {sample.y.shape}: "
                    "use a model for each column"
                )
            model = sgd.Ledger(schema.x.width)
        else:
            schema = self._schema
            sample = schema.sample(X, y, weights, schema.drop)
        if start:
            model = model.moved_to(*start)
        data, threads = sparse.core_data(sample, entries), check_threads(options.threads)
        try:
            patch = model.prepare(data, entries, self._settings, afresh, threads)
        except _core.BadValue as fault:
            raise schema.explain(fault) from None
        except sgd.Diverged:
            raise ValueError(
                f"SGD diverged with learning_rate={options.learning_rate!r}, and the model is "
                'unchanged: lower the rate, or leave it "auto"'
            ) from None
        if afresh and not patch.losses:
            cause = ", and every row is missing or has weight zero" if sample.x.rows else ""
            raise ValueError(f"no rows to fit: X has shape {sample.x.shape}{cause}")
        model.make_room(patch)
        return schema, model, patch

    def _warn_of_constants(self, schema: Schema, model: sgd.Ledger, is_sparse: bool) -> None:
        options = self._options
        if options.ridge or options.row_ridge or not options.intercept:
            return
        # Empty columns are routine in sparse data.
        if constant := model.constant_columns(not is_sparse):
            names = schema.term_names
            warn(
                f"constant columns: {listing(names[j] for j in constant)}. "
                "Their effect cannot be told from the intercept",
                RankWarning,
            )

    def _warn_of_lost_rows(self, warning: type[Warning]) -> None:
        if self._lost_rows and self.keep_rows is not False:
            warn(
                "this SGD was saved without the rows that it held, so its updates may end far "
                "above the least loss. Before saving, set keep_rows (an estimator's "
                "result_.keep_rows) to True to store them, or to False to accept that",
                warning,
            )
        self._lost_rows = False

    def _warn_of_stopping(self, losses: list[float], warning: type[Warning]) -> None:
        options = self._options
        cure = "add a penalty" if options.learning_rate == "auto" else 'leave learning_rate "auto"'
        warn(
            f"SGD stopped after {len(losses)} epoch{'s' * (len(losses) != 1)} at a loss of "
            f"{losses[-1]:.6g}, which may be more than tol={options.tol:g} above the least. "
            f"Allow more epochs, or {cure}",
            warning,
        )

    @property
    def _fitted(self) -> sgd.Ledger:
        if self._model is None or self._model.rows == 0:
            raise NotFittedError("this SGD has seen no rows: call fit or update first")
        return self._model

    @property
    def _has_intercept(self) -> bool:
        return bool(self._options.intercept)

    @property
    def _estimate(self) -> Estimate:
        predictor, params = self._fitted.predictor(), np.atleast_2d(self.params)
        return Estimate(self._schema, self._has_intercept, params, predictor)

    @property
    def params(self) -> Floats:
        """The intercept, if there is one, then the coefficients."""
        values = self._fitted.parameters()[int(not self._has_intercept) :]
        return named(
            self._schema, self._has_intercept, values if self._schema.y.flat else values[None]
        )

    @property
    def history(self) -> Floats:
        """The mean loss, penalty included: after each epoch, and on each chunk after its update."""
        return np.array(self._history[:])

    @property
    def converged(self) -> bool:
        """Whether `fit` met `tol`. An update sees too little to tell, and makes this false."""
        return self._converged

    @property
    def nobs(self) -> int:
        """The rows learnt from, each counted once however many epochs there were."""
        return self._model.rows if self._model else 0

    @property
    def n_dropped(self) -> int:
        """The rows left out for a missing value."""
        return self._model.dropped if self._model else 0

    def predict(self, X: Any, *, unseen: Unseen = "raise", threads: int | None = None) -> Floats:
        """The fitted values for new rows, dense or sparse; NaN where a row has a missing value."""
        with self._lock:
            if self._fitted and sparse.is_sparse(X):
                return self._by_sparse_row(X, None, threads)
            return super().predict(X, unseen=unseen, threads=threads)

    def residuals(self, X: Any, y: Any = None, *, threads: int | None = None) -> Floats:
        """`y - predict(X)`, without the digits that subtracting large values would lose."""
        with self._lock:
            if self._fitted and sparse.is_sparse(X) and y is not None:
                return self._by_sparse_row(X, y, threads)
            return super().residuals(X, y, threads=threads)

    def _by_sparse_row(self, X: Any, y: Any, threads: int | None, drop: bool = True) -> Floats:
        with self._lock:
            return self._schema.by_sparse_row(self._fitted, X, y, check_threads(threads), drop)

    def plot_history(self, ax: Any = None) -> Any:
        """Draw `history` on matplotlib axes, new ones by default, and return them."""
        losses = self.history if self._fitted else np.empty(0)
        if ax is None:
            ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
        ax.plot(np.arange(1, len(losses) + 1), losses, marker="o" if len(losses) <= 50 else "")
        if 0 < 20 * losses.min() < losses.max():
            ax.set_yscale("log")
        else:
            ax.ticklabel_format(axis="y", useOffset=False)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        penalised = self._options.ridge or self._options.row_ridge
        ax.set(xlabel="pass", ylabel="mean squared error" + (" + penalty" if penalised else ""))
        return ax

    def __repr__(self) -> str:
        if not self.nobs:
            return "SGD of no rows"
        passes = len(self._history)
        counts = f"{self.nobs:,} row{'s' * (self.nobs != 1)}, {passes:,} pass{'es' * (passes != 1)}"
        return f"SGD of {counts}{', converged' * self.converged}: {self._estimate.equations()[0]}"

    def __copy__(self) -> Self:
        return self._from_state(self._state_with(rows=True))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def _state(self) -> State:
        return self._state_with(rows=bool(self.keep_rows))

    def _state_with(self, rows: bool) -> State:
        with self._lock:
            model = self._model
            moments = model and model.moments
            return {
                "options": asdict(self._options),
                "schema": model and store_array_schema(self._schema),
                "ledger": model and model.state(rows),
                "moments": moments and moments.state(),
                "history": self.history,
                "converged": self._converged,
                "keep_rows": self.keep_rows,
                "lost_rows": self._lost_rows or bool(model and model.holds_rows and not rows),
            }

    def _restore(self, state: State) -> None:
        self._start(Options(**state["options"]))
        if state["ledger"] is not None:
            self._schema = restore_array_schema(state["schema"])
            moments = restore_moments(state["moments"]) if state.get("moments") else None
            self._model = sgd.Ledger.from_state(state["ledger"], moments)
        self._history = array("d", np.asarray(state["history"], np.float64).tobytes())
        self._converged = state["converged"]
        self.keep_rows, self._lost_rows = state.get("keep_rows"), state.get("lost_rows", False)
