"""Rows with the levels of their effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _core
from gramian._base.types import Floats
from gramian._core import formula as core
from gramian._data import Frame, Roles, RowFault, Sample, Schema, Source
from gramian._data.arrays import is_dask
from gramian._data.keys import Keys, code_column, one_column
from gramian._data.sparse import is_sparse
from gramian._formulas.effect_terms import EffectTerm
from gramian._formulas.model import MISSING_HINT
from gramian._formulas.values import read_numbers
from gramian._models.absorbed.columns import effect_frame
from gramian._models.absorbed.levels import Codes, Levels, spelled_keys

SAMPLE_ROWS = 4096


class Cells(NamedTuple):
    """Rows as the core takes them. One may stand for several that are alike."""

    codes: list[Codes]  # For each effect. -1 leaves the row out.
    slopes: list[Floats]  # The variables of the slopes, effect by effect.
    weights: Floats | None = None

    def recoded(self, places: Sequence[Codes]) -> "Cells":
        """Code c of effect e becomes places[e][c]."""
        tables = (np.append(each, np.int32(-1)) for each in places)
        return self._replace(codes=[t.take(c) for t, c in zip(tables, self.codes, strict=True)])

    def moved(self, steps: Floats) -> "Cells":
        """With these added to the variables of the slopes."""
        pairs = zip(self.slopes, steps, strict=True)
        return self._replace(slopes=[values + step if step else values for values, step in pairs])


class Keyed(NamedTuple):
    """One sample's own levels, and its rows in terms of them."""

    levels: list[Levels]
    cells: Cells
    frame: Frame
    origins: Floats  # What the variables of the slopes are measured from.


@dataclass(frozen=True, slots=True)
class EffectReader:
    terms: tuple[EffectTerm, ...]
    time_unit: str
    threads: int
    excluded: Sequence[Levels] = ()  # For each effect, levels whose rows are to be left out.

    def read(self, sample: Sample, drop: bool, known: Mapping[str, Keys] | None = None) -> Keyed:
        """`known` are columns that have been numbered already."""
        frame = effect_frame(sample, self.terms)
        names = dict.fromkeys(name for term in self.terms for name in term.keys)
        try:
            keys = {x: (known or {}).get(x) or self._keys(frame, x) for x in names}
            for name, found in keys.items():
                if not drop and found.first_missing >= 0:
                    raise RowFault(found.first_missing, f"{name!r} is missing; {MISSING_HINT}")
            slopes = [self._slope(frame, x, drop) for term in self.terms for x in term.slopes]
        except RowFault as fault:
            raise fault.within(frame) from None
        coded = [Levels.of([keys[x] for x in term.keys], self.threads) for term in self.terms]
        codes = [coder.codes(self.threads) for _, coder in coded]
        for excluded, (levels, _), own in zip(self.excluded, coded, codes, strict=False):
            own[np.append(excluded.find(levels, self.threads) >= 0, True)[own]] = -1
        cells, origins = Cells(codes, [x for x, _ in slopes]), np.array([x for _, x in slopes])
        return Keyed([levels for levels, _ in coded], cells, frame, origins)

    def _keys(self, frame: Frame, name: str) -> Keys:
        column, role = frame.columns[name], f"the effect {name!r}"
        if name in frame.spelled:
            column = spelled_keys(column, frame.spelled[name])
        return code_column(one_column(column, role), name, role, self.threads)

    def _slope(self, frame: Frame, name: str, drop: bool) -> tuple[Floats, float]:
        """The values and their origin, which is 0 unless doubles would round times or integers."""
        numbers = read_numbers(frame.columns[name], name, self.time_unit)
        values = np.require(core.floats(numbers.views[0]), np.float64, ["C", "A"])
        faults = np.isinf(values) if drop else ~np.isfinite(values)
        if faults.any():
            row = int(np.argmax(faults))
            fault = f"missing; {MISSING_HINT}" if np.isnan(values[row]) else "infinite"
            raise RowFault(row, f"{name!r} is {fault}")
        origin = central_value(values)
        if numbers.shape.kind == "number" and abs(origin) < 2.0**52:
            return values, 0.0
        distance = linear_form(np.array([origin, 0]), np.ones((1, 1)))
        data = _core.Data(numbers.views[0], None, None, True, None)
        return distance.evaluate(data, self.threads)[:, 0], origin


def central_value(values: Floats) -> float:
    """One of the values, so that whole numbers stay whole."""
    sample = values[:: len(values) // SAMPLE_ROWS + 1]
    present = np.sort(sample[~np.isnan(sample)])
    return float(present[len(present) // 2]) if len(present) else 0.0


def linear_form(centre: Floats, slopes: Floats) -> _core.Predictor:
    """`centre` is of the terms and then of the targets. It is subtracted without rounding."""
    wide = np.concatenate([centre, np.zeros_like(centre)])
    return _core.Predictor.from_state({"centre": wide, "slopes": slopes})


def array_rows(schema: Schema, given: Roles) -> Source:
    """Later rows of X, and maybe y and weights, with the keys of their effects."""
    refuse_sparse(given.terms)
    if any(map(is_dask, given)):
        from gramian._data.dask_arrays import DaskArrays, as_blocks

        return DaskArrays(as_blocks(given), partial(schema.sample, drop=True))
    sample = schema.sample(given.terms, given.targets, given.weights, drop=True)
    sample.absorb = given.absorb
    return sample


def refuse_sparse(X: Any) -> None:
    if is_sparse(X):
        raise TypeError("absorb does not go with a sparse X, which the effects would fill in")
