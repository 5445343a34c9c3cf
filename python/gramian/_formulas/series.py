"""The Series that code is given. Importing this module imports pandas."""

from typing import Any

import numpy as np
import pandas as pd

from gramian._formulas.arithmetic import as_cells


class FormulaSeries(pd.Series):  # type: ignore[misc]
    """Its whole numbers are integers when they become text, or go to a function one by one."""

    @property
    def _constructor(self) -> type["FormulaSeries"]:  # pandas documents this for subclasses.
        return FormulaSeries

    def astype(self, dtype: Any, *arguments: Any, **keywords: Any) -> Any:
        as_labels = pd.api.types.is_string_dtype(dtype) or str(dtype) == "category"
        source: Any = self._cells() if as_labels else super()
        return source.astype(dtype, *arguments, **keywords)

    def map(self, *arguments: Any, **keywords: Any) -> Any:
        given = [*arguments, *keywords.values()]  # The function's keyword differs among versions.
        source: Any = self._cells() if any(map(_takes_cells, given)) else super()
        return source.map(*arguments, **keywords)

    def apply(self, func: Any, *arguments: Any, **keywords: Any) -> Any:
        source: Any = self._cells() if _takes_cells(func) else super()
        return source.apply(func, *arguments, **keywords)

    def _cells(self) -> Any:
        """What has pandas' own methods, for the same values."""
        if not (isinstance(self.dtype, np.dtype) and self.dtype.kind == "f" and len(self)):
            return super()
        return super(FormulaSeries, FormulaSeries(as_cells(self), self.index, object))


def _takes_cells(function: Any) -> bool:
    return callable(function) and not isinstance(function, np.ufunc)
