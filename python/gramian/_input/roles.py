"""The parts that a call's columns play."""

from typing import Any, NamedTuple


class Roles(NamedTuple):
    """The caller's values for each part, unread. None stands for a part that was not given."""

    terms: Any
    targets: Any = None
    weights: Any = None
    keys: Any = None  # Of clusters or groups.


# What messages call each part.
ROLE_NAMES = Roles("X", "y", "weights", "cluster")
