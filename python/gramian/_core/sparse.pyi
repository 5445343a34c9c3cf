from typing import Any

from numpy.typing import NDArray

from gramian._core import Data, Moments

def moments(
    columns: int,
    starts: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    rest: Data,
    threads: int,
) -> Moments | None: ...
