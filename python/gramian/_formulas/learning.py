"""The passes in which transforms such as `scale` learn from the data, before the fit's own."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from gramian._data import Frame, RowFault, Table, Wanted
from gramian._formulas import scope, transforms
from gramian._formulas.compiler import QUOTED
from gramian._formulas.effect_terms import effects_in
from gramian._formulas.expression import StatefulCall
from gramian._formulas.factor import Factor

# A factor, and those of its transforms that have yet to learn, inner ones first.
_Queue: TypeAlias = tuple[Factor, list[StatefulCall]]
_Shares: TypeAlias = list[Any]


def needs_second_pass(formula: str) -> str | None:
    """The part that does, if the text shows one. An iterator's names would cost it a table."""
    if effects_in(formula):
        return "absorbing effects, unless in an Accumulator,"
    look_up = scope.callers()
    for call in re.finditer(r"(?<![\w.])(?=((\w+)\((?:[^()]*\))?))", QUOTED.sub("...", formula)):
        name, value = call[2], look_up(call[2])
        if name in transforms.STREAMED and (
            not callable(value) or scope.stands_for_own(name, value)
        ):
            return call[1] if call[1].endswith(")") else name
    return None


def learn(factors: Sequence[Factor], table: Table, threads: int) -> None:
    """Factors share their passes: in each, the innermost transform that is left learns."""
    queues: list[_Queue] = []
    for factor in factors:
        assert factor.expression is not None
        if learners := [learner for learner in factor.expression.learners if learner.streams]:
            queues.append((factor, learners))
    while queues:
        columns = {name: None for factor, _ in queues for name in factor.columns}
        task = partial(_shares, queues, threads)
        totals = table.reduce(Wanted(tuple(columns), copied=True), task, _added)
        for (_, learners), sums in zip(queues, totals, strict=True):
            name, _, _, state = learners.pop(0)
            assert name is not None
            transforms.learn(name, state, sums)
        queues = [queue for queue in queues if queue[1]]
    for factor in factors:
        if factor.needs_all_rows:
            table.reduce(Wanted(factor.columns), factor.learn_from_all, lambda first, second: first)


def _shares(queues: list[_Queue], threads: int, frame: Frame) -> _Shares:
    try:
        return [factor.sums(learners[0], frame, threads) for factor, learners in queues]
    except RowFault as fault:
        raise fault.within(frame) from None


def _added(first: _Shares, second: _Shares) -> _Shares:
    return [a + b for a, b in zip(first, second, strict=True)]
