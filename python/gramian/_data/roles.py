"""The parts that a call's columns play."""

from typing import Any, NamedTuple


class Roles(NamedTuple):
    """The caller's values for each part, unread. None stands for a part that was not given.

    `terms` may be a formula. The other parts may then be the names of columns in its data.
    """

    terms: Any
    targets: Any = None
    weights: Any = None
    clusters: Any = None
    groups: Any = None


# The argument that each part is passed as.
ROLE_NAMES = Roles("X", "y", "weights", "cluster", "by")
