from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Solution, _Floats
from gramian._core.keys import Coder
from gramian._core.sandwich import RowForms

# Rows; weight; for each target four power sums, squared steps, the first and last residual; and
# the `products` of inference/residual_sums.hpp.
_ResidualSums: TypeAlias = tuple[int, float, _Floats, _Floats]

class Whitening:
    careful: bool
    by_level: bool
    width: int
    def __init__(
        self,
        solution: Solution,
        omitted: tuple[int, int] | None = None,
        whole: bool = False,
        recast: dict[str, Any] | None = None,
    ) -> None: ...
    def first_axes(self) -> NDArray[np.int32]: ...
    def axes(self) -> _Floats: ...
    def constraints(self) -> _Floats: ...
    def sigma(self) -> _Floats: ...
    def noise(self) -> _Floats: ...
    def shift(self) -> _Floats: ...
    def sum_residuals(self, data: Data, threads: int) -> _ResidualSums: ...
    def influence(self, data: Data, threads: int) -> _Floats: ...
    def limits(
        self,
        data: Data,
        forms: RowForms | None,
        unit: Sequence[float],
        noise: Sequence[float],
        precisions: _Floats,
        threads: int,
    ) -> _Floats: ...

def join_residuals(first: _ResidualSums, second: _ResidualSums) -> _ResidualSums: ...
def keyed_weights(data: Data, coder: Coder) -> _Floats: ...
def times_transpose(a: _Floats, b: _Floats, threads: int) -> _Floats: ...
