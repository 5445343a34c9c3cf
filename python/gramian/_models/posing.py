"""The one way in: from the arguments of any fit to a Problem."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

from gramian import _core
from gramian._base.options import check_flag, second_argument
from gramian._data import Roles, Sample, Schema, Source
from gramian._data.arrays import is_dask
from gramian._data.sparse import SparseRows, is_sparse
from gramian._inference.covariance import Cov
from gramian._models.problem import Gathered, Problem, ReadOptions, Summed


def pose(given: Roles, data: Any, options: ReadOptions) -> Problem:
    """A formula's data is `data`, or stands in the place of the targets."""
    second = second_argument(given.terms, given.targets, data, options.file_keywords)
    if not isinstance(given.terms, str):
        return ArrayProblem(given, options)
    if given.design is not given.terms:
        raise TypeError("a formula names its own instruments, as in 'y ~ x | price ~ cost'")
    from gramian._models.formula_problem import FormulaProblem

    return FormulaProblem.pose(given, second, options)


@dataclass(slots=True)
class ArrayProblem:
    """X and y, in memory, sparse, or as Dask collections."""

    given: Roles
    options: ReadOptions

    @property
    def has_effects(self) -> bool:
        return self.given.absorb is not None

    def summed(self, cov: Cov | None) -> Summed:
        given, options = self.given, self.options
        intercept = check_flag("intercept", options.intercept)
        source: Source
        if any(map(is_dask, given)):
            schema, source = Schema.read_distributed(
                given, self._missing, options.time_unit, options.progress
            )
        elif is_sparse(given.terms):
            schema, source = Schema.read_sparse(given, self._missing, options.time_unit)
        else:
            schema, source = self._in_memory()
        return Summed(schema, sum_moments(source, options.threads), intercept, source)

    def gathered(self, purpose: str) -> Gathered:
        intercept = check_flag("intercept", self.options.intercept)
        return Gathered(*self._in_memory(), self.given.groups, intercept, self.given.on)

    def _in_memory(self) -> tuple[Schema, Sample]:
        given = self.given
        schema, sample = Schema.read(
            given.design, given.targets, given.weights, self._missing, self.options.time_unit
        )
        if sample.x.rows == 0:
            raise ValueError(f"no rows to fit: X has shape {sample.x.shape}")
        schema.check_width(sample.x.rows)
        if given.error_keys is not None:
            sample.set_clusters(given.error_keys, self.options.threads)
        return schema, sample

    @property
    def _missing(self) -> str:
        return "raise" if self.options.missing is None else self.options.missing


def sum_moments(source: Source, threads: int) -> _core.Moments:
    if isinstance(source, SparseRows):
        return source.moments(threads)
    moments: _core.Moments = source.reduce(partial(_moments, threads), operator.add)
    return moments


def _moments(threads: int, sample: Sample) -> _core.Moments:
    return _core.Moments(sample.data, threads)
