"""Small tables wait, and are summed together: each sum with levels has a large fixed cost.

An update that fails must fail at once. So only rows that cannot fail may wait: those whose levels
are known already, and whose numbers are of ordinary size.
"""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gramian._data import Frame
from gramian._data.libraries import is_instance
from gramian._data.series import bare
from gramian._files.streamed import as_arrow
from gramian._formulas.cell_sums import sum_frame
from gramian._formulas.values import CATEGORY, NUMBER
from gramian._models.streams.formula_sums import FormulaSums

_FEW_ROWS = 1 << 14
_MOST_VALUES = 1 << 20
_MOST_CELLS = 5000
_MOST_FACTORS = 4  # Of a product, which then stays within what the core takes.
_SMALLEST, _LARGEST = 1e-20, 1e15  # A double holds every integer up to there.


class WaitingRows:
    """Copies of rows that come after those of `total`."""

    def __init__(self, total: FormulaSums) -> None:
        self.total, self.rows = total, 0
        reader, sums = total.reader, total.sums
        factors, shapes = reader.formula.factors, sums.shapes
        self._numbers = [x.columns[0] for f, x in enumerate(factors) if shapes[f] == NUMBER]
        self._numbers += filter(None, [reader.weights])
        self._levels = {factors[f].columns[0]: list(keys) for f, keys in sums.levels.items()}
        terms = reader.formula.terms + reader.formula.targets
        cells = sum(math.prod(len(sums.levels.get(f, "1")) for f in term) for term in terms)
        self.wanted = reader.wanted
        self.is_open = (
            sums.moments.rows > 0
            and not reader.formula.effect_terms
            and all(x.is_column and shapes[f] in (NUMBER, CATEGORY) for f, x in enumerate(factors))
            and sorted([*self._numbers, *self._levels]) == sorted(self.wanted.columns)
            and max(map(len, terms)) <= _MOST_FACTORS
            and cells <= _MOST_CELLS
        )
        self._types: list[Any] = []  # The core judges rank by the rounding of each column's type.
        self._known: list[pa.Array | None] = []
        self._pieces: list[tuple[NDArray[Any], list[pa.Array]]] = []

    @property
    def is_full(self) -> bool:
        return self.rows * len(self.wanted.columns) >= _MOST_VALUES

    def take(self, frame: Frame) -> bool:
        """False, with nothing done, unless these rows may wait."""
        if not 0 < frame.rows <= _FEW_ROWS:
            return False
        numbers = [_as_numbers(frame.columns[name]) for name in self._numbers]
        try:
            labels = [pa.concat_arrays(as_arrow(frame.columns[x]).chunks) for x in self._levels]
        except (pa.ArrowException, OverflowError):
            return False
        types = [getattr(x, "dtype", None) for x in numbers] + [x.type for x in labels]
        if any(x is None for x in numbers) or (self._pieces and types != self._types):
            return False
        if not self._pieces:
            self._types, self._known = types, list(map(_known, labels, self._levels.values()))
        matrix = np.array(numbers, np.float64)
        if not (self._are_ordinary(matrix) and all(map(self._are_known, labels, self._known))):
            return False
        self._pieces.append((matrix, labels))
        self.rows += frame.rows
        return True

    def _are_ordinary(self, matrix: NDArray[Any]) -> bool:
        reader, sizes = self.total.reader, np.abs(matrix)
        largest = np.fmax.reduce(sizes, None) if reader.drop else sizes.max()
        has_tiny = np.count_nonzero(sizes < _SMALLEST) > np.count_nonzero(sizes == 0)
        has_negative_weight = reader.weights is not None and (matrix[-1] < 0).any()
        return bool(largest <= _LARGEST) and not has_tiny and not has_negative_weight

    def _are_known(self, labels: pa.Array, known: pa.Array | None) -> bool:
        if known is None or (labels.null_count and not self.total.reader.drop):
            return False
        return bool(pc.is_in(labels, known).false_count == labels.null_count)

    def summed(self, threads: int) -> FormulaSums:
        """The total, with the rows that wait."""
        if not self._pieces:
            return self.total
        matrices, labels = zip(*self._pieces, strict=True)
        numbers = map(np.asarray, np.concatenate(matrices, axis=1), self._types)
        values = [*numbers, *map(pa.chunked_array, zip(*labels, strict=True))]
        columns = dict(zip([*self._numbers, *self._levels], values, strict=True))
        reader, frame = self.total.reader, Frame(columns, len(values[0]), str)
        sums = sum_frame(reader.knowing(self.total.sums.shapes), threads, frame)
        return self.total.merged(FormulaSums(reader, sums))


def _as_numbers(column: Any) -> NDArray[Any] | None:
    if is_instance(column, "pyarrow", "ChunkedArray") or is_instance(column, "polars", "Series"):
        column = np.asarray(column)
    is_plain = type(column := bare(column)) is np.ndarray and column.dtype.kind in "fiub"
    return column if is_plain and column.itemsize <= 8 else None


def _known(labels: pa.Array, keys: list[str]) -> pa.Array | None:
    """The levels as values that these labels could have, if they are text or integers."""
    dtype = labels.type.value_type if pa.types.is_dictionary(labels.type) else labels.type
    if pa.types.is_signed_integer(dtype):
        return pa.array([int(x) for x in keys if re.fullmatch(r"0|-?[1-9]\d{0,17}", x)], pa.int64())
    return pa.array(keys, dtype) if dtype in (pa.string(), pa.large_string()) else None
