from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, _Floats
from gramian._core.keys import Coder

_Codes: TypeAlias = NDArray[np.int32]
# intercept, ridge, frequency, stats, min_rows
_Options: TypeAlias = tuple[bool, float, bool, bool, int]
# The fields of WindowRule.
_Rule: TypeAlias = tuple[int, int, int, float, bool]
# For each category, the fields of DummyTerms.
_Categories: TypeAlias = list[tuple[_Codes, list[int], list[bool]]]
# params, bse, rsquared, nobs, ok, baselines, remainders, as in FitArrays; and the number of
# ill-conditioned fits
_Arrays: TypeAlias = tuple[
    _Floats,
    _Floats | None,
    _Floats | None,
    NDArray[Any] | None,
    NDArray[np.bool_],
    _Codes,
    _Floats | None,
    int,
]

def rolling(
    data: Data,
    rule: _Rule,
    groups: _Codes | None,
    count: int,
    times: NDArray[np.int64] | None,
    options: _Options,
    categories: _Categories,
    threads: int,
) -> _Arrays: ...
def groups(
    data: Data, keys: Coder, options: _Options, categories: _Categories, threads: int
) -> _Arrays: ...
def record(data: Data, keys: Coder, categories: _Categories, threads: int) -> _Floats: ...
def merge(more: _Floats, places: _Codes, total: _Floats, terms: int, categories: int) -> None: ...
def solve(
    records: _Floats,
    terms: int,
    options: _Options,
    weighted: bool,
    categories: _Categories,
    threads: int,
) -> _Arrays: ...
def earlier_rows(
    rows: int, groups: _Codes | None, count: int, lag: int, threads: int
) -> NDArray[np.int64]: ...
def predict(
    data: Data,
    params: _Floats,
    ok: NDArray[np.bool_],
    baselines: _Codes,
    remainders: _Floats | None,
    categories: _Categories,
    fits: NDArray[np.int64],
    threads: int,
) -> _Floats: ...
