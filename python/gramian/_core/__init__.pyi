from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Source: TypeAlias = View | NDArray[Any]

MAX_COLUMNS: int

class BadValue(ValueError):
    args: tuple[str, str, int, int]

class View:
    rows: int
    width: int
    def __init__(self, values: NDArray[Any], mask: NDArray[np.bool_] | None = None) -> None: ...
    @staticmethod
    def from_arrow(source: object) -> tuple[View, str]: ...
    @staticmethod
    def join(parts: list[_Source]) -> View: ...
    def is_blank(self, column: int) -> bool: ...
    def scaled(self, numerator: float, denominator: float) -> View: ...

class PowerBasis:
    degree: int

class Data:
    rows: int
    def __init__(
        self,
        x: _Source,
        y: _Source | None,
        weights: _Source | None,
        drop_missing: bool,
        basis: PowerBasis | None,
    ) -> None: ...
    def choose_basis(self, degree: int, threads: int) -> PowerBasis: ...

class Moments:
    terms: int
    targets: int
    rows: int
    dropped: int
    weight: float
    log_weight: float
    careful: bool
    def __init__(self, data: Data, threads: int) -> None: ...
    def __add__(self, other: Moments) -> Moments: ...
    def mean(self) -> _Floats: ...
    def cross(self) -> _Floats: ...
    def select(self, terms: Sequence[int]) -> Moments: ...
    def transform(self, map: _Floats) -> Moments: ...
    def in_plain_powers(self, basis: PowerBasis) -> Moments: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def from_state(state: dict[str, Any]) -> Moments: ...

class Predictor:
    def evaluate(self, data: Data, threads: int) -> _Floats: ...

class Solution:
    moments: Moments
    intercept: bool
    ridge: float
    frequency: bool
    basis: PowerBasis | None
    predictor: Predictor
    centred: bool
    rank: int
    ill_conditioned: bool
    collinear: list[int]
    doubtful: bool
    nobs: float
    df_resid: float
    def __init__(
        self,
        moments: Moments,
        intercept: bool,
        ridge: float,
        frequency: bool,
        basis: PowerBasis | None,
        nobs: float | None = None,
    ) -> None: ...
    def params(self, flat: bool) -> _Floats: ...
    def bse(self, flat: bool) -> _Floats: ...
    def ssr(self, flat: bool) -> Any: ...
    def tss(self, flat: bool) -> Any: ...
    def ess(self, flat: bool) -> Any: ...
    def centered_tss(self, flat: bool) -> Any: ...
    def scale(self, flat: bool) -> Any: ...
    def rsquared(self, flat: bool) -> Any: ...
    def covariance_root(self) -> _Floats: ...

def fit(
    x: _Source,
    y: _Source | None,
    weights: _Source | None,
    drop_missing: bool,
    intercept: bool,
    ridge: float,
    frequency: bool,
    threads: int,
) -> Solution: ...
def read_once(arrays: Sequence[NDArray[Any]], threads: int = 0) -> float: ...
def limit_threads(most: int) -> int: ...
def simd_targets() -> list[str]: ...
def simd_target() -> str: ...
def set_simd_target(name: str) -> None: ...
