"""A progress bar on a terminal's standard error, which appears only once the work proves long."""

import sys
import time
from typing import Any, Self

from gramian._base.errors import require

_DELAY = 0.5


class Progress:
    def __init__(self, wanted: bool) -> None:
        self._shown = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._start, self._rows = time.monotonic(), 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def advance(self, rows: int, fraction: float | None) -> None:
        """`fraction` is all that is done so far, or None if the end is not known."""
        self._rows += rows
        if not self._shown or time.monotonic() - self._start < _DELAY:
            return
        if self._bar is None:
            console = require("rich.console", "tables").Console(stderr=True)
            self._bar = require("rich.progress", "tables").Progress(
                console=console, transient=True, redirect_stdout=False
            )
            self._task = self._bar.add_task("", total=None if fraction is None else 1)
            self._bar.start()
        counted = f"{self._rows:,} rows" if self._rows else "Reading"
        self._bar.update(self._task, completed=fraction or 0, description=counted)
