"""The frames of a fit's second passes, which it keeps: a wide one costs more than many rows."""

from gramian._core.inference import Frame
from gramian._statistics import Statistics


def whole_frame(fit: Statistics) -> Frame:
    """For data that has every column. Its coordinates are those of a robust covariance's middle."""
    return fit._keep("frame", Frame, fit._solution, fit._robust and fit._robust.omitted, True)


def level_frame(fit: Statistics) -> Frame | None:
    """For the schema's sources `by_level`, if they omit dummies and that costs no digits."""
    return fit._keep("frame by level", _level_frame, fit)


def _level_frame(fit: Statistics) -> Frame | None:
    if (omitted := fit._schema.omitted) is None:
        return None
    frame = Frame(fit._solution, omitted)
    return None if frame.careful else frame
