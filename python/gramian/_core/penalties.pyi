from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Moments, Solution, View

_Floats: TypeAlias = NDArray[np.float64]

def deal(count: int, seed: int, first_row: int, rows: int) -> NDArray[np.int32]: ...
def sum_folds(
    data: Data, count: int, seed: int, first_row: int, codes: NDArray[Any] | None, threads: int
) -> list[Moments]: ...
def take(source: View | NDArray[Any], rows: NDArray[Any]) -> View: ...
def merged(parts: Sequence[Moments], threads: int) -> Moments: ...
def trace_paths(
    parts: Sequence[Moments],
    splits: Sequence[tuple[Sequence[int], int, float]],
    penalties: Sequence[tuple[float, float, bool, bool]],
    intercept: bool,
    threads: int,
) -> list[_Floats]: ...
def leave_one_out(
    data: Data,
    moments: Moments,
    axes: _Floats,
    shrinkage: _Floats,
    residuals: _Floats,
    by_row: bool,
    threads: int,
) -> tuple[_Floats, _Floats]: ...
def zeroing_lasso(
    moments: Moments, intercept: bool, positive: bool, standardize: bool
) -> float: ...
def whitener(solution: Solution) -> _Floats: ...
