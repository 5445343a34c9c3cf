from collections.abc import Sequence

from gramian._core import Data, Predictor, View, _Floats

def from_origin(origin: tuple[float, float], steps: _Floats) -> View: ...

class Points:
    def __init__(
        self,
        data: Data,
        predictor: Predictor,
        target: int,
        across: tuple[str, tuple[float, float]],
        up: tuple[str, tuple[float, float]],
        frequency: bool,
        threads: int,
    ) -> None: ...
    def survey(self) -> tuple[int, Sequence[float]]: ...
    def count(self, box: Sequence[float], rows: int, columns: int) -> _Floats: ...
    def list(self) -> _Floats: ...
