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


@dataclass(frozen=True, slots=True)
class Effect:
    """One term's effects on the targets, about the centres of the variables and of its slopes."""

    term: EffectTerm
    levels: Levels
    values: Floats  # Components by levels by targets. NaN for a level that was dropped.
    weights: Floats  # Of the levels.
    determined: NDArray[np.bool_]  # Components by levels.
    slope_centres: Floats
    slope_means: Floats  # Slopes by levels.

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.weights))

    def of_rows(self, codes: Codes, slopes: list[Floats]) -> Floats:
        """The code -1 gives NaN, and -2 the average level."""
        values = self.values.take(codes, axis=1, mode="clip")
        if codes.min(initial=0) < 0:
            values[:, codes == -1] = np.nan
            if (averaged := codes == -2).any():
                shares = self.weights / self.weights.sum()
                values[:, averaged] = np.einsum("l,clt->ct", shares, np.nan_to_num(self.values))[
                    :, None
                ]
        total: Floats = values[0]
        for s, variable in enumerate(slopes):
            total += values[1 + s] * (variable - self.slope_centres[s])[:, None]
        if len(slopes) == 1 and not self.determined[1].all():
            # A level that had one value of the variable says nothing of any other.
            seen = self.slope_centres[0] + self.slope_means[0].take(codes, mode="clip")
            elsewhere = ~np.isclose(slopes[0], seen, 1e-14, 1e-10 * abs(self.slope_means).max())
            total[elsewhere & ~self.determined[1].take(codes, mode="clip") & (codes >= 0)] = np.nan
        return total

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

    @staticmethod
    def of(
        terms: tuple[EffectTerm, ...],
        projection: Projection,
        design: Design,
        nested: tuple[int, ...],
        params: Floats,
    ) -> "Effects":
        """`params` are targets by terms. The variables between those and the targets have none."""
        targets, count = params.shape
        first_target = len(projection.centre) - targets
        each = []
        for e, (table, centres) in enumerate(projection.effects):
            values = np.einsum("clj,tj->clt", table[..., 1 : 1 + count], -params)
            values += table[..., 1 + first_target : 1 + first_target + targets]
            known = design.weights[e], design.determined[e], centres, design.slope_means[e]
            each.append(Effect(terms[e], projection.levels[e], values, *known))
        return Effects(
            tuple(each),
            [sets for sets in design.sets if sets.number > 1],
            np.delete(projection.centre, slice(count, first_target)),
            design.squares[first_target:],
            design.singletons,
            nested,
        )

    @property
    def terms(self) -> tuple[EffectTerm, ...]:
        return tuple(effect.term for effect in self.each)

    def of_rows(self, keyed: Keyed, unseen: str, threads: int) -> Floats:
        """Rows by targets. A row that pairs levels of unconnected sets gets NaN."""
        places = [self._places(e, keyed, unseen, threads) for e in range(len(self.each))]
        cells = keyed.cells.recoded(places)
        slopes, total = iter(cells.slopes), np.zeros((1, 1))
        for effect, codes in zip(self.each, cells.codes, strict=True):
            total = total + effect.of_rows(codes, [next(slopes) for _ in effect.term.slopes])
        for sets in self.sets:
            first, second = cells.codes[sets.first], cells.codes[sets.second]
            apart = sets.of_first.take(first, mode="clip") != sets.of_second.take(
                second, mode="clip"
            )
            total[np.where(np.minimum(first, second) < 0, first != second, apart)] = np.nan
        return total

    def _places(self, e: int, keyed: Keyed, unseen: str, threads: int) -> Codes:
        effect, found = self.each[e], keyed.levels[e]
        places = effect.levels.find(found, threads)
        if unseen == "average":
            return np.where((places < 0) | (effect.weights[places] == 0), np.int32(-2), places)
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
        values = [effect.values.copy() for effect in self.each]
        for effect, own in zip(self.each, values, strict=True):
            own[0] -= np.einsum("s,slt->lt", effect.slope_centres, own[1:])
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
        }

    @staticmethod
    def from_state(state: State) -> "Effects":
        return Effects(
            tuple(map(Effect.from_state, state["each"])),
            [Sets(**sets) for sets in state["sets"]],
            state["centre"],
            state["squares"],
            int(state["singletons"]),
            tuple(state["nested"]),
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
