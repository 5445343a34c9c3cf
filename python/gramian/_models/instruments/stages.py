"""What a fit with instruments keeps beside its second stage: see instruments/two_stage.hpp."""

from dataclasses import dataclass
from typing import Any

from gramian import _core
from gramian._base.caching import cached_property
from gramian._base.errors import listing
from gramian._core.inference import Whitening
from gramian._core.instruments import TwoStage
from gramian._data import Schema
from gramian._formulas.stored import restore_schema, store_schema
from gramian._inference.covariance import Regression, SandwichCovariance
from gramian._inference.least_squares_covariance import LeastSquaresCovariance
from gramian._storage.parts import restore_moments
from gramian._storage.state import State, fields_of


@dataclass(frozen=True, eq=False)
class Stages:
    schema: Schema  # Of the exogenous terms, the endogenous ones and the instruments.
    moments: _core.Moments  # Of those columns.
    intercept: bool
    threads: int = 1
    sandwich: SandwichCovariance | None = None  # Of the regression behind the tests.

    @cached_property
    def algebra(self) -> TwoStage:
        assert self.schema.stages is not None
        return TwoStage(self.moments, *self.schema.stages, self.intercept, self.threads)

    @cached_property
    def tests(self) -> dict[str, Any]:
        return self.algebra.tests()

    @cached_property
    def places(self) -> tuple[range, range, range]:
        """Those of the exogenous terms, the endogenous ones and the instruments."""
        assert self.schema.stages is not None
        endogenous, instruments = self.schema.stages
        end = self.moments.terms - instruments
        return range(end - endogenous), range(end - endogenous, end), range(end, end + instruments)

    def names(self, part: int) -> list[str]:
        return [self.schema.term_names[j] for j in self.places[part]]

    @cached_property
    def actual(self) -> _core.Moments:
        """The moments of the fit's own terms."""
        return self.moments.select(list(range(self.places[2].start)))

    def check_identified(self) -> None:
        algebra = self.algebra
        if algebra.fitted_rank >= algebra.endogenous_rank:
            return
        if algebra.instrument_rank < algebra.endogenous_rank:
            cause = (
                f"beyond the other terms, the instruments ({listing(self.names(2))}) have rank "
                f"{algebra.instrument_rank}, and {algebra.endogenous_rank} is needed"
            )
        else:
            cause = f"the instruments ({listing(self.names(2))}) do not move each separately"
        raise ValueError(f"too few instruments to identify {listing(self.names(1))}: {cause}")

    def tested(self, second: _core.Solution) -> Regression:
        """The regression behind the tests."""
        moments, recast = self.tests["regression"]
        return Regression(solved_like(second, moments), recast)

    def state(self) -> State:
        return {
            "schema": store_schema(self.schema),
            "moments": self.moments.state(),
            "intercept": self.intercept,
            "covariance": self.sandwich and fields_of(self.sandwich),
        }

    @staticmethod
    def restore(state: State) -> "Stages":
        schema, moments = restore_schema(state["schema"]), restore_moments(state["moments"])
        if schema.stages is None or schema.x.width != moments.terms:
            raise ValueError("the columns do not match the moments")
        sandwich = state["covariance"] and SandwichCovariance(**state["covariance"])
        return Stages(schema, moments, bool(state["intercept"]), 1, sandwich)


def solved_like(model: _core.Solution, moments: _core.Moments) -> _core.Solution:
    """Other columns of the same rows."""
    options = model.intercept, 0, model.frequency, None, model.nobs
    return _core.Solution(moments, *options, absorbed=model.absorbed)


class WithInstruments(LeastSquaresCovariance):
    """For a pass over rows that have the instruments' columns too."""

    __slots__ = ("_stages",)

    def __init__(self, second: _core.Solution, stages: Stages) -> None:
        super().__init__(second, stages.schema, None)
        self._stages = stages

    def whitening(self, by_level: bool) -> Whitening:
        return Whitening(self.solution, recast=self._stages.algebra.second_stage()[1])
