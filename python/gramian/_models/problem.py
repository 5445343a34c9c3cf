"""What a call asks to have fitted, whatever holds its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

from gramian import _core
from gramian._base.options import FileKeywords
from gramian._data import Sample, Schema, Source
from gramian._inference.covariance import Absorbed, Cov, sandwiches
from gramian._models.fit import Fit, solve
from gramian._models.fit_options import FitOptions


@dataclass(slots=True, kw_only=True)
class ReadOptions:
    """The keywords that say how to read the data. Those of `fit` have the same meanings."""

    intercept: bool = True
    missing: str | None = None
    time_unit: str = "second"
    threads: int = 0  # From `check_threads`.
    progress: bool = False
    second_pass: str | None = None  # What will take one, so that a stream can refuse unread.
    file_keywords: FileKeywords = field(default_factory=FileKeywords)
    every_level: bool = False  # Whether categories have no baseline, as under a penalty.
    separate_targets: bool = False  # Whether each target is fitted on its own complete rows.
    absorbs: bool = False  # Whether the call can take fixed effects.
    # Looks up the variables in a formula's code; by default, among the caller's.
    context: Callable[[str], Any] | None = None


@dataclass(slots=True)
class Summed:
    """What the first pass finds. A formula's schema is not known until then."""

    schema: Schema
    moments: _core.Moments
    intercept: bool  # False also if the formula says so.
    source: Source | None  # For the second pass, if one was asked for.
    absorbed: Absorbed | None = None

    def fit(self, options: FitOptions) -> Fit:
        schema, threads = self.schema, options.threads
        second_pass = None
        if options.cov is not None:
            assert self.source is not None
            second_pass = partial(
                sandwiches,
                schema=schema,
                source=self.source,
                cov=options.cov,
                threads=threads,
                absorbed=self.absorbed,
            )
        solving = self.intercept, options.penalty, options.frequency
        absorbed = self.absorbed.parameters if self.absorbed else 0
        return solve(self.moments, schema, *solving, None, threads, second_pass, absorbed)


class Gathered(NamedTuple):
    """All the rows in memory, for the fits that need them at once."""

    schema: Schema
    sample: Sample
    groups: Any  # A key for each row, unread.
    intercept: bool  # False also if the formula says so.
    times: Any = None  # A time for each row, unread.


class Problem(Protocol):
    @property
    def has_effects(self) -> bool:
        """Then it is for `fit_absorbed`, and its own methods would ignore them."""

    def summed(self, cov: Cov | None) -> Summed:
        """`cov` is the robust covariance that will read the rows again, if there is one."""

    def gathered(self, purpose: str) -> Gathered:
        """`purpose` names the call, in the error for rows that cannot be gathered."""
