from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gramian._core import _Floats

class Cells:
    count: int
    def __init__(self, parts: Sequence[tuple[Cells, NDArray[np.intp]]]) -> None: ...
    def by_level(self, levels: int, totals: _Floats) -> _Floats: ...
    def products(self, levels: int, threads: int) -> _Floats: ...
