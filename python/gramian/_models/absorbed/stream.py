"""One effect in one pass: each level's sums, and the moments about the levels' own means.

Where two pieces share a level, whose weights there are u and v and whose means differ by d, the
moments of their union have the further term uv / (u + v) d d'. So nothing is ever subtracted.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gramian import _core
from gramian._base.options import FileKeywords
from gramian._base.penalty import Penalty
from gramian._base.types import Floats
from gramian._core.absorb import table_width
from gramian._data import Frame, Sample
from gramian._formulas.design import FormulaSample
from gramian._formulas.model import FactorReader
from gramian._models.absorbed import sums as level_sums
from gramian._models.absorbed.keyed import EffectReader
from gramian._models.absorbed.levels import Levels
from gramian._models.absorbed.moments import judged
from gramian._models.absorbed.named_sums import FullColumns, in_model_columns, widened
from gramian._models.absorbed.posing import effect_reader
from gramian._models.absorbed.projection import Projection, WithinSample, project
from gramian._models.absorbed.result import AbsorbedFit
from gramian._models.absorbed.sums import LevelSums
from gramian._models.fit import solve
from gramian._models.formula_problem import FormulaProblem
from gramian._models.streams.formula_sums import FormulaSums
from gramian._storage.state import VERSION, State


@dataclass(frozen=True, slots=True)
class WithinSums(FormulaSums):
    """Its moments have means of 0. The variables of its levels' sums are its cells and targets."""

    by_level: LevelSums

    @staticmethod
    def suit(problem: FormulaProblem) -> bool:
        terms = problem.reader.formula.effect_terms
        return len(terms) == 1 and not terms[0].slopes

    @staticmethod
    def of(problem: FormulaProblem) -> "WithinSums":
        if not WithinSums.suit(problem):
            raise ValueError(
                "an Accumulator absorbs one effect, without slopes. Write a small one as a term, "
                "as in + C(year), or pass all the data to gramian.fit"
            )
        task = partial(_of_frame, problem.reader, effect_reader(problem))
        return problem.table.reduce(problem.reader.wanted, task, WithinSums.merged)

    def merged(self, other: FormulaSums) -> "WithinSums":
        sums = FormulaSums.merged(self, other).sums
        assert isinstance(other, WithinSums)  # The formulas are alike.
        first, second = (widened(x.by_level, x.sums.cells, sums.cells) for x in (self, other))
        moments = _with_tally(sums.moments + _between(first, second, len(sums.cells)), sums.moments)
        by_level = level_sums.merge(0, first, second)
        return WithinSums(self.reader, replace(sums, moments=moments), by_level)

    def count_rows(self, frequency: bool) -> float:
        """Without the singletons."""
        weights, rows = self.by_level.tables[0][0, :, [0, self.by_level.counts]]
        if frequency:
            return float(weights[(rows > 1) | (weights > 1 + 1e-9)].sum())
        return float(rows[rows > 1].sum())

    def fit(
        self, penalty: Penalty, every_level: bool, frequency: bool, threads: int
    ) -> AbsorbedFit:
        table = self.by_level.tables[0]
        weights = table[0, :, 0]
        found = project(replace(self.by_level, tables=[table.copy()]), frequency, threads)
        schema, projection, design = in_model_columns(self.reader, self.sums, every_level, *found)
        within = schema.layout.moments(self.sums)
        kept = design.weights[0] > 0
        means = projection.effects[0][0][0, kept, 1 : 1 + len(projection.centre)]
        means -= np.average(means, 0, weights[kept])
        between = np.einsum("lj,lj,l->j", means, means, weights[kept])
        design = replace(design, squares=between + within.squares())

        state = within.state()
        lone = weights[(weights > 0) & ~kept]
        state["rows"] -= len(lone)
        state["weight"] = np.array(
            [design.weights[0].sum(), 0, within.log_weight - np.log(lone).sum()]
        )
        within = _core.Moments.from_state(state)
        moments = judged(within, design)
        absorbed = design.count_parameters()
        fit = solve(moments, schema, False, penalty, frequency, threads=threads, absorbed=absorbed)
        return AbsorbedFit.of(fit, self.reader.formula.effect_terms, projection, design, ())

    def state(self) -> State:
        sums = self.by_level
        plain = ("centre", "squares", "rounding", "weighted", "dropped")
        own = {"levels": sums.levels[0].state(), "table": sums.tables[0]}
        return FormulaSums.state(self) | {"effect": own | {x: getattr(sums, x) for x in plain}}

    def first_version(self) -> int:
        return VERSION

    @staticmethod
    def from_state(state: State, drop: bool, keywords: FileKeywords) -> "WithinSums":
        base, own = FormulaSums.from_state(state, drop, keywords), dict(state["effect"])
        levels, table = Levels.from_state(own.pop("levels")), np.array(own.pop("table"), np.float64)
        sums = LevelSums([levels], [table], [np.empty(0)], np.empty(0), [], **own)
        width = table_width(len(base.sums.moments.mean()), sums.weighted)
        if table.shape != (1, len(levels), width) or sums.squares.shape != (width,):
            raise ValueError("the effect's sums do not match its levels")
        return WithinSums(base.reader, base.sums, sums)


def _of_frame(factors: FactorReader, reader: EffectReader, frame: Frame) -> WithinSums:
    batch = factors.read(frame, reader.threads)
    columns = FullColumns.of(factors.formula, batch)
    sample = FormulaSample(factors, batch, columns.products)
    moments, by_level = sample.collect(partial(_sum_sample, reader))
    return WithinSums(factors, columns.with_moments(moments), by_level)


def _sum_sample(reader: EffectReader, sample: Sample) -> tuple[_core.Moments, LevelSums]:
    keyed = reader.read(sample, sample.drop)
    sums = level_sums.sum_levels(sample, keyed, reader.terms, reader.threads)
    effects = [(_means(sums.tables[0]), np.empty(0))]
    projection = Projection(sums.levels, effects, sums.centre, sums.origins)
    within = _core.Moments(WithinSample(sample, keyed.cells, projection).data, reader.threads)
    state = within.state()
    state["dropped"], state["mean"] = sums.dropped, np.zeros_like(state["mean"])
    if sums.uneven:
        state["uneven"] = True
    return _core.Moments.from_state(state), sums


def _means(table: Floats) -> Floats:
    return table / np.where(table[..., :1] > 0, table[..., :1], 1)


def _between(first: LevelSums, second: LevelSums, terms: int) -> _core.Moments:
    """The further term, as the moments of the rows d and -d."""
    places = first.levels[0].find(second.levels[0], 0)
    early, late = first.tables[0][0, places[places >= 0]], second.tables[0][0, places >= 0]
    gaps = _means(early)[:, first.variables] - _means(late)[:, second.variables]
    gaps += first.centre - second.centre
    both = early[:, 0] + late[:, 0]
    weights = early[:, 0] * (late[:, 0] / np.where(both > 0, 2 * both, 1))
    rows = np.concatenate([gaps, -gaps])
    return _core.Moments(
        _core.Data(rows[:, :terms], rows[:, terms:], np.tile(weights, 2), True, None), 0
    )


def _with_tally(moments: _core.Moments, other: _core.Moments) -> _core.Moments:
    """The products of one, with all else of the other."""
    key = "cross" if moments.paired else "unpaired"
    return _core.Moments.from_state(other.state() | {key: moments.state()[key]})
