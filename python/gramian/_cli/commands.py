"""`gramian fit`, `gramian merge` and `gramian predict`."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from gramian import __version__
from gramian._cli import options as shared
from gramian._cli import output
from gramian._cli.messages import reporting
from gramian._fit_options import FitOptions
from gramian._formula import Problem
from gramian._formula.scope import nobodys
from gramian._formula.stored import State, check_portable
from gramian._options import check_ridge, check_threads
from gramian._sources import open_table

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print("gramian", __version__)
        raise Exit


@app.callback()
def gramian(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Linear least squares on files of any size."""


@app.command()
def fit(
    data: shared.Data,
    formula: Annotated[str, Argument(metavar="FORMULA", help='As in "y ~ x + C(city)".')],
    json: shared.Json = False,
    plot: Annotated[Path | None, shared.valued("FILE", "Draw the fit: PNG, SVG or PDF.")] = None,
    save: shared.Save = None,
    weights: Annotated[str | None, shared.valued("COLUMN", "Weigh the rows.")] = None,
    weight_kind: Annotated[str, shared.valued("KIND", "precision, or frequency.")] = "precision",
    cov: Annotated[str | None, shared.valued("TYPE", "HC0 to HC3, cluster or HAC.")] = None,
    cluster: Annotated[str | None, shared.valued("COLUMN", "Cluster the errors.")] = None,
    lags: Annotated[int | None, shared.valued("N", "The lags of a HAC covariance.")] = None,
    robust: Annotated[
        str | None, shared.valued("METHOD", "mm, huber, bisquare, ransac, lts or lmeds.")
    ] = None,
    by: Annotated[str | None, shared.valued("COLUMN", "Fit each group of rows.")] = None,
    ridge: shared.Ridge = None,
    no_intercept: Annotated[bool, Option("--no-intercept", help="As - 1 in the formula.")] = False,
    time_unit: Annotated[str, shared.valued("UNIT", "Of dates; second by default.")] = "second",
    threads: shared.Threads = None,
    sep: shared.Sep = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    na: shared.Na = None,
    header: shared.Header = None,
    dayfirst: shared.Dayfirst = None,
) -> None:
    """Fit a formula to a file, and print the summary."""
    with reporting():
        kind: Any = cov or ("cluster" if cluster else "classical" if lags is None else "HAC")
        errors = {"cov": cov, "cluster": cluster, "lags": lags, "save": save}
        frequency = weight_kind if weight_kind != "precision" else None
        _refuse("robust", robust, by=by, ridge=ridge, weight_kind=frequency, **errors)
        _refuse("by", by, plot=plot, **errors)
        options = FitOptions.check(
            not no_intercept, ridge or 0.0, weight_kind, threads, kind, cluster, lags
        )
        keywords = shared.file_keywords(sep, decimal, encoding, na, header, dayfirst)
        reading = options.intercept, "drop", time_unit, True, keywords
        problem = Problem.pose(formula, data, weights, by or cluster, *reading, context=nobodys)
        if save:
            check_portable(problem.reader.formula)
        if plot and not robust and not problem.table.rereadable:
            raise ValueError("--plot takes a second pass, but a stream can be read only once")
        with ExitStack() as files:
            state_file, plot_file = output.open_all(files, [save, plot], problem.table.paths)
            draw = output.plotter(plot, plot_file)
            if by:
                text = output.of_groups(problem, options, json)
            elif robust:
                text = output.of_robust(problem, robust, options, draw, json)
            else:
                result, tally, table = problem.fit(options)
                if state_file:
                    state = State(problem.reader, tally, options.ridge, options.frequency)
                    state_file.write(state.to_bytes())
                draw(result, table)
                text = output.of_fit(result, formula, table, threads, json)
        print(text)


@app.command()
def merge(
    states: Annotated[list[Path], Argument(metavar="STATE...", help="Files from fit --save.")],
    json: shared.Json = False,
    save: shared.Save = None,
    ridge: shared.Ridge = None,
) -> None:
    """Combine saved states, and print the fit of all their rows."""
    with reporting():
        total, seen = None, set()
        for path in states:
            state = State.load(path)
            state = state if ridge is None else replace(state, ridge=check_ridge(ridge))
            if path.resolve() in seen:
                raise ValueError(f"{path} is given twice, which would count its rows twice")
            seen.add(path.resolve())
            try:
                total = state if total is None else total.merged(state)
            except (ValueError, TypeError) as error:
                raise ValueError(f"{path} cannot be merged with {states[0]}: {error}") from None
        assert total is not None
        text = output.of_fit(total.fit(), total.reader.formula.text, None, None, json)
        with ExitStack() as files:
            for file in filter(None, output.open_all(files, [save], [])):
                file.write(total.to_bytes())
        print(text)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from --save.")],
    data: shared.Data,
    keep: Annotated[
        list[str] | None, shared.valued("COLUMN", "Copy a column to the output; repeatable.")
    ] = None,
    output_path: Annotated[
        Path | None, Option("--output", metavar="FILE", help="Write to a file, not to stdout.")
    ] = None,
    threads: shared.Threads = None,
    sep: shared.Sep = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    na: shared.Na = None,
    header: shared.Header = None,
    dayfirst: shared.Dayfirst = None,
) -> None:
    """Write a prediction for each row, as CSV."""
    with reporting(), ExitStack() as files:
        from gramian._cli.predictions import write_predictions

        result = State.load(model).fit(check_threads(threads))
        keywords = shared.file_keywords(sep, decimal, encoding, na, header, dayfirst)
        table = open_table(data, keywords, progress=bool(output_path) or not sys.stdout.isatty())
        (file,) = output.open_all(files, [output_path], [model, *table.paths])
        write_predictions(
            result, table, keep or [], file or sys.stdout.buffer, check_threads(threads)
        )


def _refuse(option: str, value: object, **others: object) -> None:
    for name, other in others.items():
        if value is not None and other is not None:
            raise ValueError(f"--{option} does not go with --{name.replace('_', '-')}")
