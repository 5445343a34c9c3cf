"""Opens the pickles of 0.3.0, which name private classes and hold their fields.

A model's old name stands for its public class. Every other old name stands for an inert class
that only keeps its fields, and `models` turns those into plain state of version 3.
"""

import sys
from typing import Any

from gramian import _core
from gramian._migration import old_names
from gramian._migration.models import UPGRADES
from gramian._storage.stored import Stored


def install() -> None:
    for name in old_names.MODULES:
        sys.modules[f"gramian.{name}"] = old_names
    _divert_models()
    for core_class in (_core.PowerBasis, _core.Predictor, _core.Solution):
        _divert_core_class(core_class)


def _divert_models() -> None:
    present = Stored.__setstate__

    def __setstate__(model: Stored, pickled: Any) -> None:
        if type(pickled) is tuple and type(pickled[0]) is int:  # It starts with its version.
            present(model, pickled)
        else:
            model._restore(UPGRADES[model._KIND](pickled))

    Stored.__setstate__ = __setstate__  # type: ignore[assignment,method-assign]


def _divert_core_class(core_class: Any) -> None:
    """These names are still in use. Given an old tuple, an instance is left unconstructed."""
    present = core_class.__setstate__

    def __setstate__(instance: Any, pickled: Any) -> None:
        if type(pickled) is tuple:
            old_names.CORE_FIELDS[instance] = pickled
        else:
            present(instance, pickled)

    core_class.__setstate__ = __setstate__
