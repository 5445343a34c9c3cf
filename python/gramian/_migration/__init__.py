"""Opens the pickles of 0.3.0, which name modules that have since moved."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "_covariance": "_migration.covariance",
    "_diagnostics": "_inference.diagnostics",
    "_fit": "_models.fit",
    "_formula": "_formulas",
    "_input": "_data",
    "_level_middle": "_migration.covariance",
    "_many": "_models.many",
    "_report": "_display.report",
    "_robust": "_models.robust",
    "_sgd": "_models.sgd",
    "_streams": "_models.streams",
}


def _present_name(name: str) -> str | None:
    package, _, path = name.partition(".")
    head, dot, rest = path.partition(".")
    return f"gramian.{_MOVED[head]}{dot}{rest}" if package == "gramian" and head in _MOVED else None


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if _present_name(name) else None

    def exec_module(self, module: ModuleType) -> None:
        present = vars(import_module(str(_present_name(module.__name__))))
        vars(module).update({key: value for key, value in present.items() if key[:2] != "__"})


def install() -> None:
    sys.meta_path.insert(0, _OldModules())
