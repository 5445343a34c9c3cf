"""The model's own columns: levels in order, baselines, contrasts and names."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gramian import _core
from gramian._base.errors import listing, require
from gramian._base.types import Floats
from gramian._data import Labels, RowFault
from gramian._formulas.cell_sums import Cell, CellSums, cells_of, kron
from gramian._formulas.design import Coding, Product
from gramian._formulas.factor import Factor
from gramian._formulas.levels import Level, as_known, level_of
from gramian._formulas.model import Formula
from gramian._formulas.terms import CodedTerm
from gramian._formulas.values import Categories, Shape


@dataclass(frozen=True, slots=True)
class Levels:
    """Those of one category, as the model has them."""

    fitted: Sequence[Level]
    unfitted: frozenset[str]  # The keys seen only in rows that did not count.
    shares: Sequence[float] | None = None  # Of the rows' weight. 0.3.0 did not store them.

    def recode(self, values: Categories, name: str, strict: bool = True) -> Categories:
        """Number the rows' levels as the model does.

        An unfitted one counts as missing, and so does a new one unless `strict`.
        """
        known = dict.fromkeys(self.unfitted, -1) | {x.key: j for j, x in enumerate(self.fitted)}
        unfitted = [level_of(key, "number") for key in self.unfitted]
        levels = as_known(values.levels, [*unfitted, *self.fitted])
        new = [level.key not in known for level in levels]
        if strict and any(new) and (rows := np.array([*new, False])[values.codes]).any():
            row = int(np.argmax(rows))
            raise RowFault(
                row,
                f"{name} has the level {values.levels[values.codes[row]].name[:60]!r}, which the "
                f"fit has not seen; it has {listing(level.name for level in self.fitted)}. "
                'To predict for new levels, set unseen to "nan" or "average"',
            )
        return values.recoded([known.get(level.key, -1) for level in levels], self.fitted)


@dataclass(frozen=True, slots=True)
class ModelColumns:
    levels: Mapping[int, Levels]
    products: Sequence[Product]
    x: Labels
    y: Labels

    @staticmethod
    def choose(formula: Formula, sums: CellSums, every_level: bool = False) -> "ModelColumns":
        means = dict(zip(sums.cells, sums.moments.mean().tolist(), strict=False))
        levels = {}
        for f, seen in sums.levels.items():
            counted = {key for key in seen if means[((f, key),)] > 0}
            found = _order(formula.factors[f], seen, counted, sums.orders[f])
            shares = [means.get(((f, level.key),), 0.0) for level in found.fitted]
            levels[f] = replace(found, shares=shares)

        def columns(f: int, reduced: bool) -> tuple[Coding, list[str]]:
            if f in levels:
                return _code_category(formula.factors[f], levels[f].fitted, reduced)
            return _code_numbers(formula.factors[f].text, sums.shapes[f].fields, reduced)

        products, x, y = [], [], []
        coded = formula.coded(sums.shapes)
        every_level = every_level and bool(levels) and formula.stages is None
        for term in _without_baselines(formula, coded, set(levels)) if every_level else coded:
            each = {f: columns(f, reduced) for f, reduced in term}
            products.append([(f, coding) for f, (coding, _) in each.items()])
            x += _named([names for _, names in each.values()], [sums.shapes[f] for f in each])
        for target in formula.targets:
            y += _named([columns(f, False)[1] for f in target], [sums.shapes[f] for f in target])
        return ModelColumns(levels, products, _labels(x, False), _labels(y, len(y) == 1))

    def moments(self, sums: CellSums) -> _core.Moments:
        """Those of the model's columns."""
        if not self.levels and len(sums.cells) == len(self.products):  # One column a term.
            return sums.moments
        cells = self._picks_and_cells(sums.shapes)[1]
        if cells and (selected := sums.select(cells)) is not None:
            return selected
        combine, row = self.combination(sums), self.x.width
        moments = sums.moments.transform(combine)
        # A contrast that is constant by cancellation must be exactly so, or it would be fitted.
        parts = np.square(combine[:, 1:]) @ sums.moments.squares()[: len(sums.cells)]
        constant = moments.squares()[:row] < 1e-28 * parts
        if constant.any():
            combine[constant] = 0
            combine[constant, 0] = moments.mean()[:row][constant]
            return sums.moments.transform(combine)
        return moments

    def combination(self, sums: CellSums) -> Floats:
        """A row for each of the model's columns: its constant, and its share of each cell."""
        picks = self._picks_and_cells(sums.shapes)[0]
        places = {cell: 1 + j for j, cell in enumerate(sums.cells)}
        combine, row = np.zeros((self.x.width, 1 + len(places))), 0
        for product in self.products:
            block = kron([_as_map(coding, len(picks[f])) for f, coding in product])
            for j, cell in enumerate(cells_of([f for f, _ in product], picks)):
                if cell in places:
                    combine[row : row + len(block), places[cell]] = block[:, j]
            row += len(block)
        return combine

    def _picks_and_cells(
        self, shapes: Mapping[int, Shape]
    ) -> tuple[Mapping[int, Sequence[str]], list[Cell] | None]:
        """Each factor's fields or keys; and each column's cell, unless contrasts mix them."""
        picks: dict[int, Sequence[str]] = {f: s.fields or ("",) for f, s in shapes.items()}
        picks |= {f: [level.key for level in x.fitted] for f, x in self.levels.items()}
        cells = []
        for product in self.products:
            if any(coding is not None and coding.ndim == 2 for _, coding in product):
                return picks, None
            coded = {
                f: picks[f] if c is None else [picks[f][j] for j in c.tolist()] for f, c in product
            }
            cells += cells_of(list(coded), coded)
        return picks, cells


def _without_baselines(
    formula: Formula, coded: Sequence[CodedTerm], categories: set[int]
) -> list[CodedTerm]:
    """A penalty would shrink levels towards the baseline, which their names choose.

    So a term with a category has all its columns, unless the formula states its contrasts.
    """
    plain = {f for f in categories if formula.factors[f].settings()[0] is None}
    left, terms = list(coded), []
    for term in formula.terms:
        own = [product for product in left if set(dict(product)) <= set(term)]
        left = [product for product in left if product not in own]
        if plain.isdisjoint(term):
            terms += own
        else:
            reduced = next((dict(x) for x in own if len(x) == len(term)), {})
            terms.append(tuple((f, f not in plain and reduced.get(f, False)) for f in term))
            terms += [x for x in own if len(x) < len(term) and plain & set(term) <= set(dict(x))]
    return terms


def _order(
    factor: Factor, seen: Mapping[str, Level], counted: set[str], declared: Sequence[str] | None
) -> Levels:
    stated = factor.settings()[1]
    if stated is not None:
        fitted = as_known([level_of(value) for value in stated], seen.values())
        if unknown := sorted(counted - {level.key for level in fitted}):
            raise ValueError(f"{factor.text} does not list the data's levels {listing(unknown)}")
    elif declared is not None and counted <= set(declared):
        fitted = [seen[key] for key in declared if key in counted]
    else:
        fitted = sorted((seen[key] for key in counted), key=lambda level: level.name)
        if all(level.value is not None for level in fitted):
            fitted.sort(key=lambda level: level.value or 0)
    return Levels(tuple(fitted), frozenset(seen) - {level.key for level in fitted})


def _code_numbers(
    text: str, fields: Sequence[str] | None, reduced: bool
) -> tuple[Coding, list[str]]:
    if not fields:
        return None, [text]
    names = [f"{text}[{field}]" for field in fields]
    return (np.eye(len(names))[:, 1:], names[1:]) if reduced else (None, names)


def _code_category(
    factor: Factor, levels: Sequence[Level], reduced: bool
) -> tuple[Coding, list[str]]:
    if factor.settings()[0] is not None:
        return _contrast(factor, levels, reduced)
    first, mark = (1, "T.") if reduced else (0, "")
    names = [f"{factor.text}[{mark}{level.name}]" for level in levels[first:]]
    return np.arange(first, len(levels)), names


def _contrast(factor: Factor, levels: Sequence[Level], reduced: bool) -> tuple[Coding, list[str]]:
    names, chosen = [level.name for level in levels], factor.settings()[0]
    try:
        contrasts = _as_contrasts(chosen, levels)
        if len(names) == 1 and reduced:
            return np.arange(0), []
        matrix = np.asarray(contrasts.get_coding_matrix(names, reduced), np.float64)
        form = contrasts.get_factor_format(names, reduced)
        fields = contrasts.get_coding_column_names(names, reduced)
    except Exception as error:
        factor.blame(error, {})
    codes = matrix.argmax(axis=0)
    are_dummies = np.array_equal(np.eye(len(names))[:, codes], matrix)
    coding = codes if are_dummies else matrix
    return coding, [form.format(name=factor.text, field=x) for x in fields]


def _as_contrasts(chosen: Any, levels: Sequence[Level]) -> Any:
    module = require("formulaic.transforms.contrasts", "tables")
    contrasts = chosen() if callable(chosen) else chosen
    if not isinstance(contrasts, module.Contrasts):
        contrasts = module.CustomContrasts(contrasts)
        if np.shape(contrasts.contrasts)[:1] != (len(levels),):
            raise ValueError(f"it needs a row of contrasts for {len(levels)} levels")
    if getattr(contrasts, "base", module.UNSET) is module.UNSET:
        return contrasts
    names = {level.key: level.name for level in levels}
    if (key := as_known([level_of(contrasts.base)], levels)[0].key) not in names:
        raise ValueError(f"the baseline is not among {listing(names.values())}")
    return replace(contrasts, base=names[key])


def _as_map(coding: Coding, width: int) -> Floats:
    if coding is None:
        return np.eye(width)
    return np.eye(width)[coding] if coding.ndim == 1 else coding.T


def _named(names: list[list[str]], shapes: list[Shape]) -> list[tuple[str, str]]:
    """The name and the kind of each of a product's columns."""
    if len(names) == 1 and shapes[0].kind != "category":
        return [(name, shapes[0].kind) for name in names[0]]
    kind = next((s.kind for s in shapes if s.kind in ("datetime", "duration")), "number")
    return [(":".join(reversed(parts)), kind) for parts in itertools.product(*reversed(names))]


def _labels(columns: list[tuple[str, str]], flat: bool) -> Labels:
    names, kinds = tuple(name for name, _ in columns), tuple(kind for _, kind in columns)
    return Labels(len(names), flat, names, None if set(kinds) <= {"number"} else kinds)
