from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Moments, Predictor

class Csr:
    def __init__(
        self, columns: int, starts: NDArray[Any], indices: NDArray[Any], values: NDArray[Any], /
    ) -> None: ...

def moments(rest: Data, x: Csr, threads: int, /) -> Moments | None: ...
def check(rest: Data, x: Csr, /) -> None: ...
def evaluate(predictor: Predictor, rest: Data, x: Csr, threads: int, /) -> NDArray[np.float64]: ...
