"""Type names that the whole package shares."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
# A float if y had one dimension, else an array with an entry for each target.
PerTarget: TypeAlias = Any
Missing: TypeAlias = Literal["raise", "drop"]
WeightKind: TypeAlias = Literal["precision", "frequency"]
