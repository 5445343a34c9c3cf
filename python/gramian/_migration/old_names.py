"""The classes that the pickles of 0.3.0 name. This module stands for each of their modules."""

from typing import Any
from weakref import WeakKeyDictionary

from gramian._display.report import Report
from gramian._inference.diagnostics import Diagnostics
from gramian._models.fit import Fit
from gramian._models.many import Fits
from gramian._models.robust import RobustFit

__all__ = ["Diagnostics", "Fit", "Fits", "Report", "RobustFit"]

MODULES = """
    _core.cells _covariance _diagnostics _fit _level_middle _report
    _formula _formula.coding _formula.expression _formula.factor _formula.model _formula.schema
    _formula.scope _formula.values
    _input _input.columns _input.schema _many _many.fits _robust _robust.result
""".split()  # noqa: SIM905

# What was pickled for an instance of one of the core's classes.
CORE_FIELDS: WeakKeyDictionary[Any, tuple[Any, ...]] = WeakKeyDictionary()


class Inert:
    """Keeps what was pickled: a dict of fields by name, or else a sequence of them."""

    fields: Any

    def __new__(cls, *fields: Any) -> Any:
        instance = super().__new__(cls)
        instance.fields = fields  # Those of a named tuple.
        return instance

    def __setstate__(self, pickled: Any) -> None:
        has_slots = type(pickled) is tuple and pickled[0] is None
        self.fields = pickled[1] if has_slots else pickled


Labels = Schema = FormulaSchema = Reader = Layout = Levels = Level = Shape = Inert
Formula = Factor = Expression = Learner = Inert
Robust = LevelRobust = LevelMiddle = Cells = Outcome = Section = Inert


class Module(Inert): ...


class Lines(Inert): ...


class Pairs(Inert): ...


class Table(Inert): ...
