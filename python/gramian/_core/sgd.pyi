from collections.abc import MutableSequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian._core import Data, Predictor

class Diverged(ValueError): ...

class Csr:
    def __init__(
        self, columns: int, starts: NDArray[Any], indices: NDArray[Any], values: NDArray[Any], /
    ) -> None: ...

class Settings:
    def __init__(
        self,
        intercept: bool,
        ridge: float,
        row_ridge: float,
        shuffle: bool,
        seed: int,
        batch: int,
        learning_rate: float,
        epochs: int,
        tolerance: float,
        /,
    ) -> None: ...

class Patch: ...

class Model:
    rows: int
    dropped: int
    def __init__(self, terms: int, /) -> None: ...
    def predictor(self) -> Predictor: ...
    def parameters(self) -> NDArray[np.float64]: ...
    def constant_columns(self, with_zeros: bool, /) -> list[int]: ...
    def apply(
        self, patch: Patch, settings: Settings, history: MutableSequence[float], /
    ) -> None: ...
    def moved_to(self, intercept: float, coef: NDArray[np.float64], /) -> Model: ...
    def state(self) -> dict[str, Any]: ...
    @staticmethod
    def from_state(state: dict[str, Any], /) -> Model: ...

def learn(
    before: Model | None,
    afresh: bool,
    data: Data,
    x: Csr | None,
    settings: Settings,
    threads: int,
    /,
) -> tuple[Model | Patch, list[float], bool]: ...
def evaluate(
    model: Model | Predictor, data: Data, x: Csr, threads: int, /
) -> NDArray[np.float64]: ...
