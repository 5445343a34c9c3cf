"""The accumulator that `Accumulator(formula)` gives, and that the command saves and merges."""

import copy
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Never, Self, Unpack

import numpy as np

from gramian._base.options import (
    FileKeywords,
    check_file_keywords,
    check_flag,
    check_threads,
    refuse_covariance,
)
from gramian._base.penalty import NO_PENALTY, Penalty
from gramian._base.types import Missing
from gramian._data import Roles
from gramian._data.frames import table_parts
from gramian._data.memory_table import MemoryTable
from gramian._formulas import scope
from gramian._formulas.chosen_rows import choose_rows
from gramian._formulas.condition import compile_condition
from gramian._formulas.opening import is_file, open_table
from gramian._formulas.schema import attach, check_distinct
from gramian._formulas.stored import check_portable
from gramian._models.absorbed.stream import WithinSums
from gramian._models.fit import Fit
from gramian._models.fit_options import FitOptions
from gramian._models.formula_problem import FormulaProblem
from gramian._models.problem import ReadOptions
from gramian._models.streams.accumulator import Accumulator
from gramian._models.streams.formula_sums import FormulaSums
from gramian._storage.container import Container
from gramian._storage.state import VERSION, Foreign, State

if TYPE_CHECKING:
    from gramian._models.streams.waiting_rows import WaitingRows


class FormulaAccumulator(Accumulator):
    """Takes tables and files in any number of pieces, and gives the fit of all their rows.

    The first table compiles the formula. Every level has its sums, and `fit` picks the baselines.
    """

    _KIND = "formula"

    def __init__(
        self,
        formula: str,
        *,
        weights: str | None = None,
        intercept: bool = True,
        halflife: None = None,
        missing: Missing | None = None,
        weight_kind: Any = "precision",
        time_unit: str = "second",
        threads: int | None = None,
        **file_keywords: Unpack[FileKeywords],
    ) -> None:
        if not isinstance(formula, str):
            raise TypeError(f"the formula must be text, not {type(formula).__name__}")
        if halflife is not None:
            raise ValueError("halflife does not go with a formula: pass X and y to update")
        if not isinstance(weights, str | None):
            raise TypeError("weights must name a column here; pass an array to update")
        check_file_keywords(file_keywords, for_files=True)
        super().__init__(
            intercept=intercept,
            missing="drop" if missing is None else missing,
            weight_kind=weight_kind,
            time_unit=time_unit,
            threads=threads,
        )
        self.formula = formula
        self._penalty = NO_PENALTY  # That of `fit`, which a state from the command brings along.
        self._keeps_baselines = False  # As a ridge that 0.3.0 saved does.
        self._weights, self._file_keywords = weights, file_keywords
        self._summed: FormulaSums | None = None
        self._waiting: WaitingRows | None = None  # If there are any, their total counts.
        self._lock = threading.RLock()
        self._trusted = True  # A formula that came from a file may not run just any code.
        # The first table may come in another scope than the one that wrote the formula.
        look_up = scope.callers()
        names = re.findall(r"\w+", f"{formula} {file_keywords.get('where') or ''}")
        self._variables = {name: look_up(name) for name in names if not _is_data(look_up(name))}

    @staticmethod
    def of(sums: FormulaSums, options: FitOptions) -> "FormulaAccumulator":
        """The accumulator of rows that a fit has summed."""
        reader = sums.reader
        made = FormulaAccumulator(
            reader.formula.text,
            weights=reader.weights,
            weight_kind="frequency" if options.frequency else "precision",
            time_unit=reader.time_unit,
        )
        made._penalty, made._summed = options.penalty, sums
        return made

    @staticmethod
    def of_file(path: str | os.PathLike[str]) -> "FormulaAccumulator":
        container, what = Container.load(path), repr(os.fspath(path))
        if container.kind != FormulaAccumulator._KIND:
            raise ValueError(
                f"{what} holds no formula's sums, as `gramian fit --save` and "
                "`Accumulator(formula).save` write them. The command saves none for a robust fit, "
                "or for effects unless there is one, without slopes, and errors are classical"
            )
        return FormulaAccumulator._from_file(container, what)

    @property
    def _total(self) -> FormulaSums | None:
        """The sums of all the rows, of which none is left waiting."""
        with self._lock:
            if self._waiting is not None:
                threads = check_threads(self._threads)
                self._summed, self._waiting = self._waiting.summed(threads), None
            return self._summed

    @property
    def nobs(self) -> float:
        """What `fit().nobs` would be."""
        if (total := self._total) is None:
            return 0
        count = total.count_rows(self._frequency)
        return int(count) if float(count).is_integer() else count

    def __repr__(self) -> str:
        return f"<Accumulator of {self.formula!r}: nobs {self.nobs:,.12g}>"

    # Rows in

    def update(  # type: ignore[override]
        self,
        data: Any,
        *,
        weights: Any = None,
        threads: int | None = None,
        progress: bool = False,
        **file_keywords: Unpack[FileKeywords],
    ) -> Self:
        """Take in the rows of any data that `gramian.fit` takes with a formula."""
        weights = self._weights if weights is None else weights
        check_threads(threads)
        if not file_keywords and self._let_wait(data, weights):
            return self
        check_file_keywords(file_keywords, is_file(data))
        keywords = self._file_keywords | file_keywords
        if self._file_keywords.get("where") and file_keywords.get("where"):
            raise TypeError("where is given both to the accumulator and to update")
        reading = ReadOptions(
            intercept=self._options["intercept"],
            missing=self._options["missing"],
            time_unit=self._options["time_unit"],
            threads=check_threads(self._threads if threads is None else threads),
            progress=check_flag("progress", progress),
            file_keywords=keywords if is_file(data) else {"where": keywords.get("where")},
            context=self._variable,
            absorbs=True,
        )
        problem = self._pose(data, weights, reading)
        reader = problem.reader
        for factor in (
            () if self._trusted else filter(None, (*reader.formula.factors, reader.where))
        ):
            check_portable(factor)
        learned = problem.learned()
        newer = (
            WithinSums.of(learned) if problem.has_effects else FormulaSums(reader, learned.sums())
        )
        if newer.sums.moments.rows or newer.sums.moments.dropped:
            with _refusing("this data cannot join the earlier rows"):
                self._take(newer)
        if reader.where and self._file_keywords.get("where"):  # It has its variables written out.
            self._file_keywords = self._file_keywords | {"where": reader.where.text}
        return self

    def add(self, row: Any) -> None:  # type: ignore[override]
        """Take in one record: a dictionary or a pandas Series."""
        if not hasattr(row, "items"):
            raise TypeError(f"add takes a dictionary of a row's values, not {type(row).__name__}")
        self.update({name: [value] for name, value in row.items()})

    def _let_wait(self, data: Any, weights: Any) -> bool:
        """False, with nothing done, unless the data is a small table whose rows can wait."""
        parts, total = table_parts(data), self._summed
        if parts is None or total is None or total.reader.where or self._file_keywords.get("where"):
            return False
        if total.reader.drop != self._drop or not _has_pyarrow():
            return False
        from gramian._models.streams.waiting_rows import WaitingRows

        with self._lock:
            waiting = self._waiting
            if waiting is None or waiting.is_full:
                waiting = self._waiting = WaitingRows(self._total or total)
            if not waiting.is_open:
                return False
            table, name, _ = attach(MemoryTable(data, *parts, False), weights, None)
            return name == total.reader.weights and waiting.take(table.gather(waiting.wanted, ""))

    def _variable(self, name: str) -> Any:
        value = self._variables.get(name, scope.ABSENT)
        return scope.callers()(name) if value is scope.ABSENT else value

    def _pose(self, data: Any, weights: Any, reading: ReadOptions) -> FormulaProblem:
        if (total := self._summed) is None:
            return FormulaProblem.pose(Roles(self.formula, weights=weights), data, reading)
        table = open_table(data, reading.file_keywords, reading.progress)
        where = compile_condition(reading.file_keywords.get("where"), table, self._variable)
        table, name, _ = attach(choose_rows(table, where), weights, None)
        formula = total.reader.formula.unlearned()
        reader = replace(total.reader, formula=formula, weights=name, drop=self._drop, where=where)
        check_distinct(reader, table)
        return FormulaProblem(table, reader, reading.threads)

    def _take(self, newer: FormulaSums) -> None:
        with self._lock:
            total = self._total
            self._summed = newer if total is None else total.merged(newer)

    # Merging

    def merge(self, other: "FormulaAccumulator") -> None:
        """As `+=`. Its errors speak of `other` as "it"."""
        mine, theirs, newer = self._options, other._options, other._total
        settings = [
            *zip(Penalty._fields, self._penalty, other._penalty, strict=True),
            ("kind of weights", mine["weight_kind"], theirs["weight_kind"]),
        ]
        if self._total is None or newer is None:  # Sums show more exactly what they are of.
            settings += [
                ("formula", self.formula.replace(" ", ""), other.formula.replace(" ", "")),
                ("time unit", mine["time_unit"], theirs["time_unit"]),
            ]
            if not mine["intercept"] and newer and newer.reader.formula.intercept:
                raise ValueError("it has an intercept")
        for what, own, others in settings:
            if own != others:
                raise ValueError(f"its {what} is {others!r}, not {own!r}")
        if newer:
            self._take(newer)

    def __iadd__(self, other: Accumulator) -> Self:
        """Take in the rows of `other`."""
        if not isinstance(other, FormulaAccumulator):
            return super().__iadd__(other)
        with _refusing("cannot merge with that accumulator"):
            self.merge(other)
        return self

    def __add__(self, other: Accumulator) -> Self:
        """A new accumulator of the rows of both."""
        return copy.copy(self).__iadd__(other)

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return copy.copy(self) if type(other) is int and other == 0 else NotImplemented

    def __copy__(self) -> Self:
        made = type(self)(self.formula)
        total = self._total
        vars(made).update(vars(self), _summed=total, _waiting=None, _lock=threading.RLock())
        return made

    # Results

    def set_penalty(self, **given: Any) -> None:
        """Change the defaults of `fit` to those of these keywords that are not None."""
        self._penalty = self._penalty.but(**given)
        self._keeps_baselines &= all(value is None for value in given.values())

    def fit(
        self,
        *,
        ridge: float | None = None,
        lasso: float | None = None,
        positive: bool | None = None,
        standardize: bool | None = None,
        columns: Any = None,
        endog: Any = None,
        instruments: Any = None,
        **unknown: Never,
    ) -> Fit:
        """The fit of the rows so far. The accumulator is unchanged, and can go on."""
        refuse_covariance(unknown)
        if endog is not None or instruments is not None:
            raise TypeError("a formula names its own instruments, as in 'y ~ x | price ~ cost'")
        if columns is not None:
            raise TypeError("columns does not go with a formula, whose terms are the columns")
        penalty = self._penalty.but(
            ridge=ridge, lasso=lasso, positive=positive, standardize=standardize
        )
        every_level = penalty.applies and not (self._keeps_baselines and penalty == self._penalty)
        total = self._total
        if total is None or not total.sums.moments.rows:
            cause = "every row had a missing value" if total else "the accumulator is empty"
            raise ValueError(f"no rows to fit: {cause}")
        threads = check_threads(self._threads)
        return total.fit(penalty, every_level, self._frequency, threads)

    # Files and pickles

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state to a file, which the command can merge too. The write is atomic."""
        state = self._state()
        del state["threads"], state["trusted"]  # They hold only for this machine.
        Container(self._KIND, state).save(path)

    def as_fit_file(self, fit: Fit | None = None) -> bytes:
        """The command's file. It lacks the options, and so `gramian.load` gives its fit.

        It keeps the robust covariance of `fit`, for `load` alone: such covariances do not merge.
        """
        state = self._state()
        del state["threads"], state["trusted"], state["options"]
        version = self._total.first_version() if self._total and "penalty" not in state else VERSION
        if fit and (own := fit._state())["covariance"]:
            state["covariance"], version = own["covariance"], VERSION
            if "stages" in own:
                state["stages_covariance"] = own["stages"]["covariance"]
        return Container(self._KIND, state, version).to_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return Accumulator, (self.formula,), self.__getstate__()

    def _state(self) -> State:
        total = self._total
        state: State = {
            "formula": self.formula,
            "intercept": self._options["intercept"],
            "time_unit": self._options["time_unit"],
            "frequency": self._frequency,
            "ridge": self._penalty.ridge,
            "threads": self._threads,
            "trusted": Foreign(self._trusted, "trust"),
            "options": {
                "missing": self._options["missing"],
                "weights": self._weights,
                **self._file_keywords,
            },
            "moments": None,
        }
        if self._penalty != NO_PENALTY and not self._keeps_baselines:
            state["penalty"] = self._penalty._asdict()
        return state | total.state() if total else state

    def _restore(self, state: State) -> None:
        FormulaAccumulator.__init__(
            self,
            state["formula"],
            intercept=state["intercept"],
            weight_kind="frequency" if check_flag("frequency", state["frequency"]) else "precision",
            time_unit=state["time_unit"],
            threads=state.get("threads"),
            **state.get("options") or {"weights": state["weights"]},
        )
        self._penalty = Penalty.check(**state.get("penalty", {"ridge": state["ridge"]}))
        self._keeps_baselines = self._penalty.applies and "penalty" not in state
        self._variables = {}
        self._trusted = isinstance(state.get("trusted"), Foreign) and state["trusted"].value
        if state["moments"] is not None:
            kind = WithinSums if "effect" in state else FormulaSums
            self._summed = kind.from_state(state, self._drop, self._file_keywords)
            if (where := self._summed.reader.where) and not state.get("options"):
                self._file_keywords = {"where": where.text}  # The command's, as its weights are.


@cache
def _has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None


def _is_data(value: Any) -> bool:
    """Whether it is too large for a formula to use, and must not be kept alive."""
    is_array = isinstance(value, np.ndarray)
    return hasattr(value, "iloc") or (is_array and value.size > scope.MAX_HELD)


@contextmanager
def _refusing(verdict: str) -> Iterator[None]:
    try:
        yield
    except ValueError as cause:
        raise ValueError(f"{verdict}: {cause}") from None
