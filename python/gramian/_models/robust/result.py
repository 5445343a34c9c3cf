"""The result of a robust fit."""

from typing import Any

from gramian._base.options import check_threads
from gramian._display import robust as display
from gramian._display.report import Report
from gramian._display.summary import as_frame
from gramian._inference.robust_figures import Method, Outcome, RobustFigures

__all__ = ["Method", "Outcome", "RobustFit"]  # Stored fits look for Outcome here.


class RobustFit(RobustFigures):
    """A robust fit. It holds a weight and a flag for each row, but no reference to the data."""

    __slots__ = ()

    def summary(self, *, alpha: float = 0.05) -> Report:
        """The regression table, to print or to show in a notebook."""
        return display.summarise(self, alpha)

    def to_frame(self, alpha: float = 0.05) -> Any:
        """The summary's table of terms, as a pandas DataFrame."""
        return as_frame(self, alpha)

    def plot(
        self,
        X: Any,
        y: Any = None,
        *,
        weights: Any = None,
        ax: Any = None,
        target: int | str = 0,
        threads: int | None = None,
    ) -> Any:
        """Draw the data that was fitted, with its outliers marked, the fit, and the ordinary one.

        With several predictors the target is drawn against its fitted values. The keywords are
        those of `Fit.plot`.
        """
        return display.plot(self, X, y, weights, ax, target, check_threads(threads))

    def __repr__(self) -> str:
        counts = f"{self.nobs:,} rows, {self.n_outliers:,} outlier{'s' * (self.n_outliers != 1)}"
        lines = self._equations()
        if len(lines) > 8:
            lines[8:] = [f"... ({len(lines) - 8} more)"]
        head = f"RobustFit ({self.method}) of {counts}, scale {self.scale:.6g}:"
        return ("\n  " if len(lines) > 1 else " ").join([head, *lines])
