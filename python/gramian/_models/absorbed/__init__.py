"""Fixed effects, absorbed: a sum for each level takes the place of a column."""

from gramian._models.absorbed.model import CompactAbsorbedFit
from gramian._models.absorbed.result import AbsorbedFit

__all__ = ["AbsorbedFit", "CompactAbsorbedFit"]
