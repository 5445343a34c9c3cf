from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Solution, _Floats
from gramian._core.keys import Coder

# Rows, weight, and for each target four power sums, squared steps, the first and last residual.
_ResidualSums: TypeAlias = tuple[int, float, _Floats]
# Products, head and tail.
_WindowSums: TypeAlias = tuple[_Floats, _Floats, _Floats]

class Frame:
    solution: Solution
    needs_whitening: bool
    careful: bool
    def __init__(self, solution: Solution) -> None: ...
    def sigma(self) -> _Floats: ...
    def noise(self) -> _Floats: ...
    def shift(self) -> _Floats: ...
    def axes(self) -> _Floats: ...
    def explained(self) -> _Floats: ...
    def sum_residuals(self, data: Data, threads: int) -> _ResidualSums: ...
    def sum_windows(
        self,
        data: Data,
        whiten: bool,
        rotation: _Floats | None,
        leverage_power: int,
        lags: int,
        threads: int,
    ) -> list[_WindowSums]: ...
    def sum_clusters(
        self, data: Data, whiten: bool, coder: Coder, threads: int
    ) -> tuple[_Floats, NDArray[np.bool_]]: ...
    def influence(self, data: Data, threads: int) -> _Floats: ...
    def limits(
        self,
        data: Data,
        roots: Sequence[_Floats],
        unit: Sequence[float],
        noise: Sequence[float],
        precisions: _Floats,
        threads: int,
    ) -> _Floats: ...

def join_residuals(first: _ResidualSums, second: _ResidualSums) -> _ResidualSums: ...
def join_windows(pieces: Sequence[_WindowSums], lags: int, close: bool) -> _WindowSums: ...
def keyed_weights(data: Data, coder: Coder) -> _Floats: ...
def times_transpose(a: _Floats, b: _Floats, threads: int) -> _Floats: ...
