"""What `fit` and `merge` print, and the files that they write."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from gramian._base.atomic import atomic_write
from gramian._base.errors import listing, require
from gramian._base.text import count, json_safe, number, printable
from gramian._data import Table
from gramian._display.report import pad, text_width
from gramian._models.fit import Fit, summary_of
from gramian._models.fit_options import FitOptions
from gramian._models.formula_problem import FormulaProblem
from gramian._models.streams.formula_accumulator import FormulaAccumulator
from gramian._storage.container import Container

Draw: TypeAlias = Callable[[Any, Table | None], None]

_OF_GROUPS = ("params", "bse", "rsquared", "nobs", "ok")
_OF_ROBUST = (
    *("params", "bse", "scale", "threshold", "converged"),
    *("nobs", "n_dropped", "n_outliers", "df_resid"),
)


def open_all(
    files: ExitStack, paths: Sequence[Path | None], inputs: Sequence[str | Path]
) -> list[BinaryIO | None]:
    """Opened before the work, so that a bad path costs nothing, and put in place after it."""
    taken = {Path(path).resolve() for path in inputs}
    for path in filter(None, paths):
        if path.resolve() in taken:
            raise ValueError(f"{path} is an input or another output, and would be overwritten")
        taken.add(path.resolve())
    return [files.enter_context(atomic_write(path)) if path else None for path in paths]


def plotter(path: Path | None, file: BinaryIO | None) -> Draw:
    if path is None:
        return lambda model, table: None
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    kind, kinds = path.suffix[1:].lower(), figure.canvas.get_supported_filetypes()
    if kind not in kinds:
        raise ValueError(f"the name of a plot must end in one of {listing(kinds, 20)}: {path}")

    def draw(model: Any, table: Table | None) -> None:
        if table is None:  # A path of penalties.
            figure.set_size_inches(9, 4)
            model.plot(ax=figure.subplots(1, 2))
        else:
            model.plot(table, ax=figure.subplots())
        figure.savefig(file, format=kind, dpi=150)

    return draw


def of_fit(fit: Fit, formula: str, table: Table | None, threads: int | None, as_json: bool) -> str:
    """With the residual tests, if the rows can be read again."""
    tests = fit.diagnostics(table, threads=threads) if table and table.rereadable else None
    if as_json:
        return json_text(formula=formula, **fit.to_dict(), diagnostics=tests and tests.to_dict())
    return str(summary_of(fit, tests or "The residual tests need a second pass over a file."))


def of_absorbed(
    problem: FormulaProblem, options: FitOptions, state_file: BinaryIO | None, as_json: bool
) -> str:
    """It saves sums if an accumulator could. Else it saves the fit, which does not merge."""
    from gramian._models.absorbed.fitting import fit_absorbed
    from gramian._models.absorbed.stream import WithinSums

    if state_file and options.cov is None and WithinSums.suit(problem):
        state = FormulaAccumulator.of(WithinSums.of(problem.learned()), options)
        fit = state.fit()
        state_file.write(state.as_fit_file())
    else:
        fit = fit_absorbed(problem, options)
        if state_file:
            state_file.write(Container(fit._KIND, fit._state()).to_bytes())
    return of_fit(fit, problem.reader.formula.text, None, None, as_json)


def of_robust(
    problem: FormulaProblem,
    method: Any,
    options: FitOptions,
    draw: Draw,
    state_file: BinaryIO | None,
    as_json: bool,
) -> str:
    from gramian._models.robust.api import RobustOptions

    formula = problem.reader.formula
    settings = RobustOptions.checked(
        method, None, None, None, 0, formula.intercept, options.threads or None
    )
    problem = problem.in_memory("a robust fit")
    whole = problem.gathered("a robust fit")
    fit = settings.fit(whole.schema, whole.sample)
    if state_file:
        state_file.write(Container(fit._KIND, fit._state()).to_bytes())
    draw(fit, problem.table)
    if not as_json:
        return str(fit.summary())
    labels = {"method": fit.method, "targets": whole.schema.target_names, "names": fit.names}
    return json_text(formula=formula.text, **labels, **_figures(fit, _OF_ROBUST))


def of_groups(problem: FormulaProblem, options: FitOptions, as_json: bool) -> str:
    """A row for each group and target."""
    from gramian._models.many.api import groups
    from gramian._models.many.figures import ManyOptions

    formula = problem.reader.formula
    settings = ManyOptions(formula.intercept, options.penalty.ridge, options.frequency, True, 1)
    fits = groups(replace(problem, separate_targets=True), settings, options.threads)
    schema = fits._schema
    keys = fits.keys.tolist() if fits.keys.dtype.kind in "iub" else list(map(str, fits.keys))
    if as_json:
        labels = {"by": problem.reader.keys, "keys": keys, "targets": schema.target_names}
        return json_text(
            formula=formula.text, **labels, names=fits.names, **_figures(fits, _OF_GROUPS)
        )
    params = fits.params.reshape(len(fits), schema.y.width, -1)
    figures = np.dstack([params, fits.rsquared.reshape(len(fits), -1)])
    counts, tables = fits.nobs.reshape(len(fits), -1), []
    for k, target in enumerate(schema.target_names):
        rows = [[str(problem.reader.keys), *fits.names, "R-squared", "rows"]] + [
            [str(key), *map(number, values), count(nobs)]
            for key, values, nobs in zip(keys, figures[:, k], counts[:, k].tolist(), strict=True)
        ]
        tables.append("\n".join([printable(f"Least squares by group: {target}"), *_aligned(rows)]))
    return "\n\n".join(tables)


def _aligned(rows: list[list[str]]) -> list[str]:
    rows = [list(map(printable, row)) for row in rows]
    first, *widths = (max(map(text_width, column)) for column in zip(*rows, strict=True))
    return [
        pad(key, first)
        + "".join(" " * (2 + room - text_width(x)) + x for x, room in zip(row, widths, strict=True))
        for key, *row in rows
    ]


def _figures(result: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: json_safe(getattr(result, name)) for name in names}


def json_text(**fields: Any) -> str:
    return json.dumps(fields, allow_nan=False)
