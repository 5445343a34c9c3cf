from typing import Any

from numpy.typing import NDArray

from gramian._core import Predictor, _Floats

def of_array(
    predictor: Predictor, x: NDArray[Any], flat: bool, drop_missing: bool
) -> _Floats | None: ...
