"""A least-squares fit that takes its rows in pieces."""

import math
import numbers
import os
from dataclasses import replace
from typing import Any, Never, Self, Unpack

import numpy as np

from gramian import _core
from gramian._base.options import (
    FileKeywords,
    check_choice,
    check_flag,
    check_integer,
    check_threads,
    drops_missing,
    is_frequency,
    refuse_covariance,
    refuse_file_keywords,
)
from gramian._base.penalty import Penalty
from gramian._base.types import Missing, WeightKind
from gramian._core import streams
from gramian._data import Roles, Sample, Schema, as_columns
from gramian._data.libraries import is_instance
from gramian._data.sparse import is_sparse
from gramian._data.times import TIME_UNITS
from gramian._models.fit import Fit, OneHot, solve
from gramian._models.streams import matching
from gramian._storage.container import Container, first_version_for, interpreting
from gramian._storage.parts import restore_labels, restore_moments, store_labels
from gramian._storage.state import State
from gramian._storage.stored import Saved


class Accumulator(streams.Stream, Saved):
    """Takes rows in any number of pieces, and gives at any moment the fit of all of them.

    Its memory does not grow with the rows. Threads may share one. A call that fails changes
    nothing.

    Args:
        formula: As in `Accumulator("y ~ x + C(city)")`. Then `update` takes a table or a path,
            levels may appear at any time, and `weights` may name a column.
        halflife: Halves a row's weight each time that this many more rows have arrived.

    The other keywords are those of `gramian.fit`.
    """

    __module__ = "gramian"
    _KIND = "accumulator"

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        made: Any = cls
        if cls is Accumulator and (args[0] if args else keywords.get("formula")) is not None:
            made = _of_formulas()
        # pybind11 would run an unconstructed instance's methods on raw memory.
        self: Self = super().__new__(made)
        streams.Stream.__init__(self)
        return self

    def __init__(
        self,
        formula: str | None = None,
        *,
        intercept: bool = True,
        halflife: float | None = None,
        missing: Missing | None = None,
        weight_kind: WeightKind = "precision",
        time_unit: str = "second",
        threads: int | None = None,
        weights: str | None = None,
        **file_keywords: Unpack[FileKeywords],
    ) -> None:
        if formula is not None:
            raise TypeError("a subclass of Accumulator takes no formula")
        if weights is not None:
            raise TypeError("weights names a column for a formula; pass an array to update")
        refuse_file_keywords(file_keywords)
        check_choice("time_unit", time_unit, TIME_UNITS)
        missing = "raise" if missing is None else missing
        self._drop = drops_missing(missing)
        self._frequency = is_frequency(weight_kind)
        self._threads = threads
        self._options: dict[str, Any] = {
            "intercept": check_flag("intercept", intercept),
            "halflife": _check_halflife(halflife),
            "missing": missing,
            "weight_kind": weight_kind,
            "time_unit": time_unit,
        }
        self._start(self.halflife, check_threads(threads))

    @property
    def halflife(self) -> float | None:
        """In rows; None if nothing is forgotten."""
        return self._options["halflife"]  # type: ignore[no-any-return]

    @property
    def nobs(self) -> float:
        """What `fit().nobs` would be: with a halflife, an old row counts as a fraction."""
        if self.halflife is None and not self._frequency:
            return self._usable_rows()
        summary = self._summary()
        count = 0.0 if summary is None else self._count(summary)
        return int(count) if count.is_integer() else count

    def _count(self, summary: streams.Summary) -> float:
        return summary.moments.weight if self._frequency else summary.count

    def __repr__(self) -> str:
        schema = self._schema
        columns = f", {schema.x.width} column{'s' * (schema.x.width != 1)}" if schema else ""
        halflife = f", halflife {self.halflife:g}" if self.halflife else ""
        return f"<Accumulator: nobs {self.nobs:,.12g}{columns}{halflife}>"

    # Rows in

    def update(
        self, X: Any, y: Any = None, weights: Any = None, *, threads: int | None = None
    ) -> Self:
        """Take in a chunk of any length, in any form that `gramian.fit` takes."""
        limit = check_threads(threads)
        if is_sparse(X):
            return self.__iadd__(self._of_sparse(X, y, weights, threads or self._threads))
        while True:
            current = self._schema
            schema, sample = self._read(current, X, y, weights)
            try:
                if sample.x.rows == 0 or self._update(sample.data, current, schema, limit):
                    return self
            except _core.BadValue as fault:
                raise schema.explain(fault) from None

    def _of_sparse(self, X: Any, y: Any, weights: Any, threads: int | None) -> "Accumulator":
        """A new accumulator of these rows alone, so that a failure changes nothing."""
        options = self._options
        part = Accumulator(**options, threads=threads)
        schema, rows = Schema.read_sparse(
            Roles(X, y, weights), options["missing"], options["time_unit"]
        )
        if self.halflife:
            for block_x, block_y, block_weights, _ in rows.blocks():
                part.update(block_x, block_y, block_weights)
        elif rows.rows:
            moments = rows.moments(check_threads(threads))
            part._extend(streams.Summary(moments, rows.rows, moments.rows), None, schema)
        return part

    def _read(self, schema: Schema | None, X: Any, y: Any, weights: Any) -> tuple[Schema, Sample]:
        if y is None:
            raise TypeError("y is needed as well as X, unless the accumulator has a formula")
        if schema is None or _is_shapeless(X):
            options = self._options
            schema, sample = Schema.read(X, y, weights, options["missing"], options["time_unit"])
            schema.check_width(sample.x.rows)
            return schema, sample
        if self._usable_rows() == 0:  # A None says nothing of what its column holds.
            terms = as_columns(X, "X", schema.time_unit, schema.x, any_kinds=True)
            targets = as_columns(y, "y", schema.time_unit, schema.y, any_kinds=True)
            schema = matching.with_kinds(schema, terms.labels, targets.labels)
        sample = schema.sample(X, y, weights, self._drop)
        assert sample.y is not None
        x_labels, y_labels = sample.x.labels, sample.y.labels
        if x_labels.names or y_labels.names:
            matching.refuse_extra_columns(X, "X", schema.x)
            matching.refuse_extra_columns(y, "y", schema.y)
            schema = matching.with_names(schema, x_labels, y_labels)
        return schema, sample

    def _add_as_chunk(self, x: Any, y: Any, weight: Any = None) -> None:
        """Where the core's `add` sends the first row, unusual types and faults."""
        given, schema = (x, y, weight), self._schema
        if schema is None and self._add_first_numbers(*given):
            return
        terms, targets = (schema.x, schema.y) if schema else (None, None)
        if any(is_instance(part, "pandas", "Series") for part in given):
            self.add(
                *map(matching.from_series, given, ("x", "y", "weight"), (terms, targets, None))
            )
            return
        self.update(
            matching.row_as_chunk(x, "x", terms),
            matching.row_as_chunk(y, "y", targets),
            None if weight is None else matching.row_as_chunk(weight, "weight", None),
        )

    _add_as_chunk.__qualname__ = "Accumulator.add"  # For the errors of a wrong call.

    def _add_first_numbers(self, x: Any, y: Any, weight: Any) -> bool:
        """A short cut for a first row of plain numbers. False, with nothing done, for any other."""
        terms, targets = matching.labels_of_row(x), matching.labels_of_row(y)
        if terms is None or targets is None:
            return False
        schema = Schema(terms, targets, self._options["time_unit"], self._drop)
        return self._add_first(schema, x, y, weight)

    # Merging

    def __iadd__(self, other: "Accumulator") -> Self:
        """Take in the rows of `other`, as if they came after these."""
        if not isinstance(other, Accumulator):
            return NotImplemented
        if other._KIND != self._KIND:
            raise ValueError("cannot merge an accumulator that has a formula with one that has not")
        for name, value in self._options.items():
            if name != "missing" and other._options[name] != value:
                raise ValueError(
                    f"cannot merge accumulators with {name}={value!r} "
                    f"and {name}={other._options[name]!r}"
                )
        summary, theirs = other._summary(), other._schema
        while summary and theirs and not self._try_to_merge(summary, theirs):
            continue
        return self

    def _try_to_merge(self, summary: streams.Summary, theirs: Schema) -> bool:
        mine = self._schema
        if mine is None:
            return self._extend(summary, None, replace(theirs, drop=self._drop))
        order = matching.order_of(theirs.x, mine.x, "X")
        matching.order_of(theirs.y, mine.y, "y")
        if order != sorted(order):
            summary = streams.Summary(summary.moments.select(order), summary.length, summary.count)
        terms = matching.choose(theirs.x, order)[1]
        schema = matching.with_names(mine, theirs.x, theirs.y)
        if self._usable_rows() == 0:
            schema = matching.with_kinds(schema, terms, theirs.y)
        elif summary.moments.rows:
            matching.check_kinds(terms, mine.x, "X")
            matching.check_kinds(theirs.y, mine.y, "y")
        try:
            return self._extend(summary, mine, schema)
        except _core.BadValue as fault:
            raise mine.explain(fault) from None

    def __add__(self, other: "Accumulator") -> Self:
        """A new accumulator of these rows followed by those of `other`."""
        total = type(self)(**self._options, threads=self._threads)
        return total.__iadd__(self).__iadd__(other)

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        if type(other) is not int or other != 0:
            return NotImplemented
        return self + type(self)(**self._options)

    # Results

    def fit(
        self,
        *,
        ridge: float = 0.0,
        lasso: float = 0.0,
        positive: bool = False,
        standardize: bool = False,
        columns: Any = None,
        endog: Any = None,
        instruments: Any = None,
        **unknown: Never,
    ) -> Fit:
        """The fit of the rows so far. The accumulator is unchanged, and can go on.

        Args:
            ridge, lasso, positive, standardize: As in `gramian.fit`.
            columns: The names or positions of the columns of X to use; by default all.
            endog: The same for endogenous terms, which are then not among the default columns.
            instruments: The same for their instruments.
        """
        refuse_covariance(unknown)
        return self._solve(
            Penalty.check(ridge, lasso, positive, standardize), columns, endog, instruments
        )

    def _solve(
        self,
        penalty: Penalty,
        columns: Any = None,
        endog: Any = None,
        instruments: Any = None,
        one_hot: OneHot | None = None,
    ) -> Fit:
        summary, schema = self._summary(), self._schema
        if summary is None or schema is None:
            raise ValueError("no rows to fit: the accumulator is empty")
        moments = summary.moments
        if self.halflife and moments.rows == 0 and moments.dropped < summary.length:
            raise ValueError("no rows to fit: the last 200 halflives had none that could be used")
        if endog is not None or instruments is not None:
            kept, schema = matching.instrumented(schema, columns, endog, instruments)
            moments = moments.select(kept)
        elif columns is not None:
            kept, labels = matching.choose(schema.x, columns)
            moments, schema = moments.select(kept), replace(schema, x=labels)
        options = self._options["intercept"], penalty, self._frequency, self._count(summary)
        return solve(moments, schema, *options, check_threads(self._threads), one_hot=one_hot)

    # Files and pickles

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to a file, which holds sums and no rows. The write is atomic."""
        state = self._state()
        del state["threads"]  # They suit this machine.
        Container(self._KIND, state, first_version_for(state["moments"])).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, threads: int | None = None) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one. It runs no code."""
        check_threads(threads)
        container, what = Container.load(path), repr(os.fspath(path))
        kind: Any = cls if container.kind == cls._KIND else _of_formulas()
        if container.kind != kind._KIND:
            raise ValueError(f"{what} holds a state of kind {container.kind!r}, not an accumulator")
        with interpreting(what):
            loaded: Self = kind._from_state(container.state | {"threads": threads})
            return loaded

    def _state(self) -> State:
        # Waiting rows are summed here too, so that this and its copy go on with the same bits.
        summary, schema = self._settle(), self._schema
        state: State = {"options": self._options, "threads": self._threads, "moments": None}
        if summary is None or schema is None:
            return state
        return state | {
            "moments": summary.moments.state(),
            "x": store_labels(schema.x),
            "y": store_labels(schema.y),
            "length": summary.length,
            "count": summary.count,
        }

    def _restore(self, state: State) -> None:
        Accumulator.__init__(self, **state["options"], threads=state.get("threads"))
        if state["moments"] is None:
            return
        moments = restore_moments(state["moments"])
        x = restore_labels(state["x"], moments.terms)
        y = restore_labels(state["y"], check_integer("targets", moments.targets, 1))
        length = check_integer("length", state["length"], moments.rows)
        if not 0 <= state["count"] <= length * (1 + 1e-9):
            raise ValueError("the count is not between 0 and the length")
        schema = Schema(x, y, self._options["time_unit"], self._drop)
        self._extend(streams.Summary(moments, length, state["count"]), None, schema)


def _of_formulas() -> type[Accumulator]:
    from gramian._models.streams.formula_accumulator import FormulaAccumulator

    return FormulaAccumulator


def _is_shapeless(X: Any) -> bool:
    """Whether X is an empty sequence, which says nothing of its columns."""
    if type(X) is np.ndarray:
        return X.shape == (0,) and not X.dtype.names
    return type(X) in (list, tuple) and not X


def _check_halflife(halflife: Any) -> float | None:
    if halflife is None:
        return None
    if not isinstance(halflife, numbers.Real) or isinstance(halflife, bool | np.timedelta64):
        raise TypeError(f"halflife must be a number of rows, not {halflife!r}")
    if not 0 < float(halflife) < math.inf:
        raise ValueError(f"halflife must be positive and finite, or None, not {halflife!r}")
    return float(halflife)
