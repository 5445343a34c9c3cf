from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, _Floats
from gramian._core.keys import Coder

# intercept, ridge, frequency, stats, min_rows
_Options: TypeAlias = tuple[bool, float, bool, bool, int]
# For each category, the fields of DummyTerms.
_Categories: TypeAlias = list[tuple[NDArray[np.int32], list[int], list[bool]]]
# params, bse, rsquared, nobs, ok, the number of ill-conditioned fits
_Arrays: TypeAlias = tuple[
    _Floats, _Floats | None, _Floats | None, NDArray[Any] | None, NDArray[np.bool_], int
]

def rolling(
    data: Data,
    window: int,
    first_wanted: int,
    options: _Options,
    categories: _Categories,
    threads: int,
) -> _Arrays: ...
def groups(
    data: Data, keys: Coder, options: _Options, categories: _Categories, threads: int
) -> _Arrays: ...
