"""Predictions and residuals that include the effects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._data import Roles, Sample, Source
from gramian._data.records import as_rows, from_records
from gramian._formulas.effect_terms import columns_of
from gramian._formulas.schema import FormulaSchema
from gramian._inference.estimate import Estimate
from gramian._inference.scoring import score
from gramian._models.absorbed.effects import Effects
from gramian._models.absorbed.keyed import EffectReader, array_rows


class WithKeys(NamedTuple):
    """What a method was given as X, and as `absorb=`."""

    X: Any
    absorb: Any


@dataclass(slots=True, eq=False, kw_only=True)
class AbsorbedEstimate(Estimate):
    """Its predictor is that of the terms alone, about the centre that the effects refer to."""

    effects: Effects

    @staticmethod
    def of(within: Estimate, effects: Effects) -> "AbsorbedEstimate":
        centre = np.concatenate([effects.centre, np.zeros_like(effects.centre)])
        predictor = _core.Predictor.from_state({"centre": centre, "slopes": within.params})
        parts = within.schema, False, within.params, predictor, within.covariance
        return AbsorbedEstimate(*parts, effects=effects)

    def equations(self, shown: Sequence[int] | None = None) -> list[str]:
        names = " + ".join(x for term in self.effects.terms for x in term.component_names)
        return [f"{equation} | {names}" for equation in Estimate.equations(self, shown)]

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
        return array_rows(self.schema, given)


def _by_row(
    predictor: _core.Predictor,
    effects: Effects,
    reader: EffectReader,
    unseen: str,
    flat: bool,
    sample: Sample,
) -> Floats:
    values = predictor.evaluate(sample.data, reader.threads)
    offsets = effects.of_rows(reader.read(sample, drop=True), unseen, reader.threads)
    values += offsets if sample.y is None else -offsets
    return values[:, 0] if flat else values
