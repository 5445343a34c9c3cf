from typing import Any

from numpy.typing import NDArray

from gramian._core import View, _Source

def slice(source: _Source, begin: int, end: int) -> View: ...
def floats(source: _Source) -> NDArray[Any]: ...
