"""Any estimate as text: its summary, its table of terms and its `repr`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gramian._base.errors import listing, require
from gramian._base.text import number
from gramian._base.types import Floats
from gramian._data import Schema
from gramian._display.report import BETWEEN_TERMS, Lines, Pairs, Passage, Report, Section, TermTable
from gramian._display.selection import Selection
from gramian._formulas.term_columns import TermColumns
from gramian._inference.estimate import Estimate
from gramian._inference.hypotheses import FTest, Tester

# A label with its text, or with a number for each target.
Figure: TypeAlias = tuple[str, Any]

_MOST_EQUATIONS = 8


@dataclass(frozen=True, slots=True)
class Description:
    """What a method adds to the equations and the table of terms."""

    title: str
    left: Sequence[Figure]
    right: Sequence[Figure]
    notes: Sequence[str]
    tests: Sequence[Figure] = ()


def summarise(
    estimate: Estimate, about: Description, terms: Floats, alpha: float, chosen: Selection
) -> Report:
    """A section for each target. `terms` is targets by parameters by the table's columns."""
    header = ["coef", "std err", "t", "P>|t|", f"[{alpha / 2:.4g}", f"{1 - alpha / 2:.6g}]"]
    targets, names = estimate.schema.target_names, estimate.names
    notes = [*time_notes(estimate.schema), *about.notes]
    folded = _folded_tests(estimate, chosen)
    if hidden := len(names) - len(chosen.shown) - sum(len(x.columns) for x in chosen.folded):
        notes.append(f"Not shown: {hidden:,} of the {len(names):,} parameters.")
    shown, sections = [names[j] for j in chosen.shown], []
    for k, equation in enumerate(estimate.equations(chosen.shown)):
        blocks: list[Passage] = [
            Lines([equation], BETWEEN_TERMS),
            Pairs(_of_target(k, about.left), _of_target(k, about.right)),
            TermTable(header, (6, 4, 4, 3, 6, 6), shown, terms[k, chosen.shown]),
        ]
        if folded:
            blocks.append(Lines([_folded_line(term, test, k) for term, test in folded]))
        if tests := _of_target(k, about.tests):
            half = (len(tests) + 1) // 2
            blocks.append(Pairs(tests[:half], tests[half:]))
        if notes and k == len(targets) - 1:
            blocks.append(Lines(notes))
        sections.append(Section(f"{about.title}: {targets[k]}", blocks))
    return Report(sections)


def _folded_tests(estimate: Estimate, chosen: Selection) -> list[tuple[TermColumns, FTest | None]]:
    assert estimate.covariance is not None
    if not chosen.folded or np.isnan(estimate.covariance.degrees):
        return [(term, None) for term in chosen.folded]
    tester = Tester(estimate)
    return [(x, tester.term_test(x.columns, x.containing(chosen.terms))) for x in chosen.folded]


def _folded_line(term: TermColumns, test: FTest | None, k: int) -> str:
    head = f"{term.name}: {term.levels:,} levels"
    if test is None:
        return head
    fvalue, pvalue = np.atleast_1d(test.fvalue)[k], np.atleast_1d(test.pvalue)[k]
    if np.isnan(fvalue):
        return f"{head}, and no F test: {test.reason}."
    degrees = f"{test.df_num}, {test.df_denom:.15g}"
    return f"{head}, F({degrees}) = {number(fvalue)}, p = {number(pvalue, 3)}"


def as_frame(estimate: Estimate, terms: Floats) -> Any:
    pandas = require("pandas", "tables")
    if estimate.schema.y.flat:
        index = pandas.Index(estimate.names, name="term")
    else:
        levels = [estimate.schema.target_names, estimate.names]
        index = pandas.MultiIndex.from_product(levels, names=["target", "term"])
    columns = ["params", "bse", "tvalues", "pvalues", "lower", "upper"]
    return pandas.DataFrame(terms.reshape(-1, 6), index, columns)


def as_repr(head: str, equations: Sequence[str]) -> str:
    lines = list(equations[:_MOST_EQUATIONS])
    if len(equations) > len(lines):
        lines.append(f"... ({len(equations) - len(lines)} more)")
    return ("\n  " if len(lines) > 1 else " ").join([f"{head}:", *lines])


def time_notes(schema: Schema) -> list[str]:
    """How the columns that hold times were turned into numbers."""
    notes = []
    names = schema.term_names[: schema.x.width] + schema.target_names
    kinds = [labels.kind(j) for labels in (schema.x, schema.y) for j in range(labels.width)]
    for kind, origin in (("datetime", " since 1970-01-01"), ("duration", "")):
        if found := [name for name, its in zip(names, kinds, strict=True) if its == kind]:
            notes.append(f"Measured in {schema.time_unit}s{origin}: {listing(found)}.")
    return notes


def _of_target(k: int, figures: Sequence[Figure]) -> list[tuple[str, str]]:
    def text(label: str, value: Any) -> str:
        if isinstance(value, str):
            return value
        return number(np.atleast_1d(value)[k], 3 if label.startswith("Prob") else 6, 12)

    return [(label, text(label, value)) for label, value in figures]
