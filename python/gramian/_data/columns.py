"""Views of the caller's columns, and what is remembered of them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from gramian import _core


@lru_cache(maxsize=4)
def _numbered(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}{j + 1}" for j in range(count))


@dataclass(frozen=True, slots=True)
class Labels:
    """All that a model keeps of a set of columns."""

    width: int
    flat: bool  # They came with one dimension.
    names: tuple[str, ...] | None = None
    # For each column "datetime", "duration" or "number"; None if all are numbers.
    kinds: tuple[str, ...] | None = None

    def shown(self, role: str) -> tuple[str, ...]:
        """The names, or those that stand in: x1, x2, ...; y alone, or y1, y2, ...."""
        if self.names is not None:
            return self.names
        if role != "X" and self.width == 1:
            return (role,)
        return _numbered(role.lower(), self.width)

    def first(self, count: int) -> "Labels":
        kinds = self.kinds[:count] if self.kinds and set(self.kinds[:count]) - {"number"} else None
        return Labels(count, False, self.names and self.names[:count], kinds)

    def kind(self, column: int) -> str:
        return "number" if self.kinds is None else self.kinds[column]


@final
@dataclass(slots=True)
class Columns:
    view: _core.View | NDArray[Any]
    rows: int
    labels: Labels
    index: Any = None  # Of a pandas object.

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows,) if self.labels.flat else (self.rows, self.labels.width)


def side_by_side(parts: list[Columns], rows: int, names: tuple[str, ...] | None) -> Columns:
    """One set of columns from single ones."""
    kinds = tuple(part.labels.kind(0) for part in parts)
    labels = Labels(len(parts), False, names, None if set(kinds) <= {"number"} else kinds)
    if not parts:
        return Columns(_core.View(np.empty((rows, 0))), rows, labels)
    return Columns(_core.View.join([part.view for part in parts]), rows, labels)


def check_aligned(role: str, columns: Columns, other_role: str, other: Columns) -> None:
    if columns.rows != other.rows:
        hint = (
            "; is X transposed?" if role == "X" and columns.labels.width == other.rows > 1 else ""
        )
        raise ValueError(
            f"the lengths differ: {role} has shape {columns.shape}, "
            f"and {other_role} has shape {other.shape}{hint}"
        )
    if columns.index is None or other.index is None or columns.index.equals(other.index):
        return
    raise ValueError(
        f"the indexes of {role} and {other_role} differ: align them, "
        "or pass NumPy arrays to pair the rows by position"
    )
