"""The axes of a plot: their labels and units, and their origins where 0 would hide the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Context
from fractions import Fraction
from typing import Any

import numpy as np

from gramian._base.errors import require
from gramian._base.text import printable
from gramian._data import Labels, Schema
from gramian._data.times import TIME_UNITS
from gramian._display.report import wrap

# Names are drawn as they are, whatever dollar signs and backslashes they hold.
PLAIN = {"parse_math": False, "usetex": False}

# In a range this narrow beside its values, doubles give fewer than 1e5 places.
_NARROW = 1e-11


@dataclass(frozen=True, slots=True)
class Scale:
    """An axis for one column."""

    name: str
    kind: str
    time_unit: str
    origin: Fraction = Fraction(0)

    @staticmethod
    def of(schema: Schema, labels: Labels, column: int, name: str) -> "Scale":
        return Scale(name, labels.kind(column), schema.time_unit)

    @property
    def dates(self) -> bool:
        return self.kind == "datetime" and not self.origin

    @property
    def unit(self) -> float:
        """Matplotlib counts dates in days."""
        return TIME_UNITS[self.time_unit] / TIME_UNITS["day"] if self.dates else 1.0

    @property
    def _seconds(self) -> Fraction:
        return Fraction(TIME_UNITS[self.time_unit], TIME_UNITS["second"])

    def about(self, ends: Sequence[float], least_span: float = 0) -> "Scale":
        """With a round origin near these ends, if they are too close for their size."""
        low, span = ends[0], max(ends[1] - ends[0], least_span)
        if not span < _NARROW * abs(low) < math.inf:
            return self
        unit = self._seconds if self.kind == "datetime" else Fraction(1)
        digits = math.floor(math.log10(max(span, 1e-14 * abs(low))) + math.log10(unit))
        return replace(self, origin=round(Fraction(low) * unit, -digits) / unit)

    @property
    def label(self) -> str:
        if self.kind == "datetime":
            since = f" ({self.time_unit}s since {_date(self.origin * self._seconds)})"
            return self.name + since * bool(self.origin)
        label = self.name if self.kind == "number" else f"{self.name} ({self.time_unit}s)"
        sign = "-" if self.origin > 0 else "+"
        return f"{label} {sign} {_digits(abs(self.origin)):g}" if self.origin else label

    def apply(self, axis: Any) -> None:
        axis.set_label_text("\n".join(wrap(printable(self.label), width=50)), **PLAIN)
        if self.dates:
            dates = require("matplotlib.dates", "plot")
            axis.axis_date()
            axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=7))
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))


def _digits(number: Fraction) -> Any:
    return Context(prec=20).divide(number.numerator, number.denominator)


def _date(seconds: Fraction) -> str:
    whole, part = divmod(seconds, 1)
    return str(np.datetime64(whole, "s")) + f"{_digits(part):f}"[1:]
