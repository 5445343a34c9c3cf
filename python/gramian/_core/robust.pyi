from collections.abc import Mapping
from typing import Any, ClassVar

from gramian._core import Data, Solution

class Method:
    __members__: ClassVar[Mapping[str, Method]]

def fit(
    data: Data,
    method: Method,
    intercept: bool,
    degree: int,
    threshold: float,
    h: int,
    seed: int,
    threads: int,
) -> tuple[Solution, dict[str, Any]]: ...
