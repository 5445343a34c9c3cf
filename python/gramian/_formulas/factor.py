"""One factor of a formula: a column, or code that computes one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from gramian._data import Frame, RowFault
from gramian._formulas import transforms
from gramian._formulas.comparisons import Comparison, as_ordered
from gramian._formulas.compiler import Compiler
from gramian._formulas.dependence import fingerprint
from gramian._formulas.expression import Expression, StatefulCall
from gramian._formulas.operands import Parts
from gramian._formulas.scope import Context
from gramian._formulas.splines import SPLINES
from gramian._formulas.values import (
    Categories,
    Numbers,
    Orders,
    Shape,
    label_order,
    read_categories,
    read_either,
    read_numbers,
)


@dataclass(slots=True)
class Factor:
    text: str
    columns: tuple[str, ...]
    marked: bool = False  # As a category, by C().
    expression: Expression | None = None
    # Of the data that was fitted, if a row's value may depend on the other rows.
    fingerprint: int | None = None

    @staticmethod
    def compile(
        text: str,
        is_code: bool,
        is_column: Callable[[str], bool],
        require_column: Callable[[str], str],
        context: Context,
    ) -> "Factor":
        if not is_code:
            return Factor(text, (require_column(text),))
        if (match := re.fullmatch(r"C\((\w+)\)", text)) and is_column(match[1]):
            return Factor(text, (require_column(match[1]),), marked=True)
        try:
            expression = Compiler(is_column, require_column, context).compile(text)
        except (SyntaxError, RecursionError) as error:
            raise ValueError(f"{text[:200]} in the formula cannot be read: {error}") from None
        if not expression.columns:
            raise ValueError(f"{text} in the formula uses no column of the data")
        return Factor(text, tuple(expression.columns), expression.settings is not None, expression)

    @property
    def learns(self) -> bool:
        """Whether a fit may leave something in it: a transform's state, or the fingerprint."""
        expression = self.expression
        return expression is not None and (bool(expression.learners) or not expression.row_wise)

    def unlearned(self) -> "Factor":
        assert self.expression is not None
        return Factor(self.text, self.columns, self.marked, self.expression.unlearned())

    @property
    def is_column(self) -> bool:
        """Whether its values are those of its one column."""
        return self.expression is None or self.expression.code == "_0"

    @property
    def row_wise(self) -> bool:
        """Whether its value in a row comes from that row alone."""
        return self.expression is None or self.expression.row_wise

    @property
    def _comparisons(self) -> dict[str, Comparison]:
        return self.expression.comparisons if self.expression else {}

    @property
    def texts(self) -> set[str]:
        """The columns that it compares with text alone. A file should give them as written."""
        return {name for name, x in self._comparisons.items() if x.constants == {str}}

    def spans_one(self, shape: Shape) -> bool:
        """Whether its columns add up to 1, so that the first gives way to an intercept."""
        if self.expression is None or self.expression.numpy_rules:
            return shape.kind == "category"
        return shape.kind == "category" or self._is_whole_b_spline(shape)

    def _is_whole_b_spline(self, shape: Shape) -> bool:
        """Whether it is `bs` with `include_intercept`."""
        starts_at_0 = shape.fields is not None and shape.fields[0] == "0"
        return starts_at_0 and self.expression is not None and self.expression.is_b_spline

    def rules(self, shape: Shape) -> str:
        """Those that its columns follow: "numpy" as in 0.3.0, "formula", or "either"."""
        expression = self.expression
        if not expression or (
            expression.same_by_either_rules and not self._is_whole_b_spline(shape)
        ):
            return "either"
        return "numpy" if expression.numpy_rules else "formula"

    @property
    def needs_all_rows(self) -> bool:
        """Whether it cannot be computed a chunk at a time, as things stand."""
        if (expression := self.expression) is None:
            return False
        for learner in expression.learners:
            if not (learner.streams or learner.self_contained or learner.state):
                return True
        return not expression.row_wise

    def settings(self) -> tuple[Any, list[Any] | None]:
        """The contrasts and the levels that C() was given."""
        if self.expression is None or self.expression.settings is None:
            return None, None

        def unpack(contrasts: Any = None, *, levels: Any = None) -> tuple[Any, list[Any] | None]:
            return contrasts, None if levels is None else list(levels)

        try:
            arguments, keywords = self.expression.arguments(self.expression.settings, {}, 0)
            return unpack(*arguments, **keywords)
        except Exception as error:
            self.blame(error, {})

    def read(
        self, frame: Frame, time_unit: str, shape: Shape | None, threads: int
    ) -> Numbers | Categories:
        """`shape` is what the values must be like, if that is known."""
        if not (ranked := [name for name, x in self._comparisons.items() if x.ranks]):
            return self._read(frame, time_unit, shape, threads)
        own = {j: label_order(frame.columns[x]) for j, x in enumerate(self.columns) if x in ranked}
        orders: Orders = shape.orders if shape else tuple((j, x) for j, x in own.items() if x)
        for j, order in orders:
            if order != own.get(j):
                name = self.columns[j]
                column = as_ordered(frame.columns[name], name, order)
                frame = replace(frame, columns={**frame.columns, name: column})
        values = self._read(frame, time_unit, shape, threads)
        values.shape = values.shape._replace(orders=orders)
        return values

    def _read(
        self, frame: Frame, time_unit: str, shape: Shape | None, threads: int
    ) -> Numbers | Categories:
        is_category = self.marked if shape is None else shape.kind == "category"
        if self.is_column:
            name = self.columns[0]
            values, spelled = frame.columns[name], frame.spelled.get(name)
        else:
            parts = self.compute(frame)
            name, values, spelled = self.text, parts.get(None, parts), "computed"
        if isinstance(values, dict):
            each = [read_numbers(part, name, time_unit) for part in values.values()]
            shape = Shape(each[0].shape.kind, tuple(map(str, values)))
            return Numbers([numbers.views[0] for numbers in each], shape)
        if is_category:
            return read_categories(values, name, spelled, threads)
        if shape is None:
            return read_either(values, name, time_unit, threads)
        return read_numbers(values, name, time_unit)

    def compute(self, frame: Frame) -> Parts:
        return frame.computed.get(self.text) or self._compute(frame)

    def _compute(self, frame: Frame) -> Parts:
        assert self.expression is not None
        operands = self._operands(frame)
        if self.fingerprint is not None and self.fingerprint != fingerprint(operands.values()):
            raise ValueError(
                f"{self.text} may depend on all the rows that were fitted, so it cannot be "
                "computed for others. Use center(x), scale(x) or a constant, or make it a column. "
                "Write x.map(f) for a function that takes one value at a time"
            )
        try:
            return self.expression.values(operands, frame.rows)
        except Exception as error:
            self.blame(error, frame.columns)

    def _operands(self, frame: Frame) -> dict[str, Any]:
        assert self.expression is not None
        if comparisons := self._comparisons.items():
            checked = {k: x.comparable(frame.columns[k], k, self.text) for k, x in comparisons}
            frame = replace(frame, columns={**frame.columns, **checked})
        return self.expression.operands(frame)

    def sums(self, call: StatefulCall, frame: Frame, threads: int) -> transforms.Sums:
        """This frame's share of what a transform learns from."""
        assert call.name is not None
        try:
            return transforms.sums_of(call.name, *self._arguments(call, frame), threads)
        except Exception as error:
            self.blame(error, frame.columns)

    def learn_from_all(self, frame: Frame) -> None:
        """`frame` has every row. Code that may depend on them all is tied to them."""
        assert self.expression is not None
        try:
            if self.row_wise:
                return self._place_knots(frame)
            frame.computed[self.text] = self._compute(frame)
        except RowFault as fault:
            raise fault.within(frame) from None
        if self.expression.depends_on_others():
            self.fingerprint = fingerprint(self._operands(frame).values())

    def _place_knots(self, frame: Frame) -> None:
        assert self.expression is not None
        try:
            for call in self.expression.learners:
                if call.name in SPLINES:
                    arguments, keywords = self._arguments(call, frame)
                    SPLINES[call.name](*arguments, **keywords, _state=call.state, _rows=0)
        except Exception as error:
            self.blame(error, frame.columns)

    def _arguments(self, call: StatefulCall, frame: Frame) -> tuple[Any, dict[str, Any]]:
        assert self.expression is not None
        operands = self._operands(frame)
        arguments, keywords = self.expression.arguments(call.arguments, operands, frame.rows)
        return arguments, keywords

    def blame(self, error: Exception, columns: Mapping[str, Any]) -> NoReturn:
        """Say which factor failed; or which cell, if there is text among numbers."""
        if isinstance(error, MemoryError | ImportError | Warning):
            raise error
        for name in self.columns if columns else ():
            read_either(columns[name], name, "second", 1)
        cause = str(error).partition("\n")[0]
        message = f"{self.text} cannot be computed: {type(error).__name__}: {cause}"
        raise ValueError(message) from error
