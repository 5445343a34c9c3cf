"""One factor of a formula: a column, or code that computes one."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from gramian._formula import transforms
from gramian._formula.dependence import depends_on_others, fingerprint
from gramian._formula.expression import Compiler, Expression, Learner
from gramian._formula.operands import Parts, as_array, as_parts, as_series, masked
from gramian._formula.values import (
    Categories,
    Numbers,
    Shape,
    read_categories,
    read_either,
    read_numbers,
)
from gramian._sources import Frame, Table, Wanted
from gramian._types import Floats


@dataclass(slots=True)
class Factor:
    text: str
    columns: tuple[str, ...]
    marked: bool = False  # As a category, by C().
    expression: Expression | None = None
    # Of the data that was fitted, if a row's value proved to depend on the other rows.
    fingerprint: int | None = None

    @staticmethod
    def compile(
        text: str,
        is_code: bool,
        is_column: Callable[[str], bool],
        require_column: Callable[[str], str],
        context: Mapping[str, Any],
    ) -> "Factor":
        if not is_code:
            return Factor(text, (require_column(text),))
        if (match := re.fullmatch(r"C\((\w+)\)", text)) and is_column(match[1]):
            return Factor(text, (match[1],), marked=True)
        try:
            expression = Compiler(is_column, require_column, context).compile(text)
        except (SyntaxError, RecursionError) as error:
            raise ValueError(f"{text[:200]} in the formula cannot be read: {error}") from None
        if not expression.columns:
            raise ValueError(f"{text} in the formula uses no column of the data")
        return Factor(text, tuple(expression.columns), expression.settings is not None, expression)

    @property
    def is_column(self) -> bool:
        """Whether its values are those of its one column."""
        return self.expression is None or self.expression.code == "_0"

    @property
    def needs_all_rows(self) -> bool:
        """Whether it cannot be computed a chunk at a time, as things stand."""
        expression = self.expression
        return expression is not None and (
            not expression.row_wise
            or any(not (x.name or x.self_contained or x.state) for x in expression.learners)
        )

    def settings(self) -> tuple[Any, list[Any] | None]:
        """The contrasts and the levels that C() was given."""
        if self.expression is None or self.expression.settings is None:
            return None, None

        def unpack(contrasts: Any = None, *, levels: Any = None) -> tuple[Any, list[Any] | None]:
            return contrasts, None if levels is None else list(levels)

        with self.blaming({}):
            arguments, keywords = self.expression.run(self.expression.settings, {})
            return unpack(*arguments, **keywords)

    def learn(self, table: Table) -> None:
        """Find the state of each transform, with as many passes as it takes."""
        expression = self.expression
        for learner in expression.learners if expression else ():
            if learner.name is not None:
                learner.state.update(alpha=[], norms2=[])
                task, wanted = partial(self._next_sums, learner), Wanted(self.columns, copied=True)
                while (sums := table.reduce(wanted, task, add))[2]:
                    transforms.learn(learner.state, sums[:2])
                    if sums[2] == sums[3]:
                        break
        if self.needs_all_rows:
            table.reduce(Wanted(self.columns), self._probe, lambda first, second: first)

    def read(self, frame: Frame, time_unit: str, shape: Shape | None) -> Numbers | Categories:
        """`shape` is what the values must be like, if that is known."""
        is_category = self.marked if shape is None else shape.kind == "category"
        if self.is_column:
            name = self.columns[0]
            values, spelled = frame.columns[name], frame.spelled.get(name)
        else:
            parts = frame.computed.get(self.text) or self._compute(frame)
            name, values, spelled = self.text, parts.get(None, parts), "computed"
        if isinstance(values, dict):
            parts = [read_numbers(part, name, time_unit).columns[0] for part in values.values()]
            return Numbers(parts, tuple(map(str, values)))
        if is_category:
            return read_categories(values, name, spelled)
        return (read_either if shape is None else read_numbers)(values, name, time_unit)

    def _compute(self, frame: Frame) -> Parts:
        assert self.expression is not None
        operands = self._operands(frame)
        if self.fingerprint is not None and self.fingerprint != fingerprint(operands):
            raise ValueError(
                f"{self.text} depends on all the rows that were fitted, so it cannot be computed "
                "for others. Use center(x), scale(x) or a constant, or make it a column"
            )
        with self.blaming(frame.columns):
            parts = as_parts(self.expression.run(self.expression.code, operands), frame.rows)
        return parts if self.expression.minds_missing else masked(parts, operands)

    def _operands(self, frame: Frame) -> dict[str, Any]:
        assert self.expression is not None
        if self.expression.takes_arrays:
            arrays = {name: as_array(frame.columns[name]) for name in self.columns}
            if all(array is not None for array in arrays.values()):
                return arrays
        return {name: as_series(frame.columns[name]) for name in self.columns}

    def _next_sums(self, learner: Learner, frame: Frame) -> Floats:
        """The recurrence's sums; then the passes still needed, and 1, which count over frames."""
        assert self.expression is not None
        assert learner.name is not None
        with self.blaming(frame.columns):
            (values, *others), keywords = self.expression.run(
                learner.arguments, self._operands(frame)
            )
            left = transforms.passes_needed(learner.name, (*others,), keywords)
            left -= len(learner.state["alpha"])
            return np.array([*transforms.next_sums(values, learner.state), left, 1])

    def _probe(self, frame: Frame) -> None:
        """Let transforms learn from all the rows, and see if the values hold for others too."""
        assert self.expression is not None
        whole = frame.computed[self.text] = self._compute(frame)
        if not self.expression.row_wise:
            operands = self._operands(frame)
            if depends_on_others(whole, operands, lambda *rows: self._compute(frame.part(*rows))):
                self.fingerprint = fingerprint(operands)

    @contextmanager
    def blaming(self, columns: Mapping[str, Any]) -> Iterator[None]:
        """Say which factor failed; or which cell, if there is text among numbers."""
        try:
            yield
        except (MemoryError, ImportError, Warning):
            raise
        except Exception as error:
            for name in self.columns if columns else ():
                read_either(columns[name], name, "second")
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"{self.text} cannot be computed: {type(error).__name__}: {cause}"
            ) from error
