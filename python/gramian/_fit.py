"""The result of a least-squares fit."""

from gramian import _core
from gramian._errors import ConditionWarning, RankWarning, listing, warn
from gramian._input import Schema
from gramian._statistics import Statistics


class Fit(Statistics):
    """A least-squares fit: small, immutable, and with no reference to its data."""

    __slots__ = ()

    def __repr__(self) -> str:
        equations = self._equations()
        rsquared = self._solution.rsquared(False)
        label = "R²" if self.centered else "uncentred R²"
        lines = [
            f"{text}  ({label} = {r:.6g})" for text, r in zip(equations[:8], rsquared, strict=False)
        ]
        if len(equations) > len(lines):
            lines.append(f"... ({len(equations) - len(lines)} more)")
        counts = f"{self.nobs:,} row{'s' * (self.nobs != 1)}"
        if self.n_dropped:
            counts += f", {self.n_dropped:,} dropped"
        if self._solution.ridge:
            counts += f", ridge {self._solution.ridge:g}"
        return f"Fit of {counts}:" + ("\n  " if len(lines) > 1 else " ") + "\n  ".join(lines)


def solve(
    moments: _core.Moments, schema: Schema, intercept: bool, ridge: float, frequency: bool
) -> Fit:
    """The fit of moments that were summed from data of this schema."""
    try:
        solution = _core.Solution(moments, intercept, ridge, frequency, schema.basis)
    except _core.BadValue as fault:
        raise schema.explain(fault) from None
    return present(solution, schema)


def present(solution: _core.Solution, schema: Schema) -> Fit:
    """Wrap a solution, and warn of anything doubtful in it."""
    if solution.doubtful:
        _warn_of_doubts(solution, schema)
    return Fit(solution, schema)


def _warn_of_doubts(solution: _core.Solution, schema: Schema) -> None:
    if solution.collinear:
        names, rows = schema.term_names, solution.moments.rows
        parameters = len(names) + solution.intercept
        cause = f", with {rows} rows for {parameters} parameters" if rows < parameters else ""
        warn(
            f"collinear or constant columns: {listing(names[j] for j in solution.collinear)} "
            f"(rank {solution.rank} of {parameters}{cause}). Their coefficients are the ones of "
            "least norm, and have no standard errors",
            RankWarning,
        )
    if solution.ill_conditioned:
        warn(
            "the centred, scaled columns have a condition number above 1e9: they are nearly "
            "collinear, and the coefficients may have fewer than 12 correct digits",
            ConditionWarning,
        )
