from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Moments, Predictor
from gramian._core.sparse import Csr

class Diverged(ValueError): ...

class Settings:
    def __init__(
        self,
        *,
        intercept: bool,
        ridge: float,
        row_ridge: float,
        shuffle: bool,
        seed: int,
        batch: int,
        learning_rate: float,
        epochs: int,
        tolerance: float,
    ) -> None: ...

class Patch:
    losses: list[float]
    is_determined: bool
    converged: bool

class Ledger:
    rows: int
    dropped: int
    moments: Moments | None
    def __init__(self, terms: int, /) -> None: ...
    @property
    def holds_rows(self) -> bool: ...
    def prepare(
        self, data: Data, x: Csr | None, settings: Settings, afresh: bool, threads: int, /
    ) -> Patch: ...
    def make_room(self, patch: Patch, /) -> None: ...
    def apply(self, patch: Patch, /) -> None: ...
    def moved_to(self, intercept: float, coef: NDArray[np.float64], /) -> Ledger: ...
    def predictor(self) -> Predictor: ...
    def evaluate(self, rest: Data, x: Csr, threads: int, /) -> NDArray[np.float64]: ...
    def parameters(self) -> NDArray[np.float64]: ...
    def constant_columns(self, with_zeros: bool, /) -> list[int]: ...
    def state(self, with_window: bool, /) -> dict[str, Any]: ...
    @staticmethod
    def from_state(state: dict[str, Any], moments: Moments | None, /) -> Ledger: ...
