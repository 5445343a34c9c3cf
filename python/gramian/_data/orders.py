"""The order of a category's levels, when each chunk of it lists only some."""

from collections.abc import Hashable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def common_order(orders: Sequence[Sequence[T]]) -> tuple[T, ...] | None:
    """The one order that agrees with all of these. None if they conflict, or leave a choice."""
    if all(order == orders[0] for order in orders):
        return tuple(orders[0])
    sorter: TopologicalSorter[T] = TopologicalSorter({x: () for order in orders for x in order})
    for order in orders:
        for earlier, later in pairwise(order):
            sorter.add(later, earlier)
    try:
        merged = tuple(sorter.static_order())
    except CycleError:
        return None
    neighbours = {pair for order in orders for pair in pairwise(order)}
    return merged if neighbours.issuperset(pairwise(merged)) else None
