"""The parts that a call's columns play."""

from typing import Any, NamedTuple


class Ways(dict[str, Any]):
    """The columns of keys that a covariance reads, under the names that messages give them."""


class Instrumented(NamedTuple):
    """Sets of columns that are read side by side."""

    exogenous: Any  # None for none.
    endog: Any
    instruments: Any


class Roles(NamedTuple):
    """The caller's values for each part, unread. None stands for a part that was not given.

    `terms` may be a formula. The other parts may then be the names of columns in its data.
    """

    terms: Any
    targets: Any = None
    weights: Any = None
    clusters: Any = None
    groups: Any = None
    panel: Any = None
    time: Any = None
    endog: Any = None
    instruments: Any = None
    absorb: Any = None
    on: Any = None  # The times that windows are measured on.

    @property
    def design(self) -> Any:
        """The terms, with the endogenous ones and the instruments if there are any."""
        if self.endog is None and self.instruments is None:
            return self.terms
        if self.endog is None or self.instruments is None:
            raise ValueError("endog= and instruments= go together, but only one was given")
        return Instrumented(self.terms, self.endog, self.instruments)

    @property
    def error_keys(self) -> Any:
        """What tells which rows' errors may be correlated: clusters, or a panel and a time."""
        if self.time is None:
            return self.clusters
        return Ways({} if self.panel is None else {"panel": self.panel}, time=self.time)


# The argument that each part is passed as.
ROLE_NAMES = Roles(
    "X", "y", "weights", "cluster", "by", "panel", "time", "endog", "instruments", "absorb", "on"
)
