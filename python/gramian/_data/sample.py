"""Rows in memory, checked and ready for the core; and what any source of rows offers."""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

from gramian import _core
from gramian._base.types import Floats
from gramian._core import inference
from gramian._data.columns import Columns, Labels, check_aligned
from gramian._data.convert import as_columns
from gramian._data.keys import Keys, read_keys, ways_of

T = TypeVar("T")


class Source(Protocol):
    """Rows that can be visited a Sample at a time, as often as needed.

    Tasks and merges may be sent to other processes, so they and their results must pickle.
    """

    def reduce(self, task: Callable[["Sample"], T], merge: Callable[[T, T], T]) -> T:
        """Each sample's result, merged with its neighbours' in row order."""

    def collect(self, task: Callable[["Sample"], Floats]) -> Any:
        """Each sample's array, joined along the rows."""


class Sample:
    """X, and maybe y, weights and cluster keys, of equal length. It is a Source of one sample."""

    __slots__ = ("absorb", "basis", "clusters", "drop", "weights", "x", "y")

    def __init__(
        self,
        x: Columns,
        y: Columns | None,
        weights: Any,
        drop: bool,
        basis: _core.PowerBasis | None = None,
    ) -> None:
        self.x, self.y, self.drop, self.basis = x, y, drop, basis
        self.clusters: tuple[Keys, ...] = ()  # One for each way.
        self.absorb: Any = None  # The columns of its fixed effects, unread.
        self.weights = None if weights is None else _weight_column(weights)
        if y is not None and (y.rows != x.rows or y.index is not None):
            check_aligned("X", x, "y", y)
        if self.weights is not None:
            check_aligned("X", x, "weights", self.weights)
            if y is not None:
                check_aligned("y", y, "weights", self.weights)

    def set_clusters(self, keys: Any, threads: int = 0) -> None:
        """Give each row its clusters. A row without a key is missing, as one with a NaN is."""
        ways = ways_of(keys).items()
        self.clusters = tuple(read_keys(column, role, self, threads) for role, column in ways)
        for way in self.clusters:
            if way.first_missing >= 0:
                self.weights = _weight_column(inference.keyed_weights(self.data, way.coder))

    @property
    def data(self) -> _core.Data:
        y, weights = self.y and self.y.view, self.weights and self.weights.view
        return _core.Data(self.x.view, y, weights, self.drop, self.basis)

    def collect(self, task: Callable[["Sample"], T]) -> T:
        try:
            return task(self)
        except _core.BadValue as fault:
            raise explain(fault, self.x.labels, self.y and self.y.labels) from None

    def reduce(self, task: Callable[["Sample"], T], merge: Callable[[T, T], T]) -> T:
        return self.collect(task)


SampleReader: TypeAlias = Callable[[Any, Any, Any], Sample]  # Takes X, y and weights.


def explain(fault: _core.BadValue, x: Labels, y: Labels | None) -> ValueError:
    """The error to raise for a fault that the core found in these columns."""
    kind, role, column, row = fault.args
    labels = {"X": x, "y": y}.get(role)
    place = [f"row {row}"] if row >= 0 else []
    if labels is not None and (role == "X" or labels.width > 1 or labels.names):
        column = min(column, labels.width - 1)  # The powers of x count as x.
        place.append(f"column {column} ({labels.shown(role)[column]!r})")
    where = " at " + ", ".join(place) if place else ""
    return ValueError(
        {
            "missing": f"{role} has a missing value (NaN, NaT, null or masked){where}; "
            'pass missing="drop" to leave such rows out',
            "infinite": f"{role} has an infinite value{where}: infinity cannot be fitted",
            "negative": f"weights has a negative value{where}: weights must be at least 0",
            "magnitude": f"{role} has values too large or too small in magnitude{where}: "
            "with their weights and powers, rescale them to between 1e-100 and 1e100",
        }[kind]
    )


def _weight_column(weights: Any) -> Columns:
    columns = weights if isinstance(weights, Columns) else as_columns(weights, "weights", "second")
    if columns.labels.width != 1:
        raise ValueError(f"weights must be one column, but has shape {columns.shape}")
    if columns.labels.kinds is not None:
        raise TypeError(f"weights must be numbers, not {columns.labels.kind(0)}s")
    return columns
