"""`gramian fit`, `gramian merge` and `gramian predict`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from gramian import __version__
from gramian._base.errors import require
from gramian._base.options import check_threads
from gramian._base.penalty import NO_PENALTY
from gramian._cli import options as shared
from gramian._cli import output, paths
from gramian._data import Roles
from gramian._data.roles import Ways
from gramian._formulas.chosen_rows import choose_rows
from gramian._formulas.condition import compile_condition
from gramian._formulas.opening import open_table
from gramian._formulas.scope import nobodys
from gramian._formulas.stored import check_portable
from gramian._models.fit_options import FitOptions
from gramian._models.formula_problem import FormulaProblem
from gramian._models.penalties.path import Mixture
from gramian._models.problem import ReadOptions
from gramian._models.streams.formula_accumulator import FormulaAccumulator
from gramian._models.streams.formula_sums import FormulaSums


@click.group()
@click.version_option(__version__, message="gramian %(version)s", help="Print the version.")
def gramian() -> None:
    """Linear least squares on files of any size."""


@gramian.command(epilog=f'{shared.DATA} FORMULA is as in "y ~ x + C(city)".')
@click.argument("data", metavar="DATA...", nargs=-1)
@click.argument("formula")
@shared.json
@shared.valued("plot", "FILE", "Draw the fit: PNG, SVG or PDF.", type=Path)
@shared.save
@shared.valued("weights", "COLUMN", "Weigh the rows.")
@shared.valued("weight-kind", "KIND", "precision, or frequency.", default=["precision"])
@shared.valued("cov", "TYPE", "HC0 to HC3, cluster, CR3, HAC or DK.")
@shared.valued("cluster", "COLUMN", "Cluster the errors; repeatable.", multiple=True)
@shared.valued("lags", "N", "The lags of a HAC or DK covariance.", type=int)
@shared.valued("panel", "COLUMN", "The units, for HAC.")
@shared.valued("time", "COLUMN", "The periods, for HAC or DK.")
@shared.valued("robust", "METHOD", "mm, huber, bisquare, ransac, lts or lmeds.")
@shared.valued("by", "COLUMN", "Fit each group of rows.")
@shared.of_penalty
@shared.valued("cv", "N|COLUMN", "Choose the penalty, with these folds.")
@shared.valued("l1-ratio", "RATIO", "For --cv: from ridge, 0, to lasso, 1.", type=float)
@shared.flag("no-intercept", "As - 1 in the formula.")
@shared.valued("time-unit", "UNIT", "Of dates; second by default.", default=["second"])
@shared.threads
@shared.of_files
def fit(
    data: tuple[str, ...],
    formula: str,
    json: bool,
    plot: Path | None,
    save: Path | None,
    weights: str | None,
    weight_kind: str,
    cov: str | None,
    cluster: tuple[str, ...],
    lags: int | None,
    panel: str | None,
    time: str | None,
    robust: str | None,
    by: str | None,
    ridge: float | None,
    lasso: float | None,
    positive: bool,
    standardize: bool | None,
    cv: str | None,
    l1_ratio: float | None,
    no_intercept: bool,
    time_unit: str,
    threads: int | None,
    **of_files: Any,
) -> None:
    """Fit a formula to files, and print the summary."""
    if not data or (len(data) > 1 and "~" not in formula):
        raise click.UsageError("After DATA must come one FORMULA, in quotes.")
    kind: Any = cov or ("cluster" if cluster else "classical" if lags is None else "HAC")
    ways = Ways({name: name for name in cluster}) or None
    errors = {"cov": cov, "cluster": ways, "lags": lags, "panel": panel, "time": time}
    frequency = weight_kind if weight_kind != "precision" else None
    beyond_ridge = {"lasso": lasso, "positive": positive or None, "standardize": standardize}
    _refuse("robust", robust, by=by, ridge=ridge, weight_kind=frequency, **errors, **beyond_ridge)
    _refuse("by", by, plot=plot, save=save, **errors, **beyond_ridge)
    _refuse("cv", cv, robust=robust, by=by, ridge=ridge, lasso=lasso, **errors)
    if l1_ratio is not None and cv is None:
        raise ValueError("--l1-ratio goes with --cv")
    mixture = Mixture.check(1 if l1_ratio is None else l1_ratio, positive, standardize is not False)
    penalty = NO_PENALTY.but(ridge=ridge, **beyond_ridge)
    options = FitOptions.check(
        not no_intercept, penalty, weight_kind, threads, kind, ways, lags, panel, time
    )
    reading = ReadOptions(
        intercept=options.intercept,
        time_unit=time_unit,
        threads=options.threads,
        progress=True,
        file_keywords=shared.file_keywords(**of_files),
        every_level=penalty.applies,
        context=nobodys,
        absorbs=not (by or robust or plot or cv),
    )
    given = Roles(
        formula,
        weights=weights,
        clusters=ways,
        groups=by or paths.fold_column(cv),
        panel=panel,
        time=time,
    )
    problem = FormulaProblem.pose(given, shared.source(data), reading)
    if save:
        for factor in filter(None, (*problem.reader.formula.factors, problem.reader.where)):
            check_portable(factor)
    if plot and not (robust or cv) and not problem.table.rereadable:
        raise ValueError("--plot takes a second pass, but a stream can be read only once")
    with ExitStack() as files:
        state_file, plot_file = output.open_all(files, [save, plot], problem.table.paths)
        draw = output.plotter(plot, plot_file)
        if by:
            text = output.of_groups(problem, options, json)
        elif cv is not None:
            text = paths.of_path(problem, cv, mixture, options, draw, state_file, json)
        elif robust:
            text = output.of_robust(problem, robust, options, draw, state_file, json)
        elif problem.has_effects:
            text = output.of_absorbed(problem, options, state_file, json)
        else:
            summed = problem.summed(options.cov)
            result, sums, table = summed.fit(options), summed.sums, summed.table
            if state_file:
                state = FormulaAccumulator.of(FormulaSums(problem.reader, sums), options)
                state_file.write(state.as_fit_file(result))
            draw(result, table)
            text = output.of_fit(result, formula, table, threads, json)
    print(text)


@gramian.command(epilog="Each STATE is a file from fit --save.")
@click.argument("states", metavar="STATE...", nargs=-1, required=True, type=Path)
@shared.json
@shared.save
@shared.of_penalty
def merge(
    states: tuple[Path, ...],
    json: bool,
    save: Path | None,
    ridge: float | None,
    lasso: float | None,
    positive: bool,
    standardize: bool | None,
) -> None:
    """Combine saved states, and print the fit of all their rows."""
    total, seen = None, set()
    for path in states:
        state = FormulaAccumulator.of_file(path)
        state.set_penalty(
            ridge=ridge, lasso=lasso, positive=positive or None, standardize=standardize
        )
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice, which would count its rows twice")
        seen.add(path.resolve())
        if total is None:
            total = state
            continue
        try:
            total.merge(state)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} cannot be merged with {states[0]}: {error}") from None
    assert total is not None
    text = output.of_fit(total.fit(), total.formula, None, None, json)
    with ExitStack() as files:
        for file in filter(None, output.open_all(files, [save], [])):
            file.write(total.as_fit_file())
    print(text)


@gramian.command(epilog=f"MODEL is a file from --save. {shared.DATA}")
@click.argument("model", type=Path)
@click.argument("data", nargs=-1, required=True)
@shared.valued("keep", "COLUMN", "Copy a column to the output; repeatable.", multiple=True)
@shared.valued("output", "FILE", "Write to a file: CSV, TSV or Parquet.", "output_path", type=Path)
@shared.valued("unseen", "RULE", "For new levels: raise, nan or average.", default=["raise"])
@shared.threads
@shared.of_files
def predict(
    model: Path,
    data: tuple[str, ...],
    keep: tuple[str, ...],
    output_path: Path | None,
    unseen: Any,
    threads: int | None,
    **of_files: Any,
) -> None:
    """Write a prediction for each row, as CSV by default."""
    with ExitStack() as files:
        require("pyarrow", "tables")
        from gramian._cli.predictions import saved_model, write_predictions

        limit = check_threads(threads)
        result = saved_model(model)
        keywords = shared.file_keywords(**of_files)
        progress = bool(output_path) or not sys.stdout.isatty()
        table = open_table(shared.source(data), keywords, progress)
        table = choose_rows(table, compile_condition(keywords["where"], table, nobodys))
        (file,) = output.open_all(files, [output_path], [model, *table.paths])
        file = file or sys.stdout.buffer
        write_predictions(result, table, keep, file, output_path, limit, unseen)


def _refuse(option: str, value: object, **others: object) -> None:
    for name, other in others.items():
        if value is not None and other is not None:
            raise ValueError(f"--{option} does not go with --{name.replace('_', '-')}")
