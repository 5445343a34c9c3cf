from typing import Any

from numpy.typing import NDArray

from gramian._core import Predictor, _Floats

def of_numbers(
    predictor: Predictor,
    x: NDArray[Any],
    y: NDArray[Any] | None,
    flat: bool,
    drop: bool,
    threads: int,
) -> _Floats | None: ...
