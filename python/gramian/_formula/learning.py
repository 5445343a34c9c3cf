"""The passes in which transforms such as `scale` learn from the data, before the fit's own."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

from gramian._formula import transforms
from gramian._formula.expression import Learner
from gramian._formula.factor import Factor
from gramian._sources import Frame, RowFault, Table, Wanted

# A factor, and those of its transforms that have yet to learn, inner ones first.
_Queue: TypeAlias = tuple[Factor, list[Learner]]
_Shares: TypeAlias = list[tuple[int, Any]]


def learn(factors: Sequence[Factor], table: Table, threads: int) -> None:
    """Factors share their passes: each pass takes a step for every one that is not done."""
    queues: list[_Queue] = []
    for factor in factors:
        assert factor.expression is not None
        if learners := [learner for learner in factor.expression.learners if learner.streams]:
            queues.append((factor, learners))
        for learner in learners:
            learner.state.update(alpha=[], norms2=[])
    while queues:
        columns = {name: None for factor, _ in queues for name in factor.columns}
        task = partial(_shares, queues, threads)
        totals = table.reduce(Wanted(tuple(columns), copied=True), task, _added)
        for (_, learners), (passes, sums) in zip(queues, totals, strict=True):
            name, _, _, state = learners[0]
            assert name is not None
            if passes:
                transforms.learn(name, state, sums)
            if len(state["alpha"]) == passes:
                del learners[0]
        queues = [queue for queue in queues if queue[1]]
    for factor in factors:
        if factor.needs_all_rows:
            table.reduce(Wanted(factor.columns), factor.probe, lambda first, second: first)


def _shares(queues: list[_Queue], threads: int, frame: Frame) -> _Shares:
    try:
        return [factor.next_sums(learners[0], frame, threads) for factor, learners in queues]
    except RowFault as fault:
        raise fault.within(frame) from None


def _added(first: _Shares, second: _Shares) -> _Shares:
    return [(passes, a + b) for (passes, a), (_, b) in zip(first, second, strict=True)]
