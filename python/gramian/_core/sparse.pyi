from typing import Any

from numpy.typing import NDArray

from gramian._core import Data
from gramian._core.streams import Summary

def summary(
    columns: int,
    starts: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    rest: Data,
    threads: int,
) -> Summary | None: ...
