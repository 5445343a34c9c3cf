from typing import Any

from numpy.typing import NDArray

from gramian._core import Predictor, _Floats, _Source

def of_numbers(
    predictor: Predictor, x: _Source, y: NDArray[Any] | None, flat: bool, drop: bool, threads: int
) -> _Floats | None: ...
