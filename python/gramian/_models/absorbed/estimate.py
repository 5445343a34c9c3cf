"""Predictions and residuals that include the effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.text import printable
from gramian._base.types import Floats
from gramian._data import Roles, Sample, Source
from gramian._data.records import as_rows, from_records
from gramian._formulas.effect_terms import columns_of
from gramian._formulas.schema import FormulaSchema
from gramian._inference.estimate import Estimate
from gramian._inference.scoring import score
from gramian._models.absorbed.effects import Effects
from gramian._models.absorbed.keyed import EffectReader, array_rows, linear_form


class WithKeys(NamedTuple):
    """What a method was given as X, and as `absorb=`."""

    X: Any
    absorb: Any


@dataclass(slots=True, eq=False, kw_only=True)
class AbsorbedEstimate(Estimate):
    """Its predictor is that of the terms alone, about the centre that the effects refer to."""

    effects: Effects
    absorbed: list[int]  # The terms that the effects absorb. Here their coefficients are 0.

    @staticmethod
    def of(within: Estimate, effects: Effects, absorbed: list[int]) -> "AbsorbedEstimate":
        predictor = linear_form(effects.centre, within.params)
        parts = within.schema, False, within.params, predictor, within.covariance
        return AbsorbedEstimate(*parts, effects=effects, absorbed=absorbed)

    def reported_params(self) -> Floats:
        params = self.params.copy()
        params[:, self.absorbed] = np.nan
        return params

    def equations(self, shown: Sequence[int] | None = None) -> list[str]:
        equations = Estimate.equations(replace(self, params=self.reported_params()), shown)
        return [f"{x} | {printable(' + '.join(self.effects.names))}" for x in equations]

    def predict(self, X: Any, threads: int, drop: bool = True, unseen: str = "raise") -> Floats:
        rows, absorb = X
        names = (*self.schema.input_names, *columns_of(self.effects.terms))
        rows, is_single = as_rows(rows, names)
        if is_single and absorb is not None:
            absorb = as_rows(absorb, names)[0] if hasattr(absorb, "items") else [absorb]
        source = self._source(Roles(rows, absorb=absorb), self.schema.predictors, threads, unseen)
        values: Floats = source.collect(self.row_task(threads, unseen))
        return values[0] if is_single else values

    def residuals(self, X: Any, y: Any, threads: int) -> Floats:
        given = Roles(from_records(X.X), y, absorb=X.absorb)
        read = partial(self.schema.observations, y=y)
        values: Floats = self._source(given, read, threads, "raise").collect(self.row_task(threads))
        return values

    def score(self, X: Any, y: Any, weights: Any, threads: int, unseen: str) -> Floats:
        given = Roles(from_records(X.X), y, weights, absorb=X.absorb)
        read = partial(self.schema.scored, y=y, weights=weights)
        source = self._source(given, read, threads, unseen)
        return score(source, self.row_task(threads, unseen), threads)

    def row_task(self, threads: int, unseen: str = "raise") -> Callable[[Sample], Floats]:
        reader = EffectReader(self.effects.terms, self.schema.time_unit, threads)
        return partial(_by_row, self.predictor, self.effects, reader, unseen, self.schema.y.flat)

    def _source(
        self, given: Roles, read: Callable[[Any], Source], threads: int, unseen: str
    ) -> Source:
        """`read` gives the source of a formula's data."""
        if isinstance(self.schema, FormulaSchema):
            if given.absorb is not None:
                raise TypeError("a model made from a formula finds its effects in the data")
            return self.schema.for_predictions(read(given.terms), threads, unseen)
        if given.absorb is None:
            raise TypeError("this fit has absorbed effects: pass the rows' keys as absorb=")
        if given.targets is None and read != self.schema.predictors:
            raise TypeError("y is needed as well as X")
        return array_rows(self.schema, given._replace(absorb=from_records(given.absorb)))


def _by_row(
    predictor: _core.Predictor,
    effects: Effects,
    reader: EffectReader,
    unseen: str,
    flat: bool,
    sample: Sample,
) -> Floats:
    values = predictor.evaluate(sample.data, reader.threads)
    offsets, averaged = effects.of_rows(reader.read(sample, drop=True), unseen, reader.threads)
    targets = values.shape[1]
    values += offsets[:, :targets] if sample.y is None else -offsets[:, :targets]
    if effects.dependence is not None:
        breaches = _dependence(effects, sample, reader.threads) + offsets[:, -1]
        values[(abs(breaches) > 1) & ~averaged] = np.nan
    return values[:, 0] if flat else values


def _dependence(effects: Effects, sample: Sample, threads: int) -> Floats:
    """Its value in each row, before the effects are taken out."""
    assert effects.dependence is not None
    centre = np.append(effects.centre[: len(effects.dependence)], 0)
    targets, sample.y = sample.y, None
    data, sample.y = sample.data, targets
    return linear_form(centre, effects.dependence[None]).evaluate(data, threads)[:, 0]
