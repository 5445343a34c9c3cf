"""The effects that a fit has found: to look at, to predict with and to store."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._base.errors import require
from gramian._base.types import Floats
from gramian._data import RowFault
from gramian._formulas.effect_terms import EffectTerm
from gramian._models.absorbed.keyed import Keyed
from gramian._models.absorbed.levels import Codes, Levels
from gramian._models.absorbed.projection import Design, Projection, Sets
from gramian._storage.state import State

_AVERAGE = -2  # In the place of a level's code.


@dataclass(frozen=True, slots=True)
class Effect:
    """One term's effects on the targets, about the centres of the variables and of its slopes."""

    term: EffectTerm
    levels: Levels
    values: Floats  # Components by levels by targets, and then the dependence. NaN if dropped.
    weights: Floats  # Of the levels.
    determined: NDArray[np.bool_]  # Components by levels.
    slope_centres: Floats
    slope_means: Floats  # Slopes by levels.

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.weights))

    def of_rows(self, codes: Codes, slopes: list[Floats], averages: Floats | None) -> Floats:
        """The code -1 gives NaN. `averages` are the values of the rows that ask for one."""
        values = self.values.take(codes, axis=1, mode="clip")
        values[:, np.flatnonzero(codes < 0)] = np.nan
        if averages is not None:
            values[:, codes == _AVERAGE] = averages
        total: Floats = values[0]
        for s, variable in enumerate(slopes):
            total += values[1 + s] * (variable - self.slope_centres[s])[:, None]
        if slopes and not self.determined[1].all():
            # A level that had one value of the variable says nothing of any other.
            seen = self.slope_centres[0] + self.slope_means[0].take(codes, mode="clip")
            elsewhere = ~np.isclose(slopes[0], seen, 1e-14, 1e-10 * abs(self.slope_means[0]).max())
            total[elsewhere & ~self.determined[1].take(codes, mode="clip") & (codes >= 0)] = np.nan
        return total

    def averages(self, groups: Codes, count: int) -> Floats:
        """Components by groups by targets: the weighted means of each group's levels."""
        kept = self.weights > 0
        weights, values = self.weights[kept], self.values[:, kept].swapaxes(0, 1)
        sums = np.zeros((count, *values.shape[1:]))
        np.add.at(sums, groups[kept], values * weights[:, None, None])
        totals = np.bincount(groups[kept], weights, count)
        return sums.swapaxes(0, 1) / np.where(totals > 0, totals, np.nan)[:, None]

    def state(self) -> State:
        arrays = ("values", "weights", "determined", "slope_centres", "slope_means")
        return (
            self.term._asdict()
            | {"levels": self.levels.state()}
            | {x: getattr(self, x) for x in arrays}
        )

    @staticmethod
    def from_state(state: State) -> "Effect":
        term = EffectTerm(tuple(map(str, state["keys"])), tuple(map(str, state["slopes"])))
        levels, values = Levels.from_state(state["levels"]), state["values"]
        if values.shape[:2] != (1 + len(term.slopes), len(levels)):
            raise ValueError("the effects do not match their levels")
        rest = (state[name] for name in ("weights", "determined", "slope_centres", "slope_means"))
        return Effect(term, levels, values, *rest)


@dataclass(frozen=True, slots=True)
class Effects:
    each: tuple[Effect, ...]
    sets: list[Sets]  # Of the pairs that have several.
    centre: Floats  # Of the terms, and then of the targets.
    squares: Floats  # Of the targets about their means.
    singletons: int
    nested: tuple[int, ...]  # The places of those that are nested in the clusters.
    origins: Floats  # Of the slopes' variables, effect by effect.
    dependence: Floats | None  # See dependences.py.

    @staticmethod
    def of(
        terms: tuple[EffectTerm, ...],
        projection: Projection,
        design: Design,
        nested: tuple[int, ...],
        params: Floats,
        dependence: Floats | None,
    ) -> "Effects":
        """`params` are targets by terms. The variables between those and the targets have none."""
        targets, count = params.shape
        first_target = len(projection.centre) - targets
        combinations = params if dependence is None else np.vstack([params, dependence])
        each = []
        for e, (table, centres) in enumerate(projection.effects):
            values = np.einsum("clj,tj->clt", table[..., 1 : 1 + count], -combinations)
            values[..., :targets] += table[..., 1 + first_target : 1 + first_target + targets]
            known = design.weights[e], design.determined[e], centres, design.slope_means[e]
            each.append(Effect(terms[e], projection.levels[e], values, *known))
        return Effects(
            tuple(each),
            [sets for sets in design.sets if sets.number > 1],
            np.delete(projection.centre, slice(count, first_target)),
            design.squares[first_target:],
            design.singletons,
            nested,
            projection.origins,
            dependence,
        )

    @property
    def terms(self) -> tuple[EffectTerm, ...]:
        return tuple(effect.term for effect in self.each)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in term.component_names)

    def of_rows(self, keyed: Keyed, unseen: str, threads: int) -> tuple[Floats, NDArray[np.bool_]]:
        """Rows by targets, and which rows took an average. A pair of unconnected levels is NaN."""
        places = [self._places(e, keyed, unseen, threads) for e in range(len(self.each))]
        cells = keyed.cells.recoded(places).moved(keyed.origins - self.origins)
        slopes, total = iter(cells.slopes), np.zeros((1, 1))
        for e, (effect, codes) in enumerate(zip(self.each, cells.codes, strict=True)):
            averages = self._averages(e, cells.codes) if _AVERAGE in places[e] else None
            variables = [next(slopes) for _ in effect.term.slopes]
            total = total + effect.of_rows(codes, variables, averages)
        for sets in self.sets:
            first, second = cells.codes[sets.first], cells.codes[sets.second]
            known = np.flatnonzero(np.minimum(first, second) >= 0)
            total[known[sets.of_first[first[known]] != sets.of_second[second[known]]]] = np.nan
        return total, np.logical_or.reduce([codes == _AVERAGE for codes in cells.codes])

    def _averages(self, e: int, codes: list[Codes]) -> Floats:
        """Effects compare only within a set, so a row takes the mean of the levels in its own."""
        effect, rows = self.each[e], np.flatnonzero(codes[e] == _AVERAGE)
        count, labels = len(effect.levels), []
        overall = effect.averages(np.zeros(count, np.int32), 1)
        for sets in self.sets:
            sides = {sets.first: sets.of_first, sets.second: sets.of_second}
            if (own := sides.pop(e, None)) is not None:
                other, theirs = sides.popitem()
                given = codes[other][rows]
                labels.append(np.append(own, np.where(given >= 0, theirs[given], -1)))
        if not labels:
            return overall
        groups = Levels(tuple(labels)).codes(1)
        averages = effect.averages(groups[:count], int(groups.max()) + 1)[:, groups[count:]]
        averages[:, np.all([x[count:] < 0 for x in labels], axis=0)] = overall
        return averages

    def _places(self, e: int, keyed: Keyed, unseen: str, threads: int) -> Codes:
        effect, found = self.each[e], keyed.levels[e]
        places = effect.levels.find(found, threads)
        if unseen == "average":
            return np.where(
                (places < 0) | (effect.weights[places] == 0), np.int32(_AVERAGE), places
            )
        if unseen == "raise" and places.min(initial=0) < 0:
            codes = keyed.cells.codes[e]
            row = int(np.argmax(np.append(places < 0, False)[codes]))
            (label,) = found.take(codes[row : row + 1]).labels()
            raise RowFault(
                row,
                f"the effect {effect.term.name!r} has the level {label!r:.60}, which the fit has "
                'not seen; predict takes unseen="nan" or "average"',
            ).within(keyed.frame)
        return places

    def by_name(self, params: Floats, targets: tuple[str, ...] | None) -> dict[str, Any]:
        """For the variables as they were given. `targets` is None for a flat one."""
        orders = [_in_order(effect) for effect in self.each]
        values = [effect.values[..., : len(params)].copy() for effect in self.each]
        origins = iter(self.origins)
        for effect, own in zip(self.each, values, strict=True):
            centres = np.array([centre + next(origins) for centre in effect.slope_centres])
            own[0] -= np.einsum("s,slt->lt", centres, own[1:])
            own[~effect.determined] = np.nan
        count = params.shape[1]
        values[0][0] += self.centre[count:] - params @ self.centre[:count]
        for e in range(len(self.each) - 1, 0, -1):
            self._move_references(e, orders[e], values)
        named = {}
        for effect, order, own in zip(self.each, orders, values, strict=True):
            levels = effect.levels.take(order)
            for name, component in zip(effect.term.component_names, own, strict=True):
                named[name] = _labelled(name, effect.term, levels, component[order], targets)
        return named

    def _move_references(self, e: int, order: NDArray[Any], values: list[Floats]) -> None:
        """The first level of each of its sets becomes 0, and an earlier effect makes up for it."""
        pairs = [sets for sets in self.sets if sets.second == e]
        if not pairs:
            reference = values[e][0, order[0]].copy()
            values[e][0] -= reference
            values[0][0] += reference
            return
        sets = max(pairs, key=lambda sets: sets.number)
        references = values[e][0, order[np.unique(sets.of_second[order], return_index=True)[1]]]
        values[e][0] -= references[sets.of_second]
        values[sets.first][0] += references[sets.of_first]

    def state(self) -> State:
        return {
            "each": [effect.state() for effect in self.each],
            "sets": [sets._asdict() for sets in self.sets],
            **{name: getattr(self, name) for name in ("centre", "squares", "singletons", "nested")},
            "origins": self.origins,
            "dependence": self.dependence,
        }

    @staticmethod
    def from_state(state: State) -> "Effects":
        each = tuple(map(Effect.from_state, state["each"]))
        return Effects(
            each,
            [Sets(**sets) for sets in state["sets"]],
            state["centre"],
            state["squares"],
            int(state["singletons"]),
            tuple(state["nested"]),
            state.get("origins", np.zeros(sum(len(effect.term.slopes) for effect in each))),
            state.get("dependence"),
        )


def _in_order(effect: Effect) -> NDArray[Any]:
    """The levels that have rows, by ascending key."""
    order = np.argsort(effect.levels.codes(0))
    return order[effect.weights[order] > 0]


def _labelled(
    name: str, term: EffectTerm, levels: Levels, values: Floats, targets: tuple[str, ...] | None
) -> Any:
    try:
        pd = require("pandas", "tables")
    except ImportError:
        return dict(zip(levels.labels(), values if targets else values[:, 0].tolist(), strict=True))
    if len(term.keys) == 1:
        index = pd.Index(levels.columns[0], name=term.keys[0])
    else:
        index = pd.MultiIndex.from_arrays(levels.columns, names=term.keys)
    return (
        pd.DataFrame(values, index, targets)
        if targets
        else pd.Series(values[:, 0], index, name=name)
    )
