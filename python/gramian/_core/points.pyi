from collections.abc import Sequence

from gramian._core import Data, Predictor, _Floats

class Points:
    def __init__(
        self,
        data: Data,
        predictor: Predictor,
        target: int,
        across: str,
        up: str,
        frequency: bool,
        threads: int,
    ) -> None: ...
    def survey(self) -> tuple[int, Sequence[float]]: ...
    def count(self, box: Sequence[float], rows: int, columns: int) -> _Floats: ...
    def list(self) -> _Floats: ...
