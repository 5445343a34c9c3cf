from typing import Any

from gramian._core import Moments

class TwoStage:
    endogenous_rank: int
    instrument_rank: int
    fitted_rank: int
    def __init__(
        self, moments: Moments, endogenous: int, instruments: int, intercept: bool, threads: int
    ) -> None: ...
    def first_stage(self) -> Moments: ...
    def second_stage(self) -> tuple[Moments, dict[str, Any]]: ...  # And the Recast.
    def tests(self) -> dict[str, Any]: ...  # The StageTests of instruments/two_stage.hpp.
