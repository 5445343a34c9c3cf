"""The whitenings of a fit's second passes, which it keeps: a wide one costs more than many rows."""

from gramian._core.inference import Whitening
from gramian._inference.statistics import Statistics


def whole_whitening(fit: Statistics) -> Whitening:
    """For data that has every column. Its coordinates are those of a robust covariance's middle."""
    omitted = fit._robust and fit._robust.omitted
    return fit._keep("whitening", Whitening, fit._solution, omitted, True)


def level_whitening(fit: Statistics) -> Whitening | None:
    """For the schema's sources `by_level`, if they omit dummies and that costs no digits."""
    return fit._keep("whitening by level", _level_whitening, fit)


def _level_whitening(fit: Statistics) -> Whitening | None:
    if (omitted := fit._schema.omitted) is None:
        return None
    whitening = Whitening(fit._solution, omitted)
    return None if whitening.careful else whitening
