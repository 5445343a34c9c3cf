from typing import Any

from numpy.typing import NDArray

from gramian._core import Data, Moments, View, _Source

def slice(source: _Source, begin: int, end: int) -> View: ...
def floats(source: _Source) -> NDArray[Any]: ...
def with_levels(
    data: Data, categories: list[tuple[NDArray[Any], int]], threads: int
) -> Moments: ...
def polynomial_sums(
    x: NDArray[Any], alpha: list[float], norms2: list[float], threads: int
) -> NDArray[Any]: ...
def polynomials(
    x: NDArray[Any], alpha: list[float], norms2: list[float], degree: int
) -> NDArray[Any]: ...
