from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, View, _Floats

_Rows: TypeAlias = tuple[list[NDArray[np.int32]], list[_Floats], _Floats | None]
_Effects: TypeAlias = Sequence[tuple[_Floats, _Floats]]

MOST_SLOPES: int

class GroupedCells:
    def __init__(self, blocks: Sequence[_Rows], effects: _Effects, threads: int) -> None: ...
    def prune(
        self, effects: _Effects, counts: int, frequency: bool, squares: _Floats, threads: int
    ) -> dict[str, Any]: ...
    def solve(
        self, effects: _Effects, squares: _Floats, counts: int, threads: int
    ) -> tuple[float, list[NDArray[np.uint8]]]: ...

def table_width(variables: int, weighted: bool) -> int: ...
def empty_tables(components: int, levels: int, width: int) -> _Floats: ...
def sum_levels(data: Data, rows: _Rows, effects: _Effects, threads: int) -> dict[str, Any]: ...
def add_tables(
    to: tuple[_Floats, _Floats],
    more: tuple[_Floats, _Floats],
    places: NDArray[np.int32],
    steps: _Floats,
) -> None: ...
def merge_equal(blocks: Sequence[_Rows]) -> _Rows | None: ...
def within(data: Data, rows: _Rows, effects: _Effects, centre: _Floats) -> list[View]: ...
