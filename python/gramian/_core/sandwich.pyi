from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, _Floats
from gramian._core.inference import Whitening
from gramian._core.keys import Coder

class Sandwich:
    whitened: bool
    def __init__(
        self,
        whitening: Whitening,
        data: Data,
        kind: str,
        lags: int,
        coordinates: str,
        coder: Coder | None,
        groups: NDArray[np.int32] | None,
        probed: bool,
        threads: int,
    ) -> None: ...
    def __add__(self, other: Sandwich) -> Sandwich: ...
    @staticmethod
    def joined(
        parts: Sequence[Sandwich], places: Sequence[NDArray[np.int32]], count: int
    ) -> Sandwich: ...
    def counted(self) -> NDArray[np.bool_]: ...  # For each place, whether it has a row that counts.
    def lagged(self, steps: NDArray[np.int64], lags: int) -> list[_Floats]: ...
    def has_blind(self, threads: int) -> bool: ...
    def add_blind(self, grams: Sandwich, threads: int) -> None: ...
    # The covariance, whether it has lost digits, and the Doubt of inference/blind.hpp.
    def finish(
        self, whitening: Whitening, in_parameters: Sandwich | None, threads: int
    ) -> tuple[dict[str, Any], bool, dict[str, Any]]: ...

class RowForms:
    def __init__(self, covariance: dict[str, Any], whitening: Whitening, threads: int) -> None: ...

def covariance_matrices(
    covariance: dict[str, Any], by_level: Whitening | None
) -> list[_Floats]: ...
def jackknife_bytes(whitening: Whitening, clusters: int) -> float: ...
def suits_levels(whitening: Whitening, lags: int) -> bool: ...
def wald_statistics(covariance: dict[str, Any], whitening: Whitening) -> _Floats: ...
def whole_middles(
    covariance: dict[str, Any], whitening: Whitening, target: int
) -> list[_Floats]: ...
